// The one mapping from a lock's errors to HTTP.

/** What this needs of a `LockError`, which calls it. */
interface Answerable {
  code: string;
  message: string;
  statusCode: number;
  expose: boolean;
  headers: Record<string, string>;
}

export interface HttpAnswer {
  statusCode: number;
  headers: Record<string, string>;
  body: string;
}

/** Busy, over and mismatch. `once` itself logs a mismatch that is the programmer's to mend. */
const ROUTINE_STATUSES = [409, 410, 422];

/** For errors whose own message is for the operator. */
const PUBLIC_MESSAGES: Record<string, string> = {
  LOCK_RESULT_MISSING: "The request has been carried out, and its answer is not available",
};

/** An error's message and, where there are any, the store's words or the advice: some logs print no error's properties. */
export function describeError(error: unknown): string {
  const { code, message, reason, advice } = Object(error) as Partial<Record<string, string>>;
  if (code === "LOCK_UNAVAILABLE" && reason !== message) return `${message} (${reason})`;
  if (code === "LOCK_MISMATCH") return `${message}. ${advice}`;
  return message ?? String(error);
}

/** The error goes no further, so this logs it. */
export function answerError(error: Answerable): HttpAnswer {
  const { statusCode, headers, code, expose } = error;
  if (!ROUTINE_STATUSES.includes(statusCode)) {
    console.error("Lockstile answered", statusCode, describeError(error), error);
  }
  const message = expose ? error.message : (PUBLIC_MESSAGES[code] ?? "Internal Server Error");
  return {
    statusCode,
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify({ code, message }),
  };
}

export function errorResponse(error: Answerable): Response {
  const { statusCode, headers, body } = answerError(error);
  return new Response(body, { status: statusCode, headers });
}
