/// <reference lib="esnext.disposable" preserve="true" />
import type { Redis } from "@upstash/redis";
import type { LockCommitError, LockError, LockLostError, LockUnavailableError } from "../base/errors.js";
import type { Path, Readable } from "../base/key-types.js";
import type { Blocker, LockMode } from "../base/lock-state.js";
import type { ReplicaStatus } from "../store/finding.js";
import type { Transport } from "../store/transport.js";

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
  /** Redis string keys and hash fields whose values come back with the grant: see `lease.value`. */
  read?: readonly Readable[] | undefined;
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
  /** The value of a `read` key or field at the grant, or `null` if it did not exist. */
  value(key: Readable): string | null;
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

/** `"failed"` is a throw of the work or an answer of 500 or more, and `"declined"` a 4xx under `once` or in a batch. */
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
