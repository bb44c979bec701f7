import type { Jsonified } from "./base/json.js";
import type { Key, Keys, Path } from "./base/key-types.js";
import type { LockState, TicketInfo } from "./base/lock-state.js";
import type { BatchCall, BatchOptions, BatchWork } from "./batch/types.js";
import type { ListOptions } from "./inspect/index.js";
import type { AdoptOptions, Lease, LockOptions, Work } from "./lock/types.js";
import type { ForgetOptions, OnceLease, OnceOptions } from "./once/types.js";
import type { Reservation } from "./reservation/types.js";
import type { TransactionOptions, TransactionWork } from "./transaction/types.js";

export type { CallName, CallOutcome, LockEvent } from "./base/events.js";
export type { Duration } from "./base/options.js";
export type * from "./batch/types.js";
export type { Command } from "./commit/plan.js";
export type { ListOptions } from "./inspect/index.js";
export type * from "./lock/types.js";
export type * from "./once/types.js";
export type * from "./reservation/types.js";
export type { UpstashClient } from "./store/transport.js";
export type * from "./transaction/types.js";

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
    options: TransactionOptions<Input>,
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
