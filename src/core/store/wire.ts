// The names of the Redis keys and the form of a script's arguments. lua/README.md describes the keys.
import type { Place } from "../base/places.js";
import { randomId } from "../base/text.js";

/** How long the store keeps an owner's tombstone, receipt or answer. The Lua has the same figure. */
export const REMEMBERED_FOR = 120_000;
/** The same where a request is known to be unanswered. Longer than `fetch` waits for a reply. */
export const REMEMBERED_FOR_IN_DOUBT = 600_000;

/** Of the counter of one hash tag among many. By then the clock has long overtaken it. */
export const IDLE_COUNTER_LASTS = 600_000;

/** Starts an owner id, and tells the scripts and `inspect` which call made a ticket. */
export const KINDS = { lock: "L", once: "O", batch: "B", reservation: "R" } as const;

/** Starts the owner ids of one request or batch. By it the holder of `once` finds the waiters that it serves. */
export const groupTag = (kind: "once" | "batch", digest: string): string => KINDS[kind] + digest.slice(0, 12);

/** The owner ids of one reservation start with its kind and the 32 digits of a digest. */
export const tagOf = (owner: string): string => owner.slice(0, owner.startsWith(KINDS.reservation) ? 33 : 1);

export type KeyKind =
  // After these comes a path's name.
  | "lock"
  | "marker"
  | "below"
  | "stall"
  | "full"
  | "fence"
  // After these comes an owner id.
  | "cancelled" // The tombstone.
  | "receipt"
  | "about"
  | "backup"
  | "answer"
  | "staged"
  // After this comes a token.
  | "revoked"
  // After these comes a digest.
  | "result"
  | "begun"
  | "inbox"
  | "inbox-state";

export const keyOf = (prefix: string, kind: KeyKind, subject: string | number): string =>
  `${prefix}:${kind}:${subject}`;

export const counterKey = (prefix: string): string => `${prefix}:lock-counter`;

/** Not under the prefix, because the Upstash client misreads a channel name with a comma. */
export const hintChannel = (owner: string): string => `lockstile:${owner}`;

/** A script reads `call.keys.<name>`: one key for a string, and a list for an array. */
export type KeyGroups = Record<string, string | readonly string[] | undefined>;

/** What a script gets, by the names under which lua/store/include/call.lua gives it out. */
export interface Call {
  /** Keys that the script is likely to read, which one MGET fetches. */
  preloaded: KeyGroups;
  /** All other keys that it may touch. */
  declared?: KeyGroups;
  args?: Record<string, string | number | boolean | undefined>;
  /** Arguments that are each a list of words. */
  words?: Record<string, readonly string[] | undefined>;
  /** The one argument that is a list of lists. */
  lists?: readonly (readonly string[])[];
}

/** For each place, "=" and its field, or "" for a whole key. Nothing where none has a field. */
export const fieldsOf = (places: readonly Place[]): string[] | undefined =>
  places.some(({ field }) => field !== undefined)
    ? places.map(({ field }) => (field === undefined ? "" : `=${field}`))
    : undefined;

/** A flag that is not sent reads as false. */
const given = <Value>(named: Record<string, Value | undefined>): [string, Value][] =>
  Object.entries(named).filter(
    (entry): entry is [string, Value] => entry[1] !== undefined && entry[1] !== false,
  );

/** A list travels as one argument, since ElastiCache takes only 3,999. */
function joinWords({ words, lists }: Call): Record<string, string> {
  const named = given({ ...words, lists: lists?.flatMap((list) => [String(list.length), ...list]) });
  if (!named.length) return {};
  // Only its first character is a "~", so it cannot start inside a word and end behind it.
  let separator = "~";
  while (named.some(([, list]) => list.some((word) => word.includes(separator)))) {
    separator += randomId().slice(-1);
  }
  const joined = named.map(([name, list]) => [name, list.map((word) => word + separator).join("")]);
  return { ...Object.fromEntries(joined), separator };
}

export function encodeCall(call: Call): { keys: string[]; args: string[] } {
  const { preloaded, declared = {}, args } = call;
  const first = given(preloaded);
  const groups = [...first, ...given(declared)];
  const keysOf = (some: typeof groups): string[] => some.flatMap(([, keys]) => keys);
  const layout = groups.flatMap(([name, keys]) => [name, typeof keys === "string" ? "one" : keys.length]);
  // With the nonce no two requests are alike, so a caching `fetch` cannot answer in the store's place.
  const named = given({ ...args, ...joinWords(call), nonce: randomId() });
  return {
    keys: keysOf(groups),
    args: [keysOf(first).length, groups.length, ...layout, ...named.flat()].map(String),
  };
}
