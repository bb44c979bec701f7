import type { Key, Keys, Readable } from "../../core/base/key-types.js";
import { check } from "../../core/base/options.js";
import { LOCK_OPTIONS } from "../../core/lock/settings.js";
import type { Keep } from "../../core/once/types.js";
import type { LockOptions } from "../../core/types.js";

export type Awaitable<Value> = Value | PromiseLike<Value>;

export type FromArgs<Args extends unknown[], Value, This> = (this: This, ...args: Args) => Awaitable<Value>;

/** Gives an option's value for one call. */
export type Evaluate<Args extends unknown[], This> = <Value>(
  option: Value | FromArgs<Args, Value, This>,
) => Promise<Value>;

type Content = string | number | boolean | null | object;

export interface AdapterOnceOptions<Args extends unknown[], This = unknown> {
  /** The operation. Results under different names never meet, and one name shares them across functions. */
  name?: string | undefined;
  /** What makes two calls one request, such as an order's id. The lock's key only says what to lock. */
  id: Key | FromArgs<Args, Key | null | undefined, This>;
  /**
   * Who asks: each caller has results of its own. An HTTP request and a method need it.
   * `false` says that the id names the user, or that all may share.
   */
  caller?: false | string | FromArgs<Args, string | number | null | undefined, This> | undefined;
  /**
   * What a repeat has in common: text, bytes or JSON. Another value gives `LockMismatchError`. By default the query
   * and body, the record's body, the event, or the method's arguments. `false` compares no content.
   */
  fingerprint?: false | string | FromArgs<Args, Content | undefined, This> | undefined;
  /** How long the answer is replayed. Default `"1h"`, and `"14d"` for SQS. */
  keep?: Keep | undefined;
}

/** For an adapter whose every call may be a user's. */
export type OnceWithCaller<Args extends unknown[], This = unknown> = AdapterOnceOptions<Args, This> & {
  caller: NonNullable<unknown>;
};

/** What every adapter takes. `Args` are the handler's arguments. */
export interface AdapterOptions<Args extends unknown[], This = unknown>
  extends Omit<LockOptions, "signal" | "deadline" | "read" | "label"> {
  /** What to lock. A function that finds no key gives `LockKeyError`. */
  key: Keys | FromArgs<Args, Keys | null | undefined, This>;
  /** Redis string keys or fields whose values come back with the lock, as `lease.values`. */
  read?: readonly Readable[] | FromArgs<Args, readonly Readable[] | undefined, This> | undefined;
  /** Free text shown by `inspect`. */
  label?: string | FromArgs<Args, string | null | undefined, This> | undefined;
  /** The handler runs without the lock, and has no lease, where this returns `false`. */
  when?: FromArgs<Args, boolean | undefined, This> | undefined;
  /** Run the handler once for each request, and give its answer to the repeats of that request. */
  once?: false | AdapterOnceOptions<Args, This> | undefined;
}

/** Options that never skip the lock, so that the lease's type need not allow `undefined`. */
export interface Always {
  when?: undefined;
}

/** An adapter takes these from its platform. */
const SUPPLIED_OPTIONS = ["signal", "deadline"];

/** The names that every adapter takes. Each adds its own. */
export const ADAPTER_OPTIONS = [
  "locks",
  "key",
  "when",
  "once",
  ...LOCK_OPTIONS.filter((name) => !SUPPLIED_OPTIONS.includes(name)),
];

/** Checks an adapter's own optional callbacks when it is made, not when they are first needed. */
export function checkFunctions(callbacks: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(callbacks)) {
    check(value === undefined || typeof value === "function", name, "a function");
  }
}

/** A generator does not count, because it returns before any of its work is done. */
export function isHandler(value: unknown): boolean {
  return typeof value === "function" && !Object.prototype.toString.call(value).includes("Generator");
}

export function checkHandler(handler: unknown): void {
  check(isHandler(handler), "handler", "a function, and not a generator");
}
