import type { Duration } from "../base/options.js";
import type { AdoptOptions, CallOptions, LockOptions, ReleasableLease, Work } from "../lock/types.js";

export type StepLease = ReleasableLease;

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
