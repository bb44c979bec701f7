// The names of the library's own Redis keys and owner ids, all in one place. lua/README.md describes them.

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
