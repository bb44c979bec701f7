import type { Jsonified } from "../base/json.js";
import type { Key, Readable } from "../base/key-types.js";
import type { BatchOptions } from "../batch/types.js";
import type { Command } from "../commit/plan.js";
import type { Keep } from "../once/types.js";

type FromInput<Input, Value> = (input: Jsonified<Input>) => Value | PromiseLike<Value>;

export interface TransactionOnceOptions<Input> {
  /** What makes two calls one request, such as an order's id. */
  id: FromInput<Input, Key | null | undefined>;
  /** Who asks: each caller has results of its own. `false` says that all may share. */
  caller?: false | string | FromInput<Input, string | number | null | undefined> | undefined;
  /** What a repeat has in common. By default the input. `false` compares nothing. */
  fingerprint?:
    | false
    | string
    | FromInput<Input, string | number | boolean | null | object | undefined>
    | undefined;
  /** How long the result is kept. Default `"1d"`. */
  keep?: Keep | undefined;
}

export interface TransactionOptions<Input> extends BatchOptions<Input> {
  /** Stores each result with its writes, and gives it to the repeats of that request. */
  once?: TransactionOnceOptions<Input> | undefined;
}

export interface SetOptions {
  /** How long the key lasts, such as `"30d"`. `"keep"` leaves its expiry as it is, and `"none"` takes that away. */
  ttl?: Keep | "keep" | "none" | undefined;
}

/** What the work of a transaction reads and writes through. Nothing is written if the work throws. */
export interface Transaction {
  /** The value of one of this input's `read` keys or fields, with all earlier writes. `null` if it does not exist. */
  value(key: Readable): string | null;
  /** Sets a string key or a field. A `read` key that has an expiry needs a `ttl`. */
  set(key: Readable, value: string | number, options?: SetOptions): void;
  /** Deletes a key or a field. */
  delete(key: Readable): void;
  /** Any other write command, on strings and fields that this input does not read. */
  write(command: Command): void;
}

export type TransactionWork<Input, Result> = (input: Jsonified<Input>, tx: Transaction) => Result;
