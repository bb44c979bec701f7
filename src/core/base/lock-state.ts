// What can be seen of a lock from outside.
import { KINDS } from "./key-names.js";
import type { Path } from "./key-types.js";

export type LockMode = "exclusive" | "shared";

/** A holder or a waiter, as `inspect` shows it. */
export interface TicketInfo {
  label: string;
  token: number;
  mode: LockMode;
  /** How many may hold the key with it: `Infinity` when shared. */
  limit: number;
  /** `"resting"` is what is left of a `minHold` after the work, and `"reserved"` a reservation between steps. */
  state: "waiting" | "running" | "resting" | "reserved";
  /** Milliseconds since it asked for the lock. */
  age: number;
  /** Milliseconds until it ends, unless its owner is heard from. */
  timeLeft: number;
}

export function stateOf(owner: string, isHeld: boolean, hasLease: boolean): TicketInfo["state"] {
  if (!isHeld) return "waiting";
  if (hasLease) return "running";
  return owner.startsWith(KINDS.reservation) ? "reserved" : "resting";
}

/** A holder or waiter that is in the way, with the key that it has. */
export interface Blocker extends TicketInfo {
  key: string | Path;
}

export interface LockState {
  holders: TicketInfo[];
  waiters: TicketInfo[];
  /** The holders of the key's ancestors and descendants. */
  blockedBy: Blocker[];
  /** There are more than 1,000 holders and waiters below the key, so `blockedBy` may lack some. */
  hasMore?: true;
}
