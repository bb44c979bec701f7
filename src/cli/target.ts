import { createContext } from "../core/lock/context.js";
import type { Store } from "../core/store/store.js";
import { createLocks, type Locks } from "../index.js";
import { type Database, TIMEOUT } from "./database.js";
import { UsageError } from "./exit.js";

/** The locks that a command works on: those of one database under one prefix. */
export interface Target {
  locks: Locks;
  /** For what the public calls do not show. */
  store: Store;
  /** Names both, for a sentence. */
  where: string;
}

export function targetOf({ transport, host }: Database, prefix: string): Target {
  const options = { redis: transport, prefix, timeout: TIMEOUT };
  const where = `on ${host}, under the prefix ${JSON.stringify(prefix)}`;
  try {
    return { locks: createLocks(options), store: createContext(options).store, where };
  } catch (error) {
    throw new UsageError(`${(error as Error).message}. See --prefix.`);
  }
}
