/// <reference lib="esnext.disposable" preserve="true" />
import type { Redis } from "@upstash/redis";
import type { LockCommitError, LockError, LockLostError, LockUnavailableError } from "./errors.js";
import type { Jsonified } from "./json.js";
import type { Key, Keys, Path } from "./key-types.js";
import type { Blocker, LockMode, LockState, TicketInfo } from "./lock-state.js";
import type { ReplicaStatus } from "./store/finding.js";
import type { Transport } from "./store/transport.js";

/** Milliseconds, or text such as `"250ms"`, `"5s"`, `"2m"`, `"1h"` or `"1d"`. */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;

export type UpstashClient = Pick<Redis, "exec">;

export interface LocksOptions {
  /** Your `@upstash/redis` client with any settings, or `overTcp(client)` from `lockstile/tcp`. */
  redis: UpstashClient | Transport;
  /** Starts every Redis key. Locks under different prefixes never meet. Default `"lockstile"`. */
  prefix?: string | undefined;
  /** How long a lock outlives a dead holder. Default `"30s"`. */
  ttl?: Duration | undefined;
  /** How long to queue. Default `"5s"`. */
  wait?: Duration | undefined;
  /** A request with no reply for this long is sent again. Default `"2s"`. */
  timeout?: Duration | undefined;
  /** How many replicas must have a reply before it counts. 0 turns that off. By default one, where there is one. */
  replicas?: number | undefined;
  /** Over TCP, grants locks even on a server that is about to evict keys, and so may drop them. Default `false`. */
  allowEviction?: boolean | undefined;
  /** Called for each lock event. By default, failures that no call reports go to `console.error`. */
  onEvent?: ((event: LockEvent) => unknown) | undefined;
}

export interface CallOptions {
  /** Cancels the waiting, never a held lock. */
  signal?: AbortSignal | undefined;
  /** Epoch milliseconds. Waiting ends before it, and the lease one second after it at the latest. */
  deadline?: number | undefined;
}

export interface AdoptOptions extends CallOptions {
  /** How long the lock outlives a dead holder. Renewed every third of it. */
  ttl?: Duration | undefined;
  /** The lease ends this long after the grant, even if the work has not. */
  maxHold?: Duration | undefined;
  /** Free text shown by `inspect`, cut at 256 bytes. */
  label?: string | undefined;
  /** Redis string keys whose values come back with the grant: see `lease.value`. */
  read?: readonly string[] | undefined;
}

export interface LockOptions extends AdoptOptions {
  /** How long to queue. `0` does not queue, and is the default with `minHold`. */
  wait?: Duration | undefined;
  /** A caller who finds this many waiting is busy at once. At most and by default 2,000. */
  maxWaiters?: number | undefined;
  /** Shared holders exclude only exclusive ones. Default `"exclusive"`. */
  mode?: LockMode | undefined;
  /** At most this many holders of one key. Default 1. */
  limit?: number | undefined;
  /** Stay locked at least this long after the grant, unless the work fails and there is no `limit`. */
  minHold?: Duration | undefined;
}

/** A Redis command and its arguments, such as `["SET", "stock:tea", 9]`. */
export type Command = readonly [name: string, ...args: (string | number)[]];

/** The part of a lease that all work gets. */
export interface BaseLease {
  /** The fencing token: it rises across conflicting grants. */
  readonly token: number;
  /** Aborts with `LockLostError` when the lease is lost, or the work has thrown. */
  readonly signal: AbortSignal;
  /** The values of the `read` keys at the grant, in their order. */
  readonly values: readonly (string | null)[];
  /** The value of a `read` key at the grant, or `null` if it did not exist. */
  value(key: string): string | null;
}

export interface OnceLease extends BaseLease {
  /** 1, or more where an earlier try of this request threw or died, and may have had effects. */
  readonly attempt: number;
  /** Runs write commands in one step, all or none, at most once, and only while the lease is held. */
  commit(commands: readonly Command[]): Promise<void>;
}

export interface StepLease extends BaseLease {
  /** Runs write commands in one step, all or none, at most once, and only while the lease is held. */
  commit(commands: readonly Command[], options?: { release?: boolean | undefined }): Promise<void>;
  /** Frees the lock. Safe to repeat; never rejects. */
  release(): Promise<void>;
}

export interface Lease extends StepLease, AsyncDisposable {
  /** Gives up the lease for a string that another function can `adopt` within one `ttl`. */
  transfer(): Promise<string>;
}

/** An adapter's call is a `"run"` or a `"once"`. */
export type CallName =
  | ("run" | "acquire" | "tryAcquire" | "adopt" | "once" | "forget" | "batch" | "transaction")
  | `reservation.${"take" | "run" | "extend" | "release"}`
  | ("inspect" | "list" | "forceRelease");

/** `"failed"` is a throw of the work or an answer of 500 or more, and `"declined"` a 4xx under `once`. */
export type CallOutcome =
  | ("ok" | "replayed" | "declined" | "cancelled" | "busy" | "expired" | "mismatch" | "badKey")
  | ("failed" | "unavailable" | "lost" | "commitFailed" | "batchFailed" | "resultMissing");

/** `waited`, `held` and `duration` are milliseconds. */
export type LockEventDetail =
  | { type: "ended"; call: CallName; outcome: CallOutcome; duration: number; error?: unknown; size?: number }
  | { type: "commitFailed"; token: number; error: LockCommitError }
  | { type: "replicas"; status: ReplicaStatus }
  | { type: "acquired"; token: number; waited: number; requests: number }
  | { type: "busy"; waited: number; requests: number; blockedBy: Blocker | undefined }
  | { type: "unavailable"; error: LockUnavailableError }
  | { type: "renewed"; token: number }
  | { type: "renewFailed"; token: number; error: LockUnavailableError }
  | { type: "lost"; token: number; error: LockLostError }
  | { type: "released"; token: number; held: number }
  | { type: "releaseFailed"; token: number; error: LockError };

export type LockEvent = LockEventDetail & { keys: readonly (string | Path)[]; label: string };

export type Work<Result, Given = Lease> = (lease: Given) => Result | PromiseLike<Result>;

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

export interface TakeOptions
  extends CallOptions,
    Pick<LockOptions, "mode" | "limit" | "label" | "maxWaiters"> {
  /** How long the reservation lasts. */
  for: Duration;
  /** How long to queue. Default 0. */
  wait?: Duration | undefined;
}

export type StepOptions = AdoptOptions & Pick<LockOptions, "wait">;

export interface Reserved {
  /** The same for every repeat. To fence a write, use the token of a step's lease. */
  token: number;
  /** Milliseconds until the reservation ends. */
  timeLeft: number;
}

/** A lock that outlives an invocation. Every call is safe to repeat. */
export interface Reservation {
  /** Reserves the keys, or rejects with `LockBusyError`. A repeat gets the same token and does not move the end. */
  take(options: TakeOptions): Promise<Reserved>;
  /** Runs one step under the reservation, or rejects with `LockLostError` when there is none. Steps take turns. */
  run<Result>(work: Work<Result, StepLease>): Promise<Result>;
  run<Result>(options: StepOptions | undefined, work: Work<Result, StepLease>): Promise<Result>;
  /** Moves the end to this long from now, never earlier. Rejects with `LockLostError` once it is over. */
  extend(duration: Duration): Promise<Reserved>;
  /** Ends the reservation, and resolves to whether it was there. Rejects with `LockBusyError` while a step runs. */
  release(): Promise<boolean>;
}

export interface ListOptions {
  /** Called after each page, with about how many Redis keys have been looked at. */
  onProgress?: ((progress: { scanned: number }) => void) | undefined;
}

export interface Locks {
  /** Acquires, awaits the work, releases, and returns the work's result. */
  run<Result>(key: Keys, work: Work<Result>): Promise<Result>;
  run<Result>(key: Keys, options: LockOptions | undefined, work: Work<Result>): Promise<Result>;
  /** Resolves to a lease, or rejects with `LockBusyError` when `wait` runs out. */
  acquire(key: Keys, options?: LockOptions): Promise<Lease>;
  /** Resolves to a lease, or to `null` when busy. Never waits. */
  tryAcquire(key: Keys, options?: Omit<LockOptions, "wait">): Promise<Lease | null>;
  /** Takes over a lease from `lease.transfer()`. Works once. */
  adopt(text: string, options?: AdoptOptions): Promise<Lease>;
  /** One caller runs the work. All repeats of its request get its result, as JSON gives it back. */
  once<Result>(key: Key, work: Work<Result, OnceLease>): Promise<Jsonified<Result>>;
  once<Result>(
    key: Keys,
    options: OnceOptions | undefined,
    work: Work<Result, OnceLease>,
  ): Promise<Jsonified<Result>>;
  /** Lets a request of `once` run again. Resolves to whether it had begun, or had a result. */
  forget(id: Keys, options?: ForgetOptions): Promise<boolean>;
  /** Returns a function whose callers queue for a lock. The one whose turn it is runs the work on all their inputs. */
  batch<Input, Result>(
    options: BatchOptions<Input>,
    work: BatchWork<Input, Result>,
  ): BatchCall<Input, Result>;
  /** A batch whose work is synchronous, is written for one input, and has no effect but its writes. */
  transaction<Input, Result>(
    options: BatchOptions<Input>,
    work: TransactionWork<Input, Result>,
  ): BatchCall<Input, Exclude<Result, Error>>;
  /** Names a reservation by its keys and your own id, such as a cart's. Does no I/O. */
  reservation(key: Keys, id: string | number): Reservation;
  /** The holders and waiters of exactly this key in order, and the holders of related paths. */
  inspect(key: Key): Promise<LockState>;
  /** The keys that are held or waited for. */
  list(options?: ListOptions): AsyncIterable<string | Path>;
  /** Ends the leases that now hold exactly this key, or those of them in `tokens`, and returns them. */
  forceRelease(key: Key, options?: { tokens?: readonly number[] | undefined }): Promise<TicketInfo[]>;
}
