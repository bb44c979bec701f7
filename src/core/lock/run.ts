// A call of `run` in its parts: the beginning, the work and the end. Adapters drive these one by one.

import { checkNotGenerator } from "../base/options.js";
import { isRedirect } from "../base/redirect.js";
import type { Report } from "../base/report.js";
import type { Ending, Holder } from "./lease/holder.js";
import type { BaseLease, Lease, Work } from "./types.js";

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

/** Each way to end the run also ends the call's report. */
export function toRun<Given extends BaseLease>(holder: Holder, lease: Given, report: Report): Run<Given> {
  return {
    lease,
    ttl: holder.ticket.settings.ttl,
    finish: () => finish(holder, report),
    async fail({ returned = false, cancelled = false, error = undefined } = {}) {
      // Read first, since dismissing the work looks like a loss.
      const trouble = holder.commitError ?? holder.loss;
      await holder.end({ work: returned ? "failed" : "threw" });
      if (trouble) report.endWith(trouble);
      else report.end(cancelled ? "cancelled" : "failed", error);
    },
    async abandon(why, hasFailed = false) {
      await holder.end({ work: "abandoned", why, hasFailed });
      report.end("lost", holder.loss);
    },
  };
}

/** For work that has returned. */
export async function finish(holder: Holder, report: Report, last: Omit<Ending, "work"> = {}): Promise<void> {
  await report.part(() => holder.end({ work: "returned", ...last }));
  // Work may catch the error of its commit, and return.
  if (holder.commitError) report.endWith(holder.commitError);
  else report.end("ok");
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
