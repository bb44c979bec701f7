import type { Locks, UpstashClient } from "../core/types.js";
import type { Database } from "./database.js";

/** Where `doctor` works. What goes through `redis` and `locks` under `prefix` is deleted afterwards. */
export interface Scratch {
  database: Database;
  prefix: string;
  redis: UpstashClient;
  locks: Locks;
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
