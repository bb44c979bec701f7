import type { LockOptions } from "../lock/types.js";
import { atMost } from "./keys.js";
import { type Place, toPlaceToRead } from "./places.js";
import { cutToBytes } from "./text.js";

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
/** A smaller bare number was meant as seconds. */
export const SHORTEST_HOLD = 100;
/** A longer timer would fire at once. */
const LONGEST_DURATION = 24 * 24 * 3_600_000;
// These three bound the text that one script handles.
export const MOST_WAITERS = 2000;
const MOST_LABEL_BYTES = 256;
const MOST_KEYS_TO_READ = 1024;

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const ADOPT_OPTIONS = ["ttl", "maxHold", "signal", "deadline", "label", "read"];
export const TRY_OPTIONS = [...ADOPT_OPTIONS, "mode", "limit", "minHold", "maxWaiters"];
export const LOCK_OPTIONS = [...TRY_OPTIONS, "wait"];

export function check(valid: unknown, name: string, expected: string): asserts valid {
  if (!valid) throw new TypeError(`${name} must be ${expected}`);
}

export function checkNames(options: unknown, known: readonly string[]): void {
  check(options && typeof options === "object", "options", "an object");
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !known.includes(name)) {
      throw new TypeError(`Unknown option ${JSON.stringify(name)}. The options are ${known.join(", ")}`);
    }
  }
}

function toMilliseconds(value: unknown): number {
  const [, amount, unit = ""] = /^\s*(\d*\.?\d+) *(ms|s|m|h|d)\s*$/.exec(String(value)) ?? [];
  return typeof value === "number" ? value : Number(amount) * Number(UNITS[unit]);
}

export function duration(name: string, value: unknown, least: number): number {
  const ms = toMilliseconds(value);
  check(
    ms >= least && ms <= LONGEST_DURATION,
    name,
    `from ${least} ms to 24 days, as milliseconds or like "5s"`,
  );
  return Math.ceil(ms);
}

/** For a limit that no single timer has to reach. */
export function durationOrForever(name: string, value: unknown, least: number): number {
  const ms = toMilliseconds(value);
  return ms > LONGEST_DURATION ? Math.ceil(ms) : duration(name, value, least);
}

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

/** For work, or what it returns. A generator would do its work after the release. */
export function checkNotGenerator(value: unknown): void {
  const isGenerator = /^\[object (Async)?Generator(Function)?\]$/.test(Object.prototype.toString.call(value));
  check(!isGenerator, "work", "a function that is done when it returns, and not a generator");
}

/** For calls of the form `(options?, work)`. */
export function splitWork<Options, Work>(
  args: [Work] | [Options | undefined, Work],
): [Options | undefined, Work] {
  const [options, work] = args.length === 1 ? [undefined, args[0]] : args;
  check(typeof work === "function", "work", "a function");
  checkNotGenerator(work);
  return [options, work];
}
