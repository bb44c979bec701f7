/// <reference lib="esnext.disposable" preserve="true" />

import type { OnEvent } from "../base/events.js";
import type { Readable } from "../base/key-types.js";
import type { LockMode } from "../base/lock-state.js";
import type { Duration } from "../base/options.js";
import type { Command } from "../commit/plan.js";
import type { Transport, UpstashClient } from "../store/transport.js";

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
  onEvent?: OnEvent;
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

export interface ReleasableLease extends BaseLease {
  /** Runs write commands in one step, all or none, at most once, and only while the lease is held. */
  commit(commands: readonly Command[], options?: { release?: boolean | undefined }): Promise<void>;
  /** Frees the lock. Safe to repeat; never rejects. */
  release(): Promise<void>;
}

export interface Lease extends ReleasableLease, AsyncDisposable {
  /** Gives up the lease for a string that another function can `adopt` within one `ttl`. */
  transfer(): Promise<string>;
}

export type Work<Result, Given = Lease> = (lease: Given) => Result | PromiseLike<Result>;
