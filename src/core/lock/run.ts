// A call of `run` or `once` in its parts: the beginning, the work and the end. Adapters drive these one by one.
import type { Keys } from "../base/key-types.js";
import { checkNotGenerator } from "../base/options.js";
import { isRedirect } from "../base/redirect.js";
import type { Report } from "../base/report.js";
import type { RequestOptions } from "../once/identity.js";
import type { Locks } from "../types.js";
import type { Holder } from "./lease/holder.js";
import type { BaseLease, Lease, LockOptions, OnceLease, Work } from "./types.js";
import type { WaitLimits } from "./wait/limits.js";

export type { RequestOptions, WaitLimits };

/** A call that has its lease, and the three ways in which it can end. */
export interface Run<Given extends BaseLease = Lease> {
  readonly lease: Given;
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

export interface OnceRun extends Run<OnceLease> {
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
export type OnceStart = { run: OnceRun } | { run: undefined; result: unknown };

/** What the adapters use of `locks`, beyond its public methods. */
export interface Internals {
  beginRun(key: Keys, options?: LockOptions, limits?: WaitLimits): Promise<Run>;
  beginOnce(key: Keys, options?: RequestOptions, limits?: WaitLimits): Promise<OnceStart>;
  /** Ends a call that failed before it asked for its lock. */
  reportRefusal(call: "run" | "once", error: unknown): void;
}

// Registered, so that an adapter works with `locks` from another copy of the library.
export const INTERNALS: unique symbol = Symbol.for("lockstile.internals");

export function internalsOf(locks: Locks): Internals {
  const internals = (locks as { [INTERNALS]?: Internals } | undefined)?.[INTERNALS];
  if (!internals) throw new TypeError("locks must come from createLocks()");
  return internals;
}

export const beginRun = (locks: Locks, ...args: Parameters<Internals["beginRun"]>): Promise<Run> =>
  internalsOf(locks).beginRun(...args);

export const beginOnce = (locks: Locks, ...args: Parameters<Internals["beginOnce"]>): Promise<OnceStart> =>
  internalsOf(locks).beginOnce(...args);

/** Each way to end the run also ends the call's report. */
export function toRun<Given extends BaseLease>(holder: Holder, lease: Given, report: Report): Run<Given> {
  return {
    lease,
    ttl: holder.ticket.settings.ttl,
    async finish() {
      await report.part(() => holder.finish());
      // Work may catch the error of its commit, and return.
      if (holder.commitError) report.endWith(holder.commitError);
      else report.end("ok");
    },
    async fail({ returned = false, cancelled = false, error = undefined } = {}) {
      // Read first, since dismissing the work looks like a loss.
      const trouble = holder.commitError ?? holder.loss;
      await holder.fail({ returned });
      if (trouble) report.endWith(trouble);
      else report.end(cancelled ? "cancelled" : "failed", error);
    },
    async abandon(why, failed) {
      await holder.abandon(why, failed);
      report.end("lost", holder.loss);
    },
  };
}

/** Calls the work with its lease, and ends the run only if the work throws. */
export async function workUnder<Result, Given extends BaseLease>(
  run: Run<Given>,
  work: Work<Result, Given>,
): Promise<Result> {
  try {
    run.lease.signal.throwIfAborted();
    const result = await work(run.lease);
    checkNotGenerator(result);
    return result;
  } catch (error) {
    await (isRedirect(error) ? run.finish() : run.fail({ error }));
    throw error;
  }
}

/** Calls the work with its lease, and ends the run. The work's own error wins over a loss. */
export async function workAndEnd<Result, Given extends BaseLease = Lease>(
  run: Run<Given>,
  work: Work<Result, Given>,
  hasFailed?: (result: Result) => boolean,
): Promise<Result> {
  const result = await workUnder(run, work);
  await (hasFailed?.(result) ? run.fail({ returned: true }) : run.finish());
  return result;
}
