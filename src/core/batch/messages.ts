// What travels between the callers of a batch and its holder.
import {
  isLockError,
  LockBatchError,
  LockKeyError,
  LockMismatchError,
  LockResultError,
} from "../base/errors.js";
import { pack, reasonToPassOn, unpack } from "../base/json.js";
import type { Place } from "../base/places.js";
import type { Report } from "../base/report.js";
import { isLongerThan } from "../base/text.js";
import { fingerprintOf, openResult, withJson } from "../once/result.js";
import { isTooLarge } from "../store/refusals.js";
import { fromPassedError, isClientError, type PassedError, toPassedError } from "./passed-error.js";

const MOST_BYTES = 64 * 1024;
const TOO_LARGE = "The batch's writes are larger than the store takes in one request. Lower maxSize";

/** Where and how the result of a transaction under `once` is stored. */
export interface OnceOffer {
  key: string;
  /** The digest of its content, or "" where none is compared. */
  fingerprint: string;
  keep: number;
}

/** One call's part in a batch. */
export interface Offer {
  input: unknown;
  read: readonly Place[];
  once?: OnceOffer | undefined;
}

/** Returns the input as JSON gives it back, which is how every holder will see it. */
export function copyInput(input: unknown): unknown {
  let notFinite: number | undefined;
  const packed = pack(input, {
    what: "The input of a batch",
    mostBytes: Infinity,
    onNotFinite(number) {
      notFinite = number;
    },
  });
  // It comes from the event as often as a key does, so it fails in the same way.
  if (notFinite !== undefined)
    throw new LockKeyError(`The input holds ${notFinite}, which JSON cannot carry`);
  if (isLongerThan(MOST_BYTES, packed)) {
    throw new LockKeyError(`The input of a batch takes more than ${MOST_BYTES} bytes as JSON`);
  }
  return unpack(packed);
}

export const encodeOffer = (offer: Offer): string => JSON.stringify(offer);

/** An entry of lua/batch/include/inbox.lua, as a grant brings it. */
export function decodeFollower(entry: string): Offer & { owner: string; number: number } {
  const [head = "", number, owner = ""] = /^=(\d+) \d+ \d+ (\w+) /.exec(entry) ?? [];
  return { ...JSON.parse(entry.slice(head.length)), owner, number: Number(number) };
}

/** An answer starts with one of these. JSON follows, or for a replay the stored result. */
const MARKS = {
  result: "=",
  replayed: "r",
  rejected: "!",
  declined: "d",
  missing: "-",
  notApplied: "x",
  mayBeApplied: "~",
};

/** The whole answer to an input that had no effect, since what it read changed before each commit. */
export const KEEPS_CHANGING = "?";

/** It has the form of a stored result of `once`. Throws a `TypeError` for a result that cannot travel. */
export const answerWith = (result: unknown): string =>
  withJson(pack(result, { what: "The result", mostBytes: MOST_BYTES }));

export const answerAgain = (stored: string): string => MARKS.replayed + stored;

export const answerMissing = (error: unknown): string =>
  MARKS.missing + JSON.stringify(reasonToPassOn(error));

/** Only the work's own verdict `mayDecline`: any other 4xx may be another service's. */
export async function answerWithError(reason: unknown, { mayDecline = false } = {}): Promise<string> {
  const isDeclined = mayDecline && isClientError(reason) && !isLockError(reason);
  return (isDeclined ? MARKS.declined : MARKS.rejected) + JSON.stringify(await toPassedError(reason));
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

function openReplay(stored: string, { once }: Offer): unknown {
  const first = fingerprintOf(stored);
  if (first && once?.fingerprint && first !== once.fingerprint) {
    throw new LockMismatchError("This id was already used for a different request", {
      differences: ["fingerprint"],
    });
  }
  return openResult(stored);
}

/** Returns the call's result, or throws its error. Ends the report where that says more than the result or error. */
export function openAnswer(answer: string, offer: Offer, report: Report): unknown {
  const [mark, text] = [answer[0], answer.slice(1)];
  switch (mark) {
    case MARKS.result:
      return unpack(text);
    case MARKS.replayed: {
      const result = openReplay(text, offer);
      report.end("replayed");
      return result;
    }
    case MARKS.rejected:
    case MARKS.declined: {
      const error = fromPassedError(unpack(text) as PassedError);
      if (mark === MARKS.declined) report.end("declined", error);
      throw error;
    }
    case MARKS.missing:
      throw resultMissing(String(unpack(text)));
    default:
      throw batchError(mark === MARKS.notApplied ? 0 : "unknown", new Error(String(unpack(text))));
  }
}
