import type { Run } from "../../core/lock/run.js";
import type { HeldBody } from "../shared/body.js";
import { isFailedResult } from "../shared/lambda-http.js";
import { holdResult } from "../shared/lambda-stream.js";
import type { EndRun, Exit } from "./exits.js";

interface EndingOptions {
  /** Whether the invocation is in its last moments. */
  isLate(): boolean;
  untilBody: boolean;
  /** What the handler or a middleware threw. */
  errorOf(): unknown;
}

/** Decides how a run ends. Middy may come here more than once, as when an outer `after` throws. */
export function endingOf(run: Run, { isLate, untilBody, errorOf }: EndingOptions): EndRun {
  let abandoned = false;
  /** The exit at which the handler was known to have ended, and what became of its response. */
  let first: { response: unknown; answer: Promise<unknown> } | undefined;
  let heldBody: HeldBody | undefined;

  /** A custom timeout response looks like the handler's own, so this late any exit may be a timeout. */
  function mayStillRun(exit: Exit): boolean {
    if (exit === "timedOut") return true;
    // A loss that is already known is reported in place of the result.
    return isLate() && !(exit === "returned" && run.lease.signal.aborted);
  }

  async function succeed(response: unknown): Promise<unknown> {
    const held = untilBody && holdResult(run, response);
    if (held) {
      heldBody = held.body;
      return held.answer;
    }
    await run.finish();
    return response;
  }

  async function fail(exit: Exit, error = errorOf()): Promise<void> {
    await heldBody?.stop(error ?? new Error("A middleware replaced the response"), { cancelled: false });
    await run.fail(exit === "threw" ? { error } : { returned: true, cancelled: exit === "skipped" });
  }

  async function end(exit: Exit, response: unknown): Promise<unknown> {
    if (hasFailed(exit, response)) return fail(exit).then(() => response);
    // After an early response no `onError` follows.
    return succeed(response).catch(async (error: unknown) => {
      await fail("threw", error);
      throw error;
    });
  }

  return async (exit, response) => {
    if (!first && !abandoned && mayStillRun(exit)) {
      abandoned = true;
      await run.abandon("its function ran out of time", hasFailed(exit, response) && exit !== "timedOut");
    }
    if (abandoned) return response;
    if (first && hasFailed(exit, response)) return end(exit, response);

    first ??= { response, answer: end(exit, response) };
    const answer = await first.answer;
    return response === first.response ? answer : response;
  };
}

/** Where the handler never ran, as for a warm-up, there is nothing for `minHold` to remember. */
function hasFailed(exit: Exit, response: unknown): boolean {
  return exit !== "returned" || isFailedResult(response);
}
