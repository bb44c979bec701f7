import type { Store } from "../../core/store/store.js";
import { isLockError, type Locks } from "../../index.js";
import type { Database, Primary } from "../database.js";

/** Outlasts any check, and ends the scratch keys if the clean-up fails. */
export const LIFETIME = 60_000;

/** Where `doctor` works. The keys under `prefix` that `database` and `locks` are given are deleted afterwards. */
export interface Scratch {
  database: Database;
  prefix: string;
  locks: Locks;
  store: Store;
  places: Place[];
}

/** A primary on which the user's locks can lie, with a scratch prefix whose keys lie there too. */
export interface Place extends Primary {
  prefix: string;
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
export class Fault extends Error {
  /** For one that means something else than its check's other faults. */
  readonly instead: Pick<Check, "weight" | "consequence"> | undefined;

  constructor(message: string, instead?: Fault["instead"]) {
    super(message);
    this.instead = instead;
  }
}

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
