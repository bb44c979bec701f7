import { durationOrForever, SHORTEST_HOLD } from "../base/options.js";
import type { Keep } from "./types.js";

/** Redis keeps it, so no timer bounds it. Ten years is for ever, and still a whole number of milliseconds. */
const LONGEST_KEEP = 3650 * 86_400_000;

/** `name` is the option's, for the error. */
export function resolveKeep(keep: Keep = "1h", name = "keep"): number {
  // Redis and Powertools count seconds, and the other durations here milliseconds.
  if (keep !== Infinity && !/^\s*[\d.]+ *(ms|[smhd])\s*$/.test(String(keep))) {
    const amount = Number(keep) >= 1 ? Math.ceil(Number(keep)) : 60;
    throw new TypeError(
      `${name} needs a unit: ms, s, m, h or d. Write ${name}: "${amount}s" for seconds, or ${name}: Infinity`,
    );
  }
  return Math.min(durationOrForever(name, keep, SHORTEST_HOLD), LONGEST_KEEP);
}
