// What travels between the callers of a batch and its holder.
import { isLockError, LockBatchError, LockKeyError, LockResultError } from "../errors.js";
import { pack, reasonToPassOn, unpack } from "../json.js";
import { isTooLarge } from "../store/refusals.js";
import { withoutMark } from "../store/replies.js";
import { cutToBytes, isLongerThan } from "../text.js";

const MOST_BYTES = 64 * 1024;
const MOST_MESSAGE_BYTES = 4096;
/** What error handlers read, beside the message. */
const ERROR_FIELDS = ["name", "code", "statusCode", "status", "expose", "applied"] as const;
const TOO_LARGE = "The batch's writes are larger than the store takes in one request. Lower maxSize";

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

/** A follower, as the grant of lua/combine.lua tells of it. */
export function decodeFollower(entry: string): Offer & { owner: string } {
  const space = entry.indexOf(" ");
  return { ...JSON.parse(entry.slice(space + 1)), owner: withoutMark(entry.slice(0, space)) };
}

/** An answer is one of these marks, followed by JSON. */
const MARKS = { result: "=", rejected: "!", missing: "-", notApplied: "x", mayBeApplied: "~" };

/** The reason may be anything that can be thrown, such as a plain `{ statusCode, message }`. */
export function answerWithError(reason: unknown): string {
  const isObject = typeof reason === "object" && reason !== null;
  const error = (isObject ? reason : { message: String(reason) }) as Record<string, unknown>;
  const fields = ERROR_FIELDS.map((name) => [name, error[name]] as const).filter(
    ([, value]) =>
      /^(string|number|boolean)$/.test(typeof value) && !isLongerThan(MOST_MESSAGE_BYTES, `${value}`),
  );
  const message = cutToBytes(MOST_MESSAGE_BYTES, typeof error.message === "string" ? error.message : "");
  return MARKS.rejected + JSON.stringify({ ...Object.fromEntries(fields), message });
}

export function answerWith(result: unknown): string {
  try {
    return MARKS.result + pack(result, { what: "It", mostBytes: MOST_BYTES });
  } catch (error) {
    return MARKS.missing + JSON.stringify(reasonToPassOn(error));
  }
}

function wasTooLarge(error: unknown): boolean {
  const cause = error instanceof Error && error.cause;
  return isLockError(cause, "LOCK_UNAVAILABLE") && isTooLarge(cause.reason);
}

const reasonOf = (error: unknown): string => (wasTooLarge(error) ? TOO_LARGE : reasonToPassOn(error));

export const answerFailed = (applied: LockBatchError["applied"], error: unknown): string =>
  (applied === 0 ? MARKS.notApplied : MARKS.mayBeApplied) + JSON.stringify(reasonOf(error));

/** The work's own words stay in the `cause`, since they may tell of another caller's input. */
export function batchError(applied: LockBatchError["applied"], cause: unknown): LockBatchError {
  const outcome = applied === 0 ? "had no effect" : "may or may not have been served";
  const advice = reasonOf(cause) === TOO_LARGE ? `. ${TOO_LARGE}` : "";
  const message = `The batch has failed, and this call's input ${outcome}${advice}`;
  return new LockBatchError(message, applied, { cause });
}

export const resultMissing = (why: string): LockResultError =>
  new LockResultError(`This call's input was served, and its result is not there. ${why}`);

/** Returns the call's result, or throws its error. */
export function openAnswer(answer: string): unknown {
  const content = unpack(answer.slice(1));
  switch (answer[0]) {
    case MARKS.result:
      return content;
    case MARKS.rejected: {
      const { name = "Error", message, ...fields } = content as Error;
      const error = name === "TypeError" ? new TypeError(message) : new Error(message);
      throw Object.assign(error, name !== error.name && { name }, fields);
    }
    case MARKS.missing:
      throw resultMissing(String(content));
    default:
      throw batchError(answer[0] === MARKS.notApplied ? 0 : "unknown", new Error(String(content)));
  }
}
