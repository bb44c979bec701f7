import { Limiter, sharedPlaces } from "../limiter.js";
import type { Script } from "../lua.generated.js";
import { CleanUp } from "./clean-up.js";
import { type Layout, layoutOf } from "./home.js";
import { Outage } from "./outage.js";
import type { Failure, Transport } from "./transport.js";
import { type Call, encodeCall } from "./wire.js";

// Together they keep one `locks` under a hundred sockets. A Lambda function has 1,024 descriptors in all.
const MOST_REQUESTS = 48;
const RESERVED_FOR_HOLDERS = 16;
export const MOST_STREAMS = 16;

/** One try of a request failed. */
export class StoreError extends Error implements Failure {
  readonly reason: string;
  readonly final: boolean;

  constructor({ reason, final }: Failure) {
    super(reason);
    this.reason = reason;
    this.final = final;
  }
}

/** A status, and the words that go with it. */
export type RawReply = [status: string, ...words: string[]];

const STATUS =
  /^(held|queued|busy|ended|revoked|answered|mismatch|missing|taken|orphaned|reserved|done|lost|unknown)$/;
/** Where Redis and Upstash say that a script failed. */
const SCRIPT_LINE = /@?(?:user_script|<string>):(\d+)/;

const isUnknownScript = ({ reason }: Failure): boolean => reason.startsWith("NOSCRIPT");

function locate({ sources }: Script, line: number): string {
  const source = sources.findLast(({ firstLine }) => firstLine <= line);
  return source ? `lua/${source.file}:${line - source.firstLine + 1}` : `line ${line}`;
}

/** One database under one prefix, and the bounds on what this process has open to it. */
export class Store {
  readonly transport: Transport;
  readonly prefix: string;
  readonly layout: Layout;
  readonly timeout: number;
  readonly requests: Limiter;
  readonly streams: Limiter;
  readonly cleanUp: CleanUp;
  readonly outage: Outage;

  constructor(transport: Transport, { prefix, timeout }: { prefix: string; timeout: number }) {
    const atMost = (count: number): number => (transport.multiplexed ? Infinity : sharedPlaces(count));
    this.transport = transport;
    this.prefix = prefix;
    this.layout = layoutOf(prefix, transport);
    this.timeout = timeout;
    this.requests = new Limiter(atMost(MOST_REQUESTS), RESERVED_FOR_HOLDERS);
    this.streams = new Limiter(atMost(MOST_STREAMS));
    this.cleanUp = new CleanUp(this.requests);
    this.outage = new Outage(transport);
  }

  /** Makes one try, and rejects with a `StoreError`. `onSend` hears of each request. */
  async run(script: Script, call: Call, onSend?: () => void): Promise<RawReply> {
    const { keys, args } = encodeCall(call);
    const send = async (command: "EVALSHA" | "EVAL", body: string): Promise<unknown> => {
      const { bar } = this.outage;
      if (bar) throw new StoreError({ reason: bar, final: false });
      onSend?.();
      const noteEnd = this.outage.noteRequest();
      try {
        const reply = await this.transport.run({ command, script: body, keys, args });
        noteEnd();
        return reply;
      } catch (cause) {
        const error = this.#explain(cause, script);
        noteEnd(error.final || isUnknownScript(error) ? undefined : error.reason);
        throw error;
      }
    };
    const reply = await send("EVALSHA", script.sha).catch((error: StoreError) => {
      if (!isUnknownScript(error)) throw error;
      return send("EVAL", script.text);
    });
    // An Upstash client whose own signal has aborted makes up a result.
    if (!Array.isArray(reply) || !STATUS.test(reply[0])) {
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
      reason: reason
        .replace(SCRIPT_LINE, (_, line) => locate(script, Number(line)))
        .replace(/ script: [0-9a-f]{40}.*/s, ""),
      final: final || reason.includes("unknown lock record format"),
    });
  }
}
