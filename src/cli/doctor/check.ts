import type { Store } from "../../core/store/store.js";
import { isLockError, type Locks } from "../../index.js";
import type { Database } from "../database.js";

/** Outlasts any check, and ends the scratch keys if the clean-up fails. */
export const LIFETIME = 60_000;

/** Where `doctor` works. The keys under `prefix` that `database` and `locks` are given are deleted afterwards. */
export interface Scratch {
  database: Database;
  prefix: string;
  locks: Locks;
  store: Store;
}

export interface Check {
  name: string;
  /** When it fails: "advice" is only a warning, and "basic" makes the later checks pointless. */
  weight: "advice" | "required" | "basic";
  /** What a failure means for the user. */
  consequence: string;
  /** Resolves to what it saw, or rejects. */
  run(scratch: Scratch): Promise<string>;
}

/** The database answered, but not as it should. */
export class Fault extends Error {}

export function ensure(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new Fault(otherwise);
}

export const isRefused = (
  attempt: Promise<unknown>,
  code: "LOCK_LOST" | "LOCK_COMMIT_FAILED",
): Promise<boolean> =>
  attempt.then(
    () => false,
    (error: unknown) => isLockError(error, code) || Promise.reject(error),
  );

export async function timeOf(request: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await request();
  return performance.now() - start;
}
