import { isLockError, type LockBusyError } from "../../core/base/errors.js";
import { answerError, type HttpAnswer } from "../../core/base/http-answer.js";
import { hasAnswer, isFailure, isReservationOver } from "./http.js";

/** The fields of both of API Gateway's formats, and of a load balancer's. */
export interface HttpEvent {
  httpMethod?: string;
  path?: string;
  rawPath?: string;
  type?: string;
  headers?: object;
  multiValueHeaders?: object;
  rawQueryString?: string;
  queryStringParameters?: object | null;
  multiValueQueryStringParameters?: object | null;
  body?: unknown;
  isBase64Encoded?: boolean;
  requestContext?: {
    http?: { method?: string; path?: string };
    elb?: object;
    domainName?: string;
    stage?: string;
  };
}

export interface HttpResult {
  statusCode: number;
  headers?: object | undefined;
  multiValueHeaders?: object | undefined;
  cookies?: unknown;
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
  if (!event.requestContext?.elb) return answer;
  return { ...addHeaders(answer, answer.headers, event), isBase64Encoded: false };
}

/** The answer to what a handler threw, for the one error that gets one. */
export const answerToThrow = (error: unknown, event: unknown): unknown =>
  isReservationOver(error) && isHttpEvent(event) ? refuse(error, event, undefined) : undefined;

export function addHeaders(result: HttpResult, headers: Record<string, string>, event: unknown): HttpResult {
  const { requestContext, multiValueHeaders } = Object(event) as HttpEvent;
  // A load balancer reads headers only in the form in which it sent them.
  if (!requestContext?.elb || !multiValueHeaders)
    return { ...result, headers: { ...result.headers, ...headers } };
  const lists = Object.entries(headers).map(([name, value]) => [name, [value]]);
  return { ...result, multiValueHeaders: { ...result.multiValueHeaders, ...Object.fromEntries(lists) } };
}
