// The few calls through which an adapter reaches the core.

import type { Keys } from "./base/key-types.js";
import type { Run } from "./lock/run.js";
import type { LockOptions } from "./lock/types.js";
import type { WaitLimits } from "./lock/wait/limits.js";
import type { RequestOptions } from "./once/identity.js";
import type { OnceStart } from "./once/run.js";
import type { Locks } from "./types.js";

/** What the adapters use of `locks`, beyond its public methods. */
export interface Internals {
  beginRun(key: Keys, options?: LockOptions, limits?: WaitLimits): Promise<Run>;
  beginOnce(key: Keys, options?: RequestOptions, limits?: WaitLimits): Promise<OnceStart>;
  /** Ends a call that failed before it asked for its lock. */
  reportRefusal(call: "run" | "once", error: unknown): void;
}

// Registered, so that an adapter works with `locks` from another copy of the library.
export const INTERNALS: unique symbol = Symbol.for("lockstile.internals");

export function internalsOf(locks: Locks): Internals {
  const internals = (locks as { [INTERNALS]?: Internals } | undefined)?.[INTERNALS];
  if (!internals) throw new TypeError("locks must come from createLocks()");
  return internals;
}

export const beginRun = (locks: Locks, ...args: Parameters<Internals["beginRun"]>): Promise<Run> =>
  internalsOf(locks).beginRun(...args);

export const beginOnce = (locks: Locks, ...args: Parameters<Internals["beginOnce"]>): Promise<OnceStart> =>
  internalsOf(locks).beginOnce(...args);
