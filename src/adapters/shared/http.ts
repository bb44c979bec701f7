import { isLockError, type LockError, type LockErrorCode } from "../../core/errors.js";

export interface HttpAnswer {
  statusCode: number;
  headers: Record<string, string>;
  body: string;
}

/** The errors' own messages name keys, holders and causes, which are for the operator alone. */
const PUBLIC_MESSAGES: Partial<Record<LockErrorCode, string>> = {
  LOCK_BUSY: "The lock is held by someone else",
  LOCK_UNAVAILABLE: "The lock store is unavailable",
  LOCK_MISMATCH: "The lock key was already used for a different request",
};

/** Answers in the ordinary course of things, which the operator need not hear of. */
const ROUTINE_CODES: readonly LockErrorCode[] = ["LOCK_BUSY", "LOCK_MISMATCH"];

function publicMessage({ code, message }: LockError): string {
  if (code === "LOCK_BAD_KEY") return message;
  return PUBLIC_MESSAGES[code] ?? "Internal Server Error";
}

/** An error's message and, where there are any, the store's words: some logs print no error's properties. */
export function describeError(error: unknown): string {
  if (isLockError(error, "LOCK_UNAVAILABLE") && error.reason !== error.message)
    return `${error.message} (${error.reason})`;
  return (error as Error | undefined)?.message ?? String(error);
}

/** Another library's error may have one of our codes. Without a status, its answer would be a 200. */
export const hasAnswer = (error: unknown): error is LockError =>
  isLockError(error) && typeof error.statusCode === "number";

/** The one mapping from errors to HTTP. The error goes no further, so this logs it. */
export function answerError(error: LockError): HttpAnswer {
  const { statusCode, headers, code } = error;
  if (!ROUTINE_CODES.includes(code)) {
    console.error("Lockstile answered", statusCode, describeError(error), error);
  }
  return {
    statusCode,
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify({ code, message: publicMessage(error) }),
  };
}

/** For a lock's error that somebody else's error handler may quote in public. Its stack keeps the details. */
export function concealMessage(error: unknown): void {
  if (isLockError(error) && error.expose) error.message = publicMessage(error);
}

/** Work that answers 5xx has failed, so it may be tried again at once, whatever `minHold` or `once` says. */
export const isFailure = (status: unknown): boolean => Number(status) >= 500;

export const REQUEST_TIMEOUT = 408;
export const GATEWAY_TIMEOUT = 504;
/** By nginx's convention, the client left before it was answered. */
export const CLIENT_LEFT = 499;

/**
 * Whether an answer tells the caller to try again, as a timeout, a rate limiter or a second lock does.
 * If `once` replayed it, no later try could succeed.
 */
export function invitesRetry(status: number, headerNames: readonly string[]): boolean {
  if (status === REQUEST_TIMEOUT || status === CLIENT_LEFT) return true;
  return status >= 400 && headerNames.some((name) => name.toLowerCase() === "retry-after");
}
