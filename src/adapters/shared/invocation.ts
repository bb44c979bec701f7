import { isLockError, type LockBusyError } from "../../core/errors.js";
import { type Hold, takeHold } from "../../core/hold.js";
import { check } from "../../core/options.js";
import type { Locks } from "../../core/types.js";
import { httpAnswer } from "./http.js";
import type { Claim } from "./options.js";

/** The part of Lambda's context that a lock uses. */
export interface LambdaContext {
  functionName: string;
  awsRequestId: string;
  getRemainingTimeInMillis(): number;
}

interface HttpEvent {
  httpMethod?: string;
  type?: string;
  multiValueHeaders?: object;
  requestContext?: { http?: object; elb?: object };
}

/** Tests and containers may have no clock, and so no deadline. */
const timeLeft = (context: Partial<LambdaContext>): number =>
  context.getRemainingTimeInMillis?.() ?? Infinity;

/** Returns a test for the last second of the invocation, or its last quarter if that is shorter. */
export function lastMoments(context: Partial<LambdaContext>): () => boolean {
  const margin = Math.min(1000, timeLeft(context) / 4);
  return () => timeLeft(context) <= Math.max(0, margin);
}

/** Acquires within the invocation's time, and leaves at least half of it to the work. */
export function takeInLambda(locks: Locks, claim: Claim, context: Partial<LambdaContext>): Promise<Hold> {
  // A durable function suspends without running any clean-up.
  const durable = Symbol.for("@aws/durable-execution-sdk-js/durable-context") in context;
  check(!durable, "A durable function's lock", "taken inside one step, with locks.run()");
  const left = timeLeft(context);
  const label = claim.options.label ?? [context.functionName, context.awsRequestId].join(" ").trim();
  const options = { ...claim.options, label, deadline: Date.now() + left };
  return takeHold(locks, claim.key, options, { maxWait: left / 2 });
}

/** What to answer when the lock was not taken. Throws where an answer would acknowledge the event. */
export function refuse<Event>(
  error: unknown,
  event: Event,
  onBusy: ((error: LockBusyError, event: Event) => unknown) | undefined,
): unknown {
  if (onBusy && isLockError(error, "LOCK_BUSY")) return onBusy(error as LockBusyError, event);
  const { requestContext: from, httpMethod, type, multiValueHeaders } = Object(event) as HttpEvent;
  // An authorizer's event looks like a request, but its answer is a policy.
  if (!isLockError(error) || !from || !(from.http || httpMethod) || type === "REQUEST") throw error;
  const answer = httpAnswer(error);
  if (!from.elb) return answer;
  // A load balancer reads headers only in the form in which it sent them.
  const lists = Object.entries(answer.headers).map(([name, value]) => [name, [value]]);
  return {
    ...answer,
    isBase64Encoded: false,
    ...(multiValueHeaders && { multiValueHeaders: Object.fromEntries(lists) }),
  };
}
