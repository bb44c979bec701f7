import { isLockError, type LockBusyError } from "../../core/errors.js";
import { answerError, type HttpAnswer, hasAnswer, isFailure } from "./http.js";

interface HttpEvent {
  httpMethod?: string;
  type?: string;
  multiValueHeaders?: object;
  requestContext?: { http?: object; elb?: object };
}

export type OnBusy<Event, Result = unknown> = (error: LockBusyError, event: Event) => Result;

/** True for API Gateway, function URLs and load balancers. */
export function isHttpEvent(event: unknown): event is HttpEvent {
  const { requestContext, httpMethod, type } = Object(event) as HttpEvent;
  // An authorizer's event looks like a request, but its answer is a policy.
  if (!requestContext || type === "REQUEST") return false;
  return Boolean(requestContext.http || httpMethod);
}

export const statusOf = (result: unknown): unknown => (result as Partial<HttpAnswer> | null)?.statusCode;

export const isFailedResult = (result: unknown): boolean => isFailure(statusOf(result));

/** What to answer when the lock was not taken. Throws where an answer would acknowledge the event. */
export function refuse<Event>(error: unknown, event: Event, onBusy: OnBusy<Event> | undefined): unknown {
  if (onBusy && isLockError(error, "LOCK_BUSY")) return onBusy(error, event);
  if (!hasAnswer(error) || !isHttpEvent(event)) throw error;
  const answer = answerError(error);
  return event.requestContext?.elb ? forLoadBalancer(answer, event) : answer;
}

/** A load balancer reads headers only in the form in which it sent them. */
function forLoadBalancer(answer: HttpAnswer, event: HttpEvent): object {
  const plain = { ...answer, isBase64Encoded: false };
  if (!event.multiValueHeaders) return plain;
  const lists = Object.entries(answer.headers).map(([name, value]) => [name, [value]]);
  return { ...plain, multiValueHeaders: Object.fromEntries(lists) };
}
