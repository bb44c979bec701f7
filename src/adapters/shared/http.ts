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
  LOCK_RESULT_MISSING: "The request has been carried out, and its answer is not available",
};

/** Answers in the ordinary course of things. `once` itself logs a mismatch that is the programmer's to mend. */
const ROUTINE_CODES: readonly LockErrorCode[] = ["LOCK_BUSY", "LOCK_MISMATCH"];

function publicMessage({ code, message }: LockError): string {
  if (code === "LOCK_BAD_KEY") return message;
  return PUBLIC_MESSAGES[code] ?? "Internal Server Error";
}

/** An error's message and, where there are any, the store's words or the advice: some logs print no error's properties. */
export function describeError(error: unknown): string {
  if (isLockError(error, "LOCK_UNAVAILABLE") && error.reason !== error.message)
    return `${error.message} (${error.reason})`;
  if (isLockError(error, "LOCK_MISMATCH")) return `${error.message}. ${error.advice}`;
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

/** Work that answers 5xx has failed, so it may be tried again at once, whatever `minHold` says. */
export const isFailure = (status: unknown): boolean => Number(status) >= 500;

/** Work that answers 4xx has turned the request down, so its sender may mend it and try again. */
export const isRefusal = (status: unknown): boolean => Number(status) >= 400 && !isFailure(status);

export const REQUEST_TIMEOUT = 408;
export const GATEWAY_TIMEOUT = 504;
/** By nginx's convention, the client left before it was answered. */
export const CLIENT_LEFT = 499;
