import { isLockError, LockBusyError } from "./errors.js";
import { type Emit, emitter } from "./events.js";
import { type Segments, toKey } from "./keys.js";
import { check, type Defaults, type Settings } from "./options.js";
import { describeBlocker } from "./store/look.js";
import { POLICIES } from "./store/policies.js";
import type { Busy } from "./store/replies.js";
import type { Store } from "./store/store.js";
import { Ticket, type TicketIdentity } from "./store/ticket.js";
import { stopwatch } from "./time.js";
import type { Blocker, LocksOptions } from "./types.js";
import type { Lines } from "./wait/lines.js";

/** What all calls of one `locks` share. */
export interface Context {
  store: Store;
  lines: Lines;
  /** By the name of a batch, the text of its work. */
  batches: Map<string, string>;
  defaults: Defaults;
  onEvent: LocksOptions["onEvent"];
}

const BUSY = "The lock is busy";
const STATES: Record<Blocker["state"], string> = {
  running: "is held",
  resting: "is in its minHold",
  reserved: "is reserved",
  waiting: "is promised to an earlier waiter",
};

function busyMessage(paths: readonly Segments[], busy: Busy, blocker: Blocker | undefined): string {
  if (!blocker || !busy.blocker) return BUSY;
  const subject = busy.blocker.pathIndex < paths.length ? "The lock" : "An ancestor of the lock";
  return `${busy.blocker.isBelow ? "A descendant of the lock" : subject} ${STATES[blocker.state]}`;
}

/** One call's attempt to get a lock: its ticket and settings, and the account of how it went. */
export class Attempt {
  readonly context: Context;
  readonly settings: Settings;
  readonly ticket: Ticket;
  readonly emit: Emit;
  readonly waited = stopwatch();
  /** How long a holder before it worked, if a hint has told. */
  earlierHold: number | undefined;
  /** How much longer its grant took than a plain reply, as for a replica. Those behind it must allow for that. */
  grantDelay = 0;

  constructor(context: Context, paths: readonly Segments[], settings: Settings, identity?: TicketIdentity) {
    check(settings.capacity < 2 || paths.length < 2, "A lock with a limit", "on one key");
    this.context = context;
    this.settings = settings;
    this.ticket = new Ticket(context.store, paths, identity);
    this.ticket.home.checkKeys(settings.read);
    this.emit = emitter(context.onEvent, paths, settings.label);
  }

  /** Runs the part of the call that talks to the store, and tells the listener if that is unavailable. */
  async reporting<Result>(action: () => Promise<Result>): Promise<Result> {
    try {
      return await action();
    } catch (error) {
      this.reportFailure(error);
      throw error;
    }
  }

  reportFailure(error: unknown): void {
    if (isLockError(error, "LOCK_UNAVAILABLE")) this.emit({ type: "unavailable", error });
  }

  reportGrant(token: number): void {
    this.emit({ type: "acquired", token, waited: this.waited(), requests: this.ticket.requests });
  }

  /** Returns the error to throw, for a call that never left its process's line. `last` is what another from it got. */
  reportBusyInLine(last: LockBusyError | undefined): LockBusyError {
    return this.#reportBusy(last?.message ?? BUSY, last?.blockedBy);
  }

  /** Returns the error to throw. */
  async reportBusy(busy: Busy): Promise<LockBusyError> {
    const policy = POLICIES.lastWord(this.settings, this.waited());
    const blockedBy = busy.blocker && (await describeBlocker(this.ticket, busy.blocker, policy));
    return this.#reportBusy(busyMessage(this.ticket.paths, busy, blockedBy), blockedBy);
  }

  #reportBusy(message: string, blockedBy: Blocker | undefined): LockBusyError {
    const { paths, requests } = this.ticket;
    this.emit({ type: "busy", waited: this.waited(), requests, blockedBy });
    return new LockBusyError(message, { keys: paths.map(toKey), blockedBy });
  }
}
