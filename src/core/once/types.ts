import type { Key } from "../key-types.js";
import type { Duration, LockOptions } from "../lock-types.js";

export interface OnceOptions extends Omit<LockOptions, "mode" | "limit"> {
  /** The operation. Results under different names never meet. */
  name?: string | undefined;
  /** What makes two calls one request. By default the lock's key. */
  id?: Key;
  /**
   * The request's content: text, bytes or JSON, whose keys may come in any order. The same id with another is
   * `LockMismatchError`. `false` compares no content, as does leaving it out.
   */
  fingerprint?: string | number | boolean | null | object;
  /** How long the result is kept. Default `"1h"`. */
  keep?: Duration | undefined;
}

export interface ForgetOptions {
  name?: string | undefined;
  /** What an adapter's `caller` gave for the request. */
  caller?: string | number | undefined;
}
