// What travels between the callers of a batch and its holder.
import { LockBatchError, LockKeyError } from "../errors.js";
import { pack, reasonToPassOn, unpack } from "../json.js";
import { isLongerThan } from "../text.js";

const MOST_BYTES = 64 * 1024;

/** One call's part in a batch. */
export interface Offer {
  input: unknown;
  read: readonly string[];
}

/** Returns the input as JSON gives it back, which is how every holder will see it. */
export function copyInput(input: unknown): unknown {
  const packed = pack(input, { what: "The input of a batch", mostBytes: Infinity });
  // It comes from the event as often as a key does, so it fails in the same way.
  if (isLongerThan(MOST_BYTES, packed)) {
    throw new LockKeyError(`The input of a batch takes more than ${MOST_BYTES} bytes as JSON`);
  }
  return unpack(packed);
}

export const encodeOffer = (offer: Offer): string => JSON.stringify(offer);
export const decodeOffer = (text: string): Offer => JSON.parse(text);

/** An answer is one of these marks, followed by JSON. */
const MARKS = { result: "=", rejected: "!", unreadable: "?", batchFailed: "x", halfWritten: "~" };

export function answerWith(result: unknown, position: number): string {
  const limits = { what: `Result ${position + 1} of the batch`, mostBytes: MOST_BYTES };
  return result instanceof Error
    ? MARKS.rejected + pack(result.message, limits)
    : MARKS.result + pack(result, limits);
}

export const answerUnreadable = (error: TypeError): string =>
  MARKS.unreadable + JSON.stringify(error.message);

export const answerFailed = (applied: LockBatchError["applied"], error: unknown): string =>
  (applied === 0 ? MARKS.batchFailed : MARKS.halfWritten) + JSON.stringify(reasonToPassOn(error));

export function batchError(applied: LockBatchError["applied"], cause: unknown): LockBatchError {
  const message = applied === 0 ? "The batch has failed" : "The batch may or may not have been written";
  return new LockBatchError(message, applied, { cause });
}

/** Returns the call's result, or throws its error. */
export function openAnswer(answer: string): unknown {
  const content = unpack(answer.slice(1));
  switch (answer[0]) {
    case MARKS.result:
      return content;
    case MARKS.rejected:
      throw new Error(String(content));
    case MARKS.unreadable:
      throw new TypeError(String(content));
    default:
      throw batchError(answer[0] === MARKS.batchFailed ? 0 : "unknown", new Error(String(content)));
  }
}
