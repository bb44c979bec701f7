import { errorResponse } from "./http-answer.js";
import type { Path } from "./key-types.js";
import type { Blocker } from "./lock-state.js";

interface ErrorsByCode {
  LOCK_BAD_KEY: LockKeyError;
  LOCK_BUSY: LockBusyError;
  LOCK_UNAVAILABLE: LockUnavailableError;
  LOCK_LOST: LockLostError;
  LOCK_COMMIT_FAILED: LockCommitError;
  LOCK_BATCH_FAILED: LockBatchError;
  LOCK_MISMATCH: LockMismatchError;
  LOCK_RESULT_MISSING: LockResultError;
}

export type LockErrorCode = keyof ErrorsByCode;

const CODES: Record<LockErrorCode, true> = {
  LOCK_BAD_KEY: true,
  LOCK_BUSY: true,
  LOCK_UNAVAILABLE: true,
  LOCK_LOST: true,
  LOCK_COMMIT_FAILED: true,
  LOCK_BATCH_FAILED: true,
  LOCK_MISMATCH: true,
  LOCK_RESULT_MISSING: true,
};

/**
 * `statusCode`, `expose` and `headers` are what HTTP error handlers read. They send an exposed `message` on as
 * it is, so such a message never holds the store's words, a key, a token or another caller's label.
 */
export abstract class LockError extends Error {
  abstract readonly code: LockErrorCode;
  readonly statusCode: number = 500;
  /** Whether an HTTP caller may see the message. */
  readonly expose: boolean = false;
  readonly headers: Record<string, string> = {};

  /** The answer that the adapters give for this error, which is logged unless it is routine. Hono calls this. */
  getResponse(): Response {
    return errorResponse(this);
  }
}

/** A key, an id or an input is missing, empty, of another type or past a limit. Nothing was sent. */
export class LockKeyError extends LockError {
  override readonly name = "LockKeyError";
  readonly code = "LOCK_BAD_KEY";
  override readonly statusCode = 400;
  override readonly expose = true;
}

/** The lock did not come free in time, or too many are waiting for it. */
export class LockBusyError extends LockError {
  override readonly name = "LockBusyError";
  readonly code = "LOCK_BUSY";
  override readonly statusCode = 409;
  override readonly expose = true;
  override readonly headers = { "Retry-After": "1" };
  /** What was asked for. */
  readonly keys: readonly (string | Path)[];
  /** The holder or waiter that was in the way. */
  readonly blockedBy: Blocker | undefined;

  constructor(message: string, details: Partial<Pick<LockBusyError, "keys" | "blockedBy">> = {}) {
    super(message);
    this.keys = details.keys ?? [];
    this.blockedBy = details.blockedBy;
  }
}

/** The store failed, refused or stayed silent, or no time was left to ask it. */
export class LockUnavailableError extends LockError {
  override readonly name = "LockUnavailableError";
  readonly code = "LOCK_UNAVAILABLE";
  override readonly statusCode = 503;
  override readonly expose = true;
  override readonly headers = { "Retry-After": "1" };
  /** What went wrong, in the store's words where it had any. Lambda logs this, and not a `cause`. */
  readonly reason: string;

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = options?.cause instanceof Error ? options.cause.message : message;
  }
}

/** The lease ended under the work, or there is no such transfer or reservation. */
export class LockLostError extends LockError {
  override readonly name = "LockLostError";
  readonly code = "LOCK_LOST";
  /** How many of the lease's commits were applied. */
  committed = 0;
  readonly keys: readonly (string | Path)[];

  constructor(message: string, options?: ErrorOptions & { keys?: readonly (string | Path)[] }) {
    super(message, options);
    this.keys = options?.keys ?? [];
  }
}

/** The caller came too late, which is no fault of the server's. */
export class ReservationOverError extends LockLostError {
  override readonly statusCode = 410;
  override readonly expose = true;
}

/** How much of a write took effect. */
export type Applied = number | "unknown";

/** A command in a commit failed, or the commit's outcome stayed unknown. */
export class LockCommitError extends LockError {
  override readonly name = "LockCommitError";
  readonly code = "LOCK_COMMIT_FAILED";
  /** 0 when nothing was written. */
  readonly applied: Applied;

  constructor(message: string, applied: Applied, options?: ErrorOptions) {
    super(message, options);
    this.applied = applied;
  }
}

/** The batch that this call's input may have been in gave it no result. */
export class LockBatchError extends LockError {
  override readonly name = "LockBatchError";
  readonly code = "LOCK_BATCH_FAILED";
  /** 0 when the input certainly had no effect: it never reached the work, or its transaction wrote nothing. */
  readonly applied: 0 | "unknown";

  constructor(message: string, applied: 0 | "unknown", options?: ErrorOptions) {
    super(message, options);
    this.applied = applied;
  }
}

/** What `once` compares between a request and its repeat. */
export type Facet = "keys" | "kind" | "origin" | "route" | "fingerprint";

const ADVICE: Record<Facet, string> = {
  keys: "It locks other keys: give each request an `id` of its own.",
  kind: "It came through another kind of handler: give each operation a `name` of its own.",
  origin:
    "It came through another function, queue, method or host: give each operation a `name` of its own, or both the same to share results.",
  route: "It has another method or path: give each route a `name` of its own.",
  fingerprint:
    "Its content differs: give each request an `id` of its own, or say with `fingerprint` what a repeat has in common.",
};

/** A different request has already used this id of `once`. */
export class LockMismatchError extends LockError {
  override readonly name = "LockMismatchError";
  readonly code = "LOCK_MISMATCH";
  override readonly statusCode = 422;
  override readonly expose = true;
  readonly differences: readonly Facet[];
  /** For the programmer: what differed, and the option that mends it. */
  readonly advice: string;

  constructor(message: string, { differences = [] }: { differences?: readonly Facet[] } = {}) {
    super(message);
    this.differences = differences;
    this.advice = differences.map((facet) => ADVICE[facet]).join(" ");
  }
}

/** The work ran, and its result is not there. It is not run again. */
export class LockResultError extends LockError {
  override readonly name = "LockResultError";
  readonly code = "LOCK_RESULT_MISSING";
}

/** Goes by `code`, because `instanceof` fails when the library is loaded twice. */
export function isLockError<Code extends LockErrorCode = LockErrorCode>(
  error: unknown,
  code?: Code,
): error is ErrorsByCode[Code] {
  const found = (error as Partial<LockError> | null | undefined)?.code;
  return code ? found === code : typeof found === "string" && Object.hasOwn(CODES, found);
}
