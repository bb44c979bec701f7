import { LockLostError, type LockUnavailableError } from "../../base/errors.js";
import type { Segments } from "../../base/key-types.js";
import { toKey } from "../../base/keys.js";
import { type Stopwatch, setBackgroundTimer, type Timer } from "../../base/time.js";
import { request } from "../../store/request.js";
import type { Ticket } from "../ticket.js";
import { startTerm, type Term, type TermLimits, timeLeft } from "./term.js";

export const NOT_IN_STORE = "the store no longer has it";
export const RELEASED_BY_FORCE = "it was released by force";

export const lockLost = (paths: readonly Segments[], why: string, cause?: unknown): LockLostError =>
  new LockLostError(`The lock was lost: ${why}`, {
    keys: paths.map(toKey),
    ...(cause !== undefined && { cause }),
  });

/** Two renewals in a row may fail. */
const RENEWALS_PER_TTL = 3;

const WHY_IT_ENDED = {
  deadline: "its deadline has passed",
  maxHold: "it was held for as long as maxHold allows",
  ttl: "its lease ran out",
};

/** Keeps a lease alive until it is stopped, and aborts its signal when the lease is lost. */
export class Keeper {
  /** A commit that releases is on its way, so a refused renewal proves nothing. */
  expectsRelease = false;

  readonly #ticket: Ticket;
  readonly #sinceGrant: Stopwatch;
  readonly #loss = new AbortController();
  readonly #stopped = new AbortController();
  readonly #stopWatching: (() => void) | undefined;
  #awaitsStore = false;
  #term: Term;
  #timer: Timer | undefined;
  /** Why renewals have failed since the last that succeeded. */
  #renewalError: LockUnavailableError | undefined;

  constructor(ticket: Ticket, term: Term) {
    this.#ticket = ticket;
    this.#term = term;
    this.#sinceGrant = term.age;
    this.#stopWatching = ticket.store.transport.onBreak?.(() => this.#renewWhenBack());
    this.#renewIn(ticket.settings.ttl / RENEWALS_PER_TTL - term.age());
  }

  get signal(): AbortSignal {
    return this.#loss.signal;
  }

  get loss(): LockLostError | undefined {
    return this.#loss.signal.reason;
  }

  /** Call before each use of the lease, since a frozen process wakes up before its timers fire. */
  noticeExpiry(): void {
    if (this.#stopped.signal.aborted || timeLeft(this.#term) > 0) return;
    const failed = this.#renewalError;
    if (failed && !this.#term.endedBy) this.lose("it could not be renewed", failed);
    else this.lose(WHY_IT_ENDED[this.#term.endedBy ?? "ttl"]);
  }

  /** Aborts the signal, unless it has aborted, and returns its reason. */
  abort(why: string, cause?: unknown): LockLostError {
    this.stop();
    if (!this.loss) this.#loss.abort(lockLost(this.#ticket.paths, why, cause));
    return this.loss as LockLostError;
  }

  /** Also tells the listener. */
  lose(why: string, cause?: unknown): LockLostError {
    const { leaseToken: token, emit } = this.#ticket;
    const isNews = !this.loss;
    const error = this.abort(why, cause);
    if (isNews) emit({ type: "lost", token, error });
    return error;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#stopWatching?.();
    // A reason spares the cost of making an error that nobody sees.
    this.#stopped.abort("stopped");
  }

  /** A full ttl for an adopter, whatever limits the giver has. */
  async renewInFull(): Promise<void> {
    const ticket = this.#ticket;
    const { settings } = ticket;
    const send = () => this.#extend({ ttl: settings.ttl, deadline: Infinity, maxHold: Infinity });
    if ((await request(ticket.store, send, ticket.urgently)) === "lost") this.lose(NOT_IN_STORE);
  }

  /** Makes one try. */
  async #extend(limits: TermLimits): Promise<"done" | "lost"> {
    const next = startTerm(limits, this.#term);
    const outcome = await this.#ticket.renew({ ttl: next.ttl });
    this.noticeExpiry();
    if (outcome === "done" && timeLeft(next) > timeLeft(this.#term)) this.#term = next;
    return outcome;
  }

  #tryRenewal(): Promise<"done" | "lost"> {
    const { settings } = this.#ticket;
    return this.#extend({ ...settings, maxHold: settings.maxHold - this.#sinceGrant() });
  }

  #onRenewal(outcome: "done" | "lost"): void {
    const { leaseToken: token, emit } = this.#ticket;
    if (this.#stopped.signal.aborted) return;
    this.#renewalError = undefined;
    if (outcome === "done") emit({ type: "renewed", token });
    else if (!this.expectsRelease) this.lose(NOT_IN_STORE);
  }

  /** A connection has broken, and the store that comes back may have lost the lease. */
  #renewWhenBack(): void {
    if (this.#awaitsStore) return;
    this.#awaitsStore = true;
    const renew = async (): Promise<void> => {
      this.#onRenewal(await this.#tryRenewal());
      this.#awaitsStore = false;
    };
    this.#ticket.store.outage.whenBack(renew, () => !this.#stopped.signal.aborted);
  }

  async #renew(): Promise<void> {
    const ticket = this.#ticket;
    const stopped = this.#stopped.signal;
    try {
      const retry = { ...ticket.urgently, signal: stopped };
      this.#onRenewal(await request(ticket.store, () => this.#tryRenewal(), retry));
    } catch (error) {
      if (stopped.aborted) return;
      // No answer is not a loss: the next renewal tries again.
      this.#renewalError = error as LockUnavailableError;
      ticket.emit({ type: "renewFailed", token: ticket.leaseToken, error: this.#renewalError });
    }
  }

  #renewIn(ms: number): void {
    const delay = Math.min(this.#term.endedBy ? Infinity : ms, timeLeft(this.#term));
    // A lease that was forgotten must not keep its process, and so itself, alive.
    this.#timer = setBackgroundTimer(() => this.#onTimer(), Math.ceil(Math.max(0, delay)));
  }

  #onTimer(): void {
    this.noticeExpiry();
    if (this.loss) return;
    this.#renewIn(this.#ticket.settings.ttl / RENEWALS_PER_TTL);
    if (!this.#term.endedBy) this.#renew();
  }
}
