// A stored result: the digest of its fingerprint if any, and then "=" and JSON, or "!" and why it is not there,
// or ">" and the digest of a redirect.
import { LockResultError } from "../base/errors.js";
import { pack, reasonToPassOn, unpack } from "../base/json.js";
import { isRedirect } from "../base/redirect.js";

export const MAX_RESULT_BYTES = 1024 * 1024;
const LIMITS = { what: "The result of once", mostBytes: MAX_RESULT_BYTES };
const STORED = /^(?<fingerprint>\w*)(?<mark>[=!>])(?<text>.*)/s;

export const TOO_LARGE = `!${LIMITS.what} takes more than ${MAX_RESULT_BYTES} bytes`;

export const resultMissing = (why: string): LockResultError =>
  new LockResultError(`The work has run, and its result is not there. ${why}`);

/** A thrown redirect, as a result. */
export class Redirect {
  readonly error: { digest: string };

  constructor(error: { digest: string }) {
    this.error = error;
  }

  static orRethrow(error: unknown): Redirect {
    if (!isRedirect(error)) throw error;
    return new Redirect(error);
  }
}

export const withJson = (json: string): string => `=${json}`;

/** The digest in front of a stored result, or "". */
export const fingerprintOf = (stored: string): string => STORED.exec(stored)?.groups?.fingerprint ?? "";

/** A result that cannot be stored leaves the reason in its place, so that the work does not run again. */
export function toStored(result: unknown): { text: string; own: unknown } {
  if (result instanceof Redirect) return { text: `>${result.error.digest}`, own: result };
  try {
    const json = pack(result, LIMITS);
    return { text: withJson(json), own: unpack(json) };
  } catch (error) {
    return { text: `!${reasonToPassOn(error)}`, own: result };
  }
}

export function openResult(stored: string): unknown {
  const { mark, text = "It was stored in an unknown format" } = STORED.exec(stored)?.groups ?? {};
  if (mark === ">") return new Redirect(Object.assign(new Error("NEXT_REDIRECT"), { digest: text }));
  if (mark !== "=") throw resultMissing(text);
  return unpack(text);
}
