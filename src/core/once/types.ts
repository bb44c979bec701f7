import type { Key } from "../base/key-types.js";
import type { Command } from "../commit/plan.js";
import type { BaseLease, LockOptions } from "../lock/types.js";

/** `Infinity` has the type `number`. That is assignable to an enum, while a literal such as 3600 is not. */
declare enum Forever {
  // biome-ignore lint/style/useLiteralEnumMembers: it has no literal
  Forever = Infinity,
}

/** How long Redis keeps something: text with a unit, such as `"90s"`, `"1h"` or `"30d"`, or `Infinity`. */
export type Keep = `${number}${"ms" | "s" | "m" | "h" | "d"}` | Forever;

export interface OnceOptions extends Omit<LockOptions, "mode" | "limit"> {
  /** The operation. Results under different names never meet. */
  name?: string | undefined;
  /** What makes two calls one request. By default the lock's key. */
  id?: Key;
  /** Who asks, such as the signed-in user's id. Each caller has results of its own. `false` is the same as none. */
  caller?: string | number | false;
  /**
   * The request's content: text, bytes or JSON, whose keys may come in any order. The same id with another is
   * `LockMismatchError`. `false` compares no content, as does leaving it out.
   */
  fingerprint?: string | number | boolean | null | object;
  /** How long the result is kept. Default `"1h"`. */
  keep?: Keep | undefined;
}

export interface ForgetOptions {
  name?: string | undefined;
  /** The `caller` that the request had. */
  caller?: string | number | false | undefined;
}

export interface OnceLease extends BaseLease {
  /** 1, or more where an earlier try of this request threw or died, and may have had effects. */
  readonly attempt: number;
  /** Runs write commands in one step, all or none, at most once, and only while the lease is held. */
  commit(commands: readonly Command[]): Promise<void>;
}
