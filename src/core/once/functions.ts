// The options of `once` that an adapter or a transaction takes as functions of each call.
import { LockKeyError } from "../base/errors.js";
import type { Segments } from "../base/key-types.js";
import { toSegment, toSegments } from "../base/keys.js";
import { check } from "../base/options.js";

interface OnceFunctions {
  id?: unknown;
  caller?: unknown;
  fingerprint?: unknown;
}

interface OnceValues {
  id: Segments;
  caller: string | undefined;
  /** `false` compares nothing. Without one, the default applies. */
  fingerprint: unknown;
}

export function checkOnceFunctions({ caller, fingerprint }: OnceFunctions): void {
  for (const [option, value] of Object.entries({ caller, fingerprint })) {
    const isValid = value === false || ["undefined", "function", "string"].includes(typeof value);
    check(isValid, option, "a function, a string or false");
  }
}

/** A function that finds nothing must not pass for an option that was left out: requests would share a result. */
export async function callOnceFunctions(
  { id, caller, fingerprint }: OnceFunctions,
  evaluate: (option: unknown) => unknown,
): Promise<OnceValues> {
  const isOff = (option: unknown): boolean => option === undefined || option === false;
  return {
    id: toSegments(await evaluate(id), "The id"),
    caller: isOff(caller) ? undefined : toSegment(await evaluate(caller), "The caller"),
    fingerprint: isOff(fingerprint) ? fingerprint : toFingerprint(await evaluate(fingerprint)),
  };
}

function toFingerprint(value: unknown): unknown {
  if (value === undefined) {
    throw new LockKeyError("The fingerprint is missing. For a request with no content, give null");
  }
  // A field that happens to be false is content like any other.
  return value === false ? "false" : value;
}
