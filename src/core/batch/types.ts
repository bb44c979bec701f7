import type { Jsonified } from "../base/json.js";
import type { Keys, Readable } from "../base/key-types.js";
import type { Duration } from "../base/options.js";
import type { Command } from "../commit/plan.js";
import type { BaseLease, CallOptions, LockOptions } from "../lock/types.js";

export interface BatchOptions<Input> extends Pick<LockOptions, "wait" | "label"> {
  /** Calls are served together where their name, keys, work and `captures` are the same. */
  name: string;
  /**
   * The JSON values that the work takes from its surroundings, such as `[tenantId]`, or `[]`. Required for work that a
   * process defines more than once.
   */
  captures?: readonly unknown[] | undefined;
  /** What to lock for an input. */
  key: Keys | ((input: Jsonified<Input>) => Keys);
  /** The Redis string keys and hash fields that the work needs for an input. */
  read?: readonly Readable[] | ((input: Jsonified<Input>) => readonly Readable[]) | undefined;
  /** The most inputs in one batch. Default 256, and at most 2,000. */
  maxSize?: number | undefined;
  /** A caller who finds this many waiting is busy at once. At most and by default 10,000. */
  maxWaiters?: number | undefined;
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

/** A result for each input, in order, or a promise of it. An `Error` or a rejection among them rejects that one call. */
type BatchResults<Result> = readonly (Result | Error | PromiseLike<Result | Error>)[];

export type BatchOutcome<Result> =
  BatchResults<Result> | { results: BatchResults<Result>; writes?: readonly Command[] | undefined };

export type BatchWork<Input, Result> = (
  inputs: readonly [Jsonified<Input>, ...Jsonified<Input>[]],
  lease: BatchLease,
) => BatchOutcome<Result> | PromiseLike<BatchOutcome<Result>>;
