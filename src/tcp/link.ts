import { type Stopwatch, setBackgroundTimer, stopwatch, type Timer } from "../core/base/time.js";
import type { Finding, Listing } from "../core/store/finding.js";
import { EVICTS, withoutSecrets } from "../core/store/refusals.js";
import type { Primary, ScriptCall, Wait, WaitAnswer, Words } from "../core/store/transport.js";
import type { Address, Connection, Driver } from "./driver.js";
import { readSurvey } from "./survey.js";
import { sharedWaits } from "./waits.js";

/** A survey that is older is repeated, ahead of the next script and without holding it up. */
const SURVEY_LASTS = 1000;
/** Where it tells nothing of replicas. */
const BARE_SURVEY_LASTS = 60_000;
/** A grant on a server that evicts waits for a survey that is no older. */
const FRESH_SURVEY = 100;
const MOST_FILL = 0.9;
/** A connection that has been replaced may be merely slow, and its replies still count. */
const TIME_FOR_LATE_REPLIES = 10_000;
/** Not every client has an event for its end. */
const CHECK_CLIENT_EVERY = 1000;

/**
 * From Redis 7.2, WAIT covers only its own connection's writes, and a script that finds a receipt or an answer makes
 * none. This one does and leaves nothing. The first DEL lets it pass on a full server.
 */
const WRITE_NOTHING = 'redis.call("DEL",KEYS[1]) redis.call("SET",KEYS[1],"") redis.call("DEL",KEYS[1])';

const messageOf = (error: unknown): string => String((error as Error | undefined)?.message);
/** The server does not serve the command, or not to this user. */
const isRefused = (error: unknown): boolean => /^(ERR|NOPERM)\b/.test(messageOf(error));

export interface LinkOptions {
  driver: Driver;
  address: Address | undefined;
  finding: Finding;
  keyHere(name: string): string;
  /** It had opened, and takes no more requests. */
  onBreak(): void;
}

/** One connection of the library's own to one server. It never reconnects, so a WAIT on it speaks for its scripts. */
export class Link implements Primary {
  readonly finding: Finding;

  readonly #options: LinkOptions;
  readonly #closing = new AbortController();
  readonly #opened: Promise<unknown>;
  readonly #clientCheck: NodeJS.Timeout;
  readonly #sharedWait = sharedWaits((replicas, ms) => this.#sendWait(replicas, ms));
  #connection: Connection | undefined;
  #survey = readSurvey("");
  #sinceSurvey: Stopwatch = () => Infinity;
  #surveying: Promise<void> | undefined;
  #users = 0;
  #sinceHeard = stopwatch();
  #isRetired = false;
  #lastCall: Timer | undefined;

  constructor(options: LinkOptions) {
    const { driver, address, finding } = options;
    this.#options = options;
    this.finding = finding;
    this.#clientCheck = setInterval(() => driver.isClosed() && this.#close(), CHECK_CLIENT_EVERY).unref();
    const opening = driver.open({ address, signal: this.#closing.signal, onClose: () => this.#close() });
    this.#opened = opening.then((connection) => {
      this.#connection = connection;
      return this.#takeSurvey();
    });
    this.#opened.catch(() => this.#close());
  }

  get listing(): Listing | undefined {
    return this.#survey.listing;
  }

  get waitCoversAll(): boolean {
    return this.#survey.isUpstash;
  }

  keyHere(name: string): string {
    return this.#options.keyHere(name);
  }

  /** Retires it if it has left requests without any reply for this long. */
  isUsable(longestSilence: number): boolean {
    if (this.#users > 0 && this.#sinceHeard() > longestSilence) this.reopen();
    return !this.#isRetired;
  }

  reopen(): void {
    if (!this.#isRetired) {
      this.#isRetired = true;
      this.#lastCall = setBackgroundTimer(() => this.#close(), TIME_FOR_LATE_REPLIES);
      if (this.#connection) this.#options.onBreak();
    }
    if (!this.#users && !this.#closing.signal.aborted) this.#close();
  }

  send(command: Words): Promise<unknown> {
    return this.#use(() => this.#send(command));
  }

  run({ command, script, keys, args, avoidsEviction, planWait }: ScriptCall): Promise<unknown> {
    return this.#use(async () => {
      const mayEvict = avoidsEviction && this.#survey.fillUntilEviction !== undefined;
      if (mayEvict && this.#sinceSurvey() > FRESH_SURVEY) await this.#takeSurvey();
      if (this.#sinceSurvey() > (this.listing ? SURVEY_LASTS : BARE_SURVEY_LASTS)) {
        this.#takeSurvey().catch(() => {});
      }
      this.#checkIsPrimary();
      if (mayEvict && (this.#survey.fillUntilEviction ?? 0) >= MOST_FILL) throw new Error(EVICTS);

      const wait = planWait?.(this);
      const reply = this.#send([command, script, String(keys.length), ...keys, ...args]);
      if (wait) {
        const [ran, confirmed] = await Promise.allSettled([reply, this.#confirm(wait, keys[0])]);
        if (ran.status === "fulfilled" && confirmed.status === "rejected") throw confirmed.reason;
      }
      const result = await reply;
      this.#checkIsPrimary();
      return result;
    });
  }

  waitAside(ms: number, write?: Words): Promise<WaitAnswer> {
    return this.#aside(async (link) => {
      const [, answer] = await Promise.all([write && link.#send(write), link.#sendWait(1, ms)]);
      return answer;
    });
  }

  sendAside(command: Words): Promise<unknown> {
    return this.#aside((link) => link.#send(command));
  }

  /** On a connection of its own, since this one may be behind a WAIT, or retired. */
  #aside<Result>(task: (link: Link) => Promise<Result>): Promise<Result> {
    const link = new Link({ ...this.#options, onBreak() {} });
    const result = link.#use(() => task(link));
    link.reopen();
    return result;
  }

  async #confirm({ replicas, ms, note, onAnswer }: Wait, key: string | undefined): Promise<void> {
    const [, noteLeft, answer] = await Promise.all([
      this.waitCoversAll ? undefined : this.#send(["EVAL", WRITE_NOTHING, "1", `${key}:wait`]),
      // Its slot may have moved, which is no reason for the script to fail.
      note ? this.#send(["PTTL", note]).then(Number, () => undefined) : undefined,
      this.#sharedWait(replicas, ms),
    ]);
    onAnswer(answer, noteLeft);
  }

  #sendWait(replicas: number, ms: number): Promise<WaitAnswer> {
    return this.#send(["WAIT", String(replicas), String(ms)]).then(Number, (error: unknown) => {
      if (!isRefused(error)) throw error;
      return { refusal: withoutSecrets(messageOf(error)) };
    });
  }

  /** A replica would answer a script that only reads, from data that may be old. */
  #checkIsPrimary(): void {
    if (!this.#survey.isReplica) return;
    this.reopen();
    throw new Error("READONLY the server is a replica");
  }

  #takeSurvey(): Promise<void> {
    this.#surveying ??= this.#send(["INFO"])
      .catch((error: unknown) => (isRefused(error) ? "" : Promise.reject(error)))
      .then((info) => {
        this.#survey = readSurvey(String(info));
        this.#sinceSurvey = stopwatch();
      })
      .finally(() => {
        this.#surveying = undefined;
      });
    return this.#surveying;
  }

  async #use<Result>(task: () => Promise<Result>): Promise<Result> {
    if (!this.#users++) this.#sinceHeard = stopwatch();
    try {
      await this.#opened;
      return await task();
    } finally {
      if (!--this.#users && this.#isRetired) this.#close();
    }
  }

  async #send(command: Words): Promise<unknown> {
    try {
      return await (this.#connection as Connection).send(command);
    } catch (error) {
      if (/\bREADONLY\b|^(MASTERDOWN|CLUSTERDOWN|UNBLOCKED|NOREPLICAS)\b/.test(messageOf(error)))
        this.reopen();
      throw error;
    } finally {
      this.#sinceHeard = stopwatch();
    }
  }

  #close(): void {
    this.#closing.abort();
    this.reopen();
    clearInterval(this.#clientCheck);
    clearTimeout(this.#lastCall);
  }
}
