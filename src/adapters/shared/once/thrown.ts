// Frameworks let a handler answer by throwing: a redirect, a `Response`, or an error with a 4xx status.
import { isRefusal } from "../http.js";
import { REPLAY_HEADER, type Thrown, withoutCookies } from "./format.js";

interface HttpError {
  name?: unknown;
  message?: string;
  code?: unknown;
  expose?: unknown;
  headers?: object | undefined;
  status?: unknown;
  statusCode?: unknown;
  location?: unknown;
  /** Next.js knows its own throws by this. */
  digest?: unknown;
}

const NEXT_REDIRECT = /^NEXT_REDIRECT;\w+;(?<location>.*);(?<status>3\d\d);/s;
/** `notFound()`, `forbidden()` and `unauthorized()`. */
const NEXT_REFUSAL = /^NEXT_HTTP_ERROR_FALLBACK;(\d+)/;

/** Not `instanceof`: some servers put a class of their own in the global's place. */
export const isResponse = (value: unknown): value is Response =>
  typeof (value as Response | null)?.clone === "function" && typeof (value as Response).status === "number";

export function redirectOf(thrown: unknown): { status: number; location: string } | undefined {
  const error = Object(thrown) as HttpError;
  // An `Error` with these fields is more likely an HTTP client's, which has met a redirect.
  const own = thrown instanceof Error ? {} : error;
  const { status, location } = NEXT_REDIRECT.exec(String(error.digest))?.groups ?? own;
  const isRedirect = typeof location === "string" && Number(status) >= 300 && Number(status) < 400;
  return isRedirect ? { status: Number(status), location } : undefined;
}

export function readThrown(thrown: unknown): Thrown<never> | undefined {
  const answer = isResponse(thrown) ? thrown : redirectOf(thrown);
  if (answer) return { status: answer.status };
  const error = Object(thrown) as HttpError;
  const status = Number(NEXT_REFUSAL.exec(String(error.digest))?.[1] ?? error.statusCode ?? error.status);
  return isRefusal(status) ? { status } : undefined;
}

/** What error handlers make an answer of. */
export function toStoredError(thrown: unknown, status: number): HttpError {
  const { name, message, code, expose, digest, headers } = Object(thrown) as HttpError;
  return {
    name,
    message,
    code,
    expose,
    digest,
    status,
    statusCode: status,
    headers: withoutCookies(headers),
  };
}

export function replayError(data: unknown): Error {
  const { message, headers, ...fields } = data as HttpError;
  return Object.assign(new Error(message), fields, { headers: { ...headers, ...REPLAY_HEADER } });
}
