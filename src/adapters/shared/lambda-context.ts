import { check } from "../../core/base/options.js";
import type { Claim } from "./claim.js";

/** The part of Lambda's context that a lock uses. */
export interface LambdaContext {
  functionName: string;
  awsRequestId: string;
  getRemainingTimeInMillis(): number;
}

export const isLambdaContext = (value: unknown): value is LambdaContext =>
  typeof (value as LambdaContext | null)?.getRemainingTimeInMillis === "function";

/** A durable function's context wraps Lambda's. */
type AnyContext = Partial<LambdaContext> & { lambdaContext?: Partial<LambdaContext> };

/** The durable execution SDK sets this from 2.0 on. Before that, only `lambdaContext` gives it away. */
const DURABLE_CONTEXT = Symbol.for("@aws/durable-execution-sdk-js/durable-context");

/** Enough for a release and the answer. A short invocation keeps back a quarter of its time instead. */
const LAST_MOMENTS_MS = 1000;

/** Tests and containers may have no clock, and so no deadline. */
function timeLeft(context: AnyContext): number {
  return (context.lambdaContext ?? context).getRemainingTimeInMillis?.() ?? Infinity;
}

/**
 * When the invocation times out, as the `deadline` for calls that you make inside a handler.
 *
 * @example locks.run("report", { deadline: deadlineOf(context) }, buildReport)
 */
export function deadlineOf(context: AnyContext): number {
  check(context && typeof context === "object", "context", "the handler's second argument");
  return Date.now() + timeLeft(context);
}

/** Returns a test for the end of the invocation. */
export function lastMoments(context: AnyContext): () => boolean {
  const margin = Math.max(0, Math.min(LAST_MOMENTS_MS, timeLeft(context) / 4));
  return () => timeLeft(context) <= margin;
}

/** Fits a claim into the invocation's time, and leaves at least half of it to the work. */
export function inLambda(claim: Claim, context: AnyContext): Claim {
  // A durable function suspends without running any clean-up.
  const durable = DURABLE_CONTEXT in context || "lambdaContext" in context;
  check(!durable, "A durable function's lock", "taken inside one step, with locks.run()");
  const label = claim.options.label ?? [context.functionName, context.awsRequestId].join(" ").trim();
  const options = { ...claim.options, label, deadline: deadlineOf(context) };
  return { ...claim, options, limits: { maxWait: timeLeft(context) / 2 } };
}
