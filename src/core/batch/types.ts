import type { Jsonified } from "../json.js";
import type { Keys } from "../key-types.js";
import type { BaseLease, CallOptions, Command, Duration, LockOptions } from "../lock-types.js";

export interface BatchOptions<Input> extends Pick<LockOptions, "wait" | "maxWaiters" | "label"> {
  /** Calls with the same name and keys are served together, so they must all run the same work. */
  name: string;
  /** What to lock for an input. */
  key: Keys | ((input: Input) => Keys);
  /** The Redis string keys that the work needs for an input: see `lease.value`. */
  read?: readonly string[] | ((input: Input) => readonly string[]) | undefined;
  /** The most inputs in one batch. Default 256. */
  maxSize?: number | undefined;
  /** How long the lock outlives a dead holder. Default `"5s"`, and `"3s"` for a transaction. */
  ttl?: Duration | undefined;
  /** A batch fails if it takes longer. Default `"30s"`. */
  maxHold?: Duration | undefined;
}

export interface BatchCallOptions extends CallOptions {
  /** Keeps the call running when its client leaves, as on Workers: it may be working for other callers. */
  waitUntil?: ((call: Promise<unknown>) => unknown) | undefined;
}

/** Resolves to this input's result, as JSON gives it back. */
export type BatchCall<Input, Result> = (
  input: Input,
  options?: BatchCallOptions,
) => Promise<Jsonified<Result>>;

/** It has no `values`, since inputs that read the same key would put them out of step. */
export type BatchLease = Omit<BaseLease, "values">;

/** What the work of a transaction reads and writes through. Nothing is written if the work throws. */
export interface Transaction {
  /** The value of one of this input's `read` keys, with what earlier inputs have `set`. `null` if it does not exist. */
  value(key: string): string | null;
  /** Sets a string key. */
  set(key: string, value: string | number): void;
  /** Any other write command, on keys that no input reads. */
  write(command: Command): void;
}

export type TransactionWork<Input, Result> = (input: Input, tx: Transaction) => Result;

/** A result for each input, in order, or a promise of it. An `Error` or a rejection among them rejects that one call. */
type BatchResults<Result> = readonly (Result | Error | PromiseLike<Result | Error>)[];

export type BatchOutcome<Result> =
  BatchResults<Result> | { results: BatchResults<Result>; writes?: readonly Command[] | undefined };

export type BatchWork<Input, Result> = (
  inputs: readonly [Input, ...Input[]],
  lease: BatchLease,
) => BatchOutcome<Result> | PromiseLike<BatchOutcome<Result>>;
