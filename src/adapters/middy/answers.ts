import { concealMessage } from "../shared/http.js";
import { isHttpEvent, statusOf } from "../shared/lambda-http.js";
import { type MiddyState, onWrite } from "./request.js";

/**
 * From `before`: skips the handler and sends `answer`. An early response would skip every other hook too, so this
 * throws, and has the answer in place before the first `onError`. That is where CORS adds its headers.
 */
export function answerInstead(request: MiddyState, answer: unknown, error: unknown): void {
  if (answer === undefined) {
    // After a throw, Middy has no way to answer with nothing.
    request.earlyResponse = undefined;
    return;
  }
  onWrite(request, "error", (value) => {
    if (value === error) request.response = answer;
    return value;
  });
  throw error;
}

/** From `before`: sends what `once` has stored. */
export function replay(request: MiddyState, answer: unknown, event: unknown): void {
  if (statusOf(answer) === undefined && !isHttpEvent(event)) {
    request.earlyResponse = answer;
    return;
  }
  let current = answer;
  // An error handler that answers every error must not turn a success into a failure.
  onWrite(request, "response", (value) => {
    if (value === undefined) return value;
    if (isFormOf(current, value)) current = value;
    else if ("earlyResponse" in request) request.earlyResponse = current;
    return current;
  });
  const notice = new Error("Not a failure: the lock answered this repeated request with its first answer");
  answerInstead(request, answer, Object.assign(notice, { name: "LockReplay" }));
}

/** Middy's HTTP middleware edits a response, and makes a bare result the body of a new one. */
function isFormOf(answer: unknown, written: unknown): boolean {
  if (statusOf(answer) !== undefined) return statusOf(written) === statusOf(answer);
  return written === answer || (written as { body?: unknown } | null)?.body === answer;
}

/** `http-error-handler` logs an error, starts a response, and then quotes the error's message in it. */
export function concealErrors(request: MiddyState): void {
  onWrite(request, "response", (value) => {
    if (value !== undefined) concealMessage(request.error);
    return value;
  });
}
