import { atMost } from "../base/keys.js";
import {
  check,
  checkNames,
  duration,
  durationOrForever,
  SHORTEST_HOLD,
  toMilliseconds,
} from "../base/options.js";
import type { Place } from "../base/places.js";
import { toPlaceToRead } from "../base/places.js";
import { cutToBytes } from "../base/text.js";
import type { LockOptions } from "./types.js";

/** A call's options: checked, in milliseconds, and with the defaults filled in. */
export interface Settings {
  ttl: number;
  wait: number;
  timeout: number;
  deadline: number;
  /** How many may hold the key together, or `SHARED`. */
  capacity: number;
  minHold: number;
  maxHold: number;
  maxWaiters: number;
  label: string;
  read: readonly Place[];
  signal?: AbortSignal | undefined;
}

export interface Defaults extends Pick<Settings, "ttl" | "wait" | "timeout"> {
  /** The default of `maxWaiters` and its limit, where that is not a plain lock's. */
  mostWaiters?: number;
}

export const DEFAULTS: Defaults = { ttl: 30_000, wait: 5000, timeout: 2000 };

/** The capacity of a shared lock. */
export const SHARED = 0;
// These three bound the text that one script handles.
export const MOST_WAITERS = 2000;
const MOST_LABEL_BYTES = 256;
const MOST_KEYS_TO_READ = 1024;

export const ADOPT_OPTIONS = ["ttl", "maxHold", "signal", "deadline", "label", "read"];
export const TRY_OPTIONS = [...ADOPT_OPTIONS, "mode", "limit", "minHold", "maxWaiters"];
export const LOCK_OPTIONS = [...TRY_OPTIONS, "wait"];

export function checkKeysToRead(read: unknown): Place[] {
  check(Array.isArray(read), "read", "an array");
  atMost(MOST_KEYS_TO_READ, read.length, "keys to read");
  return Array.from(read, toPlaceToRead);
}

function resolveCapacity({ mode = "exclusive", limit = 1 }: LockOptions): number {
  check(mode === "exclusive" || mode === "shared", "mode", '"exclusive" or "shared"');
  check(Number.isSafeInteger(limit) && limit > 0, "limit", "a positive integer");
  check(limit === 1 || mode === "exclusive", "limit", "left out of a shared lock");
  return mode === "shared" ? SHARED : limit;
}

export function resolveSettings(
  options: LockOptions = {},
  defaults: Defaults = DEFAULTS,
  known: readonly string[] = LOCK_OPTIONS,
): Settings {
  checkNames(options, known);
  const hasMinHold = toMilliseconds(options.minHold ?? 0) !== 0;
  const { ttl = defaults.ttl, wait = hasMinHold ? 0 : defaults.wait, deadline = Infinity } = options;
  const { mostWaiters = MOST_WAITERS } = defaults;
  const { maxHold = Infinity, maxWaiters = mostWaiters, label = "", read = [], signal } = options;
  // A duration, or epoch seconds, would pass for a deadline that is long gone.
  check(typeof deadline === "number" && deadline >= Date.now() / 2, "deadline", "epoch milliseconds");
  const isCount = Number.isInteger(maxWaiters) && maxWaiters >= 0 && maxWaiters <= mostWaiters;
  check(isCount, "maxWaiters", `an integer from 0 to ${mostWaiters}`);
  check(typeof label === "string", "label", "a string");
  check(signal === undefined || signal?.addEventListener, "signal", "an AbortSignal");
  return {
    ttl: duration("ttl", ttl, SHORTEST_HOLD),
    wait: durationOrForever("wait", wait, 0),
    minHold: hasMinHold ? duration("minHold", options.minHold, SHORTEST_HOLD) : 0,
    maxHold: durationOrForever("maxHold", maxHold, SHORTEST_HOLD),
    timeout: defaults.timeout,
    capacity: resolveCapacity(options),
    label: cutToBytes(MOST_LABEL_BYTES, label),
    read: checkKeysToRead(read),
    maxWaiters,
    deadline,
    signal,
  };
}
