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
