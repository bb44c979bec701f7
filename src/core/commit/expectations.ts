// What a commit expects to find before its first write. lua/commit/include/expectations.lua compares it.
import type { Place } from "../base/places.js";

export type Expectation =
  /** `null` is a place that does not exist. One that `mayVanish` also passes if it no longer does. */
  { place: Place; value: string | null; mayVanish?: boolean } | { place: Place; hasNoExpiry: true };

export function toWord(expectation: Expectation): string {
  if ("hasNoExpiry" in expectation) return "p";
  const { value, mayVanish } = expectation;
  return value === null ? "-" : (mayVanish ? "~" : "=") + value;
}
