import type { Transport } from "../core/store/transport.js";
import { isLockError } from "../index.js";

/** Longer than the library's default, because a laptop is farther from the database than a function is. */
export const TIMEOUT = 3000;

export type RawCommand = [name: string, ...args: (string | number)[]];

export interface Primary {
  host: string;
  /** On a cluster, a hash tag whose keys lie on it. */
  tag?: string;
  info(): Promise<string>;
}

/** The database that a command works on, over REST or TCP. */
export interface Database {
  host: string;
  isTcp: boolean;
  transport: Transport;
  /** All of a cluster's, or the one that has this key. */
  primaries(key?: string): Promise<Primary[]>;
  /** For `doctor`, which tries commands outside a script. */
  send(command: RawCommand): Promise<unknown>;
  /** The variables that had quotes or white space around their value. */
  untidy: string[];
  /** What to tell the user of the transport's reason for a failure, in one line without a secret. */
  advise(reason: string): string;
  close(): Promise<void>;
}

/** Why a request failed, whether the lock sent it or `doctor` did. */
export function explain({ transport, advise }: Database, error: unknown): string {
  return advise(isLockError(error, "LOCK_UNAVAILABLE") ? error.reason : transport.explain(error).reason);
}
