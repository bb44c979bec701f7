// The form of a script's keys and arguments. lua/store/include/call.lua reads what this writes.
import type { Place } from "../base/places.js";
import { randomId } from "../base/text.js";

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
