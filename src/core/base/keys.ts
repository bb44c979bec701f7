import { LockKeyError } from "./errors.js";
import { PATH, type Path, type Segments } from "./key-types.js";
import { isLongerThan } from "./text.js";

const MOST_SEGMENT_BYTES = 1024;
const MOST_SEGMENTS_IN_A_PATH = 16;
// These two bound the time for which one script holds the database.
const MOST_KEYS = 256;
const MOST_SEGMENTS_IN_ALL = 1024;

const tooMany = (limit: number, what: string): LockKeyError =>
  new LockKeyError(`A lock takes at most ${limit} ${what}`);

export function atMost(limit: number, count: number, what: string): void {
  if (count > limit) throw tooMany(limit, what);
}

export function atMostBytes(limit: number, text: string, where: string): void {
  if (isLongerThan(limit, text)) throw tooMany(limit, `bytes ${where}`);
}

export function toSegment(value: unknown, what = "A lock key"): string {
  if (!Number.isFinite(value) && !(value && typeof value === "string")) {
    const found = value === "" ? "an empty string" : value ? typeof value : value;
    throw new LockKeyError(`${what} must be a non-empty string or a finite number, not ${found}`);
  }
  // Two such ids may have become the same number.
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new LockKeyError(`${what} is a number past 2^53, and has lost digits. Pass it as a string`);
  }
  const text = String(value);
  atMostBytes(MOST_SEGMENT_BYTES, text, "in a key or segment");
  return text;
}

/**
 * A key that conflicts with its ancestors and descendants, never with its siblings.
 *
 * @example path("warehouse", 1, "tea")
 */
export function path(...segments: (string | number)[]): Path {
  if (!segments.length) throw new LockKeyError("A path needs a segment");
  atMost(MOST_SEGMENTS_IN_A_PATH, segments.length, "segments in a path");
  const checked = segments.map((segment) => toSegment(segment));
  const show = (): string => `path(${JSON.stringify(checked).slice(1, -1)})`;
  return Object.defineProperty({ [PATH]: true as const, segments: checked }, "toString", { value: show });
}

export function toSegments(key: unknown, what?: string): Segments {
  return (key as Path | undefined)?.[PATH] ? (key as Path).segments : [toSegment(key, what)];
}

export function toKey(segments: Segments): string | Path {
  return segments.length > 1 ? path(...segments) : (segments[0] as string);
}

/** A path as it stands in Redis keys. */
export const nameOf = (segments: Segments): string => JSON.stringify(segments);

/** The same for the same keys in any order. */
export const namesOf = (paths: readonly Segments[]): string[] => paths.map(nameOf).sort();

export const ancestorsOf = (segments: Segments): Segments[] =>
  segments.slice(1).map((_, depth) => segments.slice(0, depth + 1));

/** A key for a message, as it would be typed. */
export const showKey = (segments: Segments): string =>
  segments.length > 1 ? String(toKey(segments)) : JSON.stringify(segments[0]);

export function showKeys([first = [], ...others]: readonly Segments[]): string {
  return others.length ? `${showKey(first)} and ${others.length} more` : showKey(first);
}

/** Checks a request's keys and merges duplicates. */
export function toPaths(keys: unknown): Segments[] {
  const paths = new Map<string, Segments>();
  for (const key of Array.isArray(keys) ? keys : [keys]) {
    const segments = toSegments(key);
    paths.set(nameOf(segments), segments);
    atMost(MOST_KEYS, paths.size, "keys");
  }
  if (!paths.size) throw new LockKeyError("The list of lock keys is empty");
  atMost(MOST_SEGMENTS_IN_ALL, [...paths.values()].flat().length, "segments in all");
  return [...paths.values()];
}
