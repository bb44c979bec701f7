// The names of the Redis keys and the form of a script's arguments. docs/how-it-works.md describes both.
import { randomId } from "../text.js";

/** How long the store keeps an owner's note, receipt or answer. The same as `Note.LASTS` in the Lua. */
export const NOTE_LASTS = 120_000;
/** The same where a request is known to be unanswered. Longer than `fetch` waits for a reply. */
export const NOTE_LASTS_IN_DOUBT = 600_000;

/** Starts an owner id, and tells the scripts and `inspect` which call made a ticket. */
export const KINDS = { lock: "L", once: "O", batch: "B", reservation: "R" } as const;

/** Starts the owner ids of one request or batch, by which a holder finds the waiters that it serves. */
export const groupTag = (kind: "once" | "batch", digest: string): string => KINDS[kind] + digest.slice(0, 12);

/** The owner ids of one reservation start with its kind and the 32 digits of a digest. */
export const tagOf = (owner: string): string => owner.slice(0, owner.startsWith(KINDS.reservation) ? 33 : 1);

type KeyKind =
  // After these comes a path's name.
  | "lock"
  | "marker"
  | "below"
  | "stall"
  // After these comes an owner id.
  | "cancelled"
  | "receipt"
  | "about"
  | "backup"
  | "answer"
  | "staged"
  | "granted"
  // After this comes a token.
  | "revoked"
  // After these comes a digest.
  | "result"
  | "begun"
  | "marks"
  | "inputs"
  | "taken";

export const keyOf = (prefix: string, kind: KeyKind, subject: string | number): string =>
  `${prefix}:${kind}:${subject}`;

export const counterKey = (prefix: string): string => `${prefix}:lock-counter`;

/** Not under the prefix, because the Upstash client misreads a channel name with a comma. */
export const hintChannel = (owner: string): string => `lockstile:${owner}`;

export type KeyGroups = Record<string, string | readonly string[] | undefined>;

/** What a script gets, by the names under which lua/include/call.lua gives it out. */
export interface Call {
  /** Keys that the script is likely to read, which one MGET fetches. */
  preloaded: KeyGroups;
  /** All other keys that it may touch. */
  declared?: KeyGroups;
  args?: Record<string, string | number | boolean | undefined>;
  lists?: readonly (readonly string[])[];
}

const toGroups = (groups: KeyGroups): [string, readonly string[]][] =>
  Object.entries(groups).flatMap(([name, keys]) =>
    keys === undefined ? [] : [[name, typeof keys === "string" ? [keys] : keys]],
  );

export function encodeCall({ preloaded, declared = {}, args, lists = [] }: Call): {
  keys: string[];
  args: string[];
} {
  const first = toGroups(preloaded);
  const groups = [...first, ...toGroups(declared)];
  const preload = first.reduce((count, [, keys]) => count + keys.length, 0);
  // With the nonce no two requests are alike, so a caching `fetch` cannot answer in the store's place.
  const named = Object.entries({ ...args, preload, nonce: randomId() }).filter(
    ([, value]) => value !== undefined,
  );
  const layout = groups.map(([name, keys]) => `${name}:${keys.length}`).join(" ");
  return {
    keys: groups.flatMap(([, keys]) => keys),
    args: [layout, named.length, ...named.flat(), ...lists.flatMap((words) => [words.length, ...words])].map(
      String,
    ),
  };
}
