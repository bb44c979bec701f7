import { Limiter, sharedPlaces } from "../base/limiter.js";
import { type Layout, layoutOf } from "./home.js";
import { Outage } from "./outage.js";
import { isShortOfMemory } from "./refusals.js";
import { type ReplicaSettings, Replicas } from "./replicas.js";
import type { Script } from "./script.js";
import { withSourceLine } from "./script.js";
import type { Failure, ScriptCall, Transport } from "./transport.js";
import { type Call, encodeCall } from "./wire.js";

// Together they keep one `locks` under a hundred sockets. A Lambda function has 1,024 descriptors in all.
const MOST_REQUESTS = 48;
const RESERVED_FOR_HOLDERS = 16;
export const MOST_STREAMS = 16;

/** One try of a request failed. */
export class StoreError extends Error implements Failure {
  readonly reason: string;
  readonly final: boolean;
  readonly clearsIn: number | undefined;

  constructor({ reason, final, clearsIn }: Failure) {
    super(reason);
    this.reason = reason;
    this.final = final;
    this.clearsIn = clearsIn;
  }
}

/** A status, and the words that go with it. */
export type RawReply = [status: string, ...words: string[]];

const isUnknownScript = ({ reason }: Failure): boolean => reason.startsWith("NOSCRIPT");

type ScriptBody = Pick<ScriptCall, "command" | "script">;

export interface RunOptions {
  /** Hears of each request. */
  onSend?: () => void;
  /** The statuses that promise nothing which a failover could take back. All others need a replica's confirmation. */
  countsUnconfirmed?: readonly string[];
  /** It will probably get one of those, and so goes without a WAIT. */
  expectsUnconfirmed?: boolean;
  /**
   * For a call that would begin something, which a server that is short of memory must not. It is then sent with these
   * `args`, which only let it end, and fails if it gets the status `refusal`.
   */
  withoutRoom?: { args: Call["args"]; refusal: string } | undefined;
}

/** For a script that only reads. */
export const UNCONFIRMED: RunOptions = { countsUnconfirmed: ["done", "lost"], expectsUnconfirmed: true };

export interface StoreSettings extends ReplicaSettings {
  allowEviction?: boolean | undefined;
}

/** One database under one prefix, and the bounds on what this process has open to it. */
export class Store {
  readonly transport: Transport;
  readonly prefix: string;
  readonly layout: Layout;
  readonly timeout: number;
  readonly requests: Limiter;
  readonly streams: Limiter;
  readonly outage: Outage;
  readonly replicas: Replicas;

  readonly #allowsEviction: boolean;

  constructor(transport: Transport, settings: StoreSettings) {
    const { prefix, timeout, allowEviction = false } = settings;
    const atMost = (count: number): number => (transport.multiplexed ? Infinity : sharedPlaces(count));
    this.transport = transport;
    this.prefix = prefix;
    this.layout = layoutOf(prefix, transport);
    this.timeout = timeout;
    this.requests = new Limiter(atMost(MOST_REQUESTS), RESERVED_FOR_HOLDERS);
    this.streams = new Limiter(atMost(MOST_STREAMS));
    this.outage = new Outage(transport, this.requests);
    this.replicas = new Replicas(settings);
    this.#allowsEviction = allowEviction;
  }

  /** Makes one try, and rejects with a `StoreError`. */
  async run(script: Script, call: Call, how: RunOptions = {}): Promise<RawReply> {
    const { withoutRoom } = how;
    try {
      return await this.#runConfirmed(script, call, how, withoutRoom !== undefined && !this.#allowsEviction);
    } catch (error) {
      if (!isShortOfMemory((error as StoreError).reason)) throw error;
      // Nothing was written. What has begun may still end.
      const args = { ...call.args, isShortOfMemory: true, ...withoutRoom?.args };
      const reply = await this.#runConfirmed(script, { ...call, args }, how, false);
      if (reply[0] === withoutRoom?.refusal) throw error;
      return reply;
    }
  }

  async #runConfirmed(
    script: Script,
    call: Call,
    how: RunOptions,
    avoidsEviction: boolean,
  ): Promise<RawReply> {
    const { onSend, countsUnconfirmed = [], expectsUnconfirmed = false } = how;
    const sendAs = async (body: ScriptBody, isExpected: boolean) => {
      const { plan, verdict } = this.replicas.confirmation(isExpected);
      const sent = { ...body, ...encodeCall(call), timeout: this.timeout, avoidsEviction, planWait: plan };
      const reply = await this.#send(script, sent, onSend);
      return { reply, verdict: countsUnconfirmed.includes(reply[0]) ? "counts" : verdict() };
    };
    const bySha = { command: "EVALSHA", script: script.sha } as const;
    const send = (isExpected: boolean) =>
      sendAs(bySha, isExpected).catch((error: StoreError) => {
        if (!isUnknownScript(error)) throw error;
        return sendAs({ command: "EVAL", script: script.text }, isExpected);
      });

    const first = await send(!expectsUnconfirmed);
    // A WAIT that followed alone could reach a new primary, and vouch for a write that it never had.
    const { reply, verdict } = first.verdict === "unasked" ? await send(true) : first;
    if (verdict === "counts") return reply;
    throw new StoreError(
      verdict === "unasked" ? { reason: "no replica has confirmed the reply", final: false } : verdict,
    );
  }

  async #send(script: Script, call: ScriptCall, onSend: RunOptions["onSend"]): Promise<RawReply> {
    const { bar } = this.outage;
    if (bar) throw new StoreError({ reason: bar, final: false });
    onSend?.();
    const onEnd = this.outage.track();
    let reply: unknown;
    try {
      reply = await this.transport.run(call);
      onEnd();
    } catch (cause) {
      const error = this.#explain(cause, script);
      onEnd(error.final || isUnknownScript(error) ? undefined : error.reason);
      throw error;
    }
    // An Upstash client whose own signal has aborted makes up a result.
    if (!Array.isArray(reply) || !script.statuses.includes(reply[0])) {
      throw new StoreError({ reason: "unexpected reply", final: false });
    }
    return reply.map(String) as RawReply;
  }

  async scan(start: string, cursor: string): Promise<[cursor: string, keys: string[]]> {
    try {
      return await this.transport.scan(start, cursor);
    } catch (error) {
      throw new StoreError(this.transport.explain(error));
    }
  }

  #explain(error: unknown, script: Script): StoreError {
    const { reason, final } = this.transport.explain(error);
    return new StoreError({
      reason: withSourceLine(reason, script),
      final: final || isShortOfMemory(reason) || reason.includes("unknown lock record format"),
    });
  }
}
