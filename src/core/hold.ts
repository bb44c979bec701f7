// `run` and `once` in parts, for the adapters.
import type { Keys } from "./keys.js";
import type { Tenure } from "./lease/tenure.js";
import type { Marks } from "./marks.js";
import type { RequestOptions } from "./once/identity.js";
import { checkNotGenerator } from "./options.js";
import type { Report } from "./report.js";
import type { BaseLease, Lease, LockOptions, Locks, OnceLease, Work } from "./types.js";
import type { WaitLimits } from "./wait/limits.js";

export type { Marks, RequestOptions, WaitLimits };

/** A lease and the three ways in which its work can end. */
export interface Hold<Held extends BaseLease = Lease> {
  readonly lease: Held;
  /** In milliseconds. */
  readonly ttl: number;
  /**
   * The work returned. Releases. Rejects with `LockLostError` if the lease ended under the work, or with the error
   * of a failed commit that the work did not await.
   */
  finish(): Promise<void>;
  /**
   * The work failed. Releases at once, whatever `minHold` says unless there is a `limit`, and first aborts the signal
   * unless the work has `returned`. Work that was `cancelled` ended through no fault of its own. Never rejects.
   */
  fail(how?: { returned?: boolean; cancelled?: boolean; error?: unknown }): Promise<void>;
  /**
   * The work may still be running. Aborts its signal, stops renewing and lets the lease run out.
   * Work that has `failed` also gives up its minimum hold. Never rejects.
   */
  abandon(why: string, failed?: boolean): Promise<void>;
}

export interface OnceHold extends Hold<OnceLease> {
  /** A commit was applied, or may have been. */
  readonly hasCommitted: boolean;
  /** Resolves once the commits that the work did not await have ended. Never rejects. */
  settled(): Promise<void>;
  /**
   * Stores the result and releases, in one step. Resolves to the result as JSON gives it back, or as it is where it
   * cannot be stored. Repeats then get `LockResultError`.
   */
  store(result: unknown): Promise<unknown>;
  /** The same for a result that is known not to fit. */
  storeMissing(): Promise<void>;
  /** The work has refused the request. Releases, and this try does not count. Never rejects. */
  decline(how: { returned: boolean }): Promise<void>;
}

/** The lock, or the result that an earlier caller has stored. */
export type OnceTurn = { hold: OnceHold } | { hold: undefined; result: unknown };

export interface Holds {
  takeHold(key: Keys, options?: LockOptions, limits?: WaitLimits): Promise<Hold>;
  takeOnce(key: Keys, options?: RequestOptions, limits?: WaitLimits): Promise<OnceTurn>;
  marksOf(scope: string): Marks;
  /** Ends a call that failed before it asked for its lock. */
  reportRefusal(call: "run" | "once", error: unknown): void;
}

// Registered, so that an adapter works with `locks` from another copy of the library.
export const HOLDS: unique symbol = Symbol.for("lockstile.holds");

export function holdsOf(locks: Locks): Holds {
  const holds = (locks as { [HOLDS]?: Holds } | undefined)?.[HOLDS];
  if (!holds) throw new TypeError("locks must come from createLocks()");
  return holds;
}

export const takeHold = (locks: Locks, ...args: Parameters<Holds["takeHold"]>): Promise<Hold> =>
  holdsOf(locks).takeHold(...args);

export const takeOnce = (locks: Locks, ...args: Parameters<Holds["takeOnce"]>): Promise<OnceTurn> =>
  holdsOf(locks).takeOnce(...args);

export const marksOf = (locks: Locks, scope: string): Marks => holdsOf(locks).marksOf(scope);

/** Each way to end the hold also ends the call's report. */
export function toHold<Held extends BaseLease>(tenure: Tenure, lease: Held, report: Report): Hold<Held> {
  return {
    lease,
    ttl: tenure.attempt.settings.ttl,
    async finish() {
      await report.part(() => tenure.finish());
      // Work may catch the error of its commit, and return.
      if (tenure.commitError) report.endWith(tenure.commitError);
      else report.end("ok");
    },
    async fail({ returned = false, cancelled = false, error = undefined } = {}) {
      // Read first, since dismissing the work looks like a loss.
      const trouble = tenure.commitError ?? tenure.loss;
      await tenure.fail({ returned });
      if (trouble) report.endWith(trouble);
      else report.end(cancelled ? "cancelled" : "failed", error);
    },
    async abandon(why, failed) {
      await tenure.abandon(why, failed);
      report.end("lost", tenure.loss);
    },
  };
}

/** Runs work under a hold, and ends the hold if the work throws. */
export async function workUnder<Result, Held extends BaseLease>(
  hold: Hold<Held>,
  work: Work<Result, Held>,
): Promise<Result> {
  try {
    hold.lease.signal.throwIfAborted();
    const result = await work(hold.lease);
    checkNotGenerator(result);
    return result;
  } catch (error) {
    await hold.fail({ error });
    throw error;
  }
}

/** Runs work under a hold and ends the hold. The work's own error wins over a loss. */
export async function runHeld<Result, Held extends BaseLease = Lease>(
  hold: Hold<Held>,
  work: Work<Result, Held>,
  hasFailed?: (result: Result) => boolean,
): Promise<Result> {
  const result = await workUnder(hold, work);
  await (hasFailed?.(result) ? hold.fail({ returned: true }) : hold.finish());
  return result;
}
