import { EventEmitter, once, setMaxListeners } from "node:events";
import type { Redis } from "@upstash/redis";
import { createLocks, isLockError, type Locks, path } from "lockstile";
import type { Transport } from "../../src/core/store/transport.js";
import { overRest } from "../../src/core/store/upstash.js";

/** Long, so that a timer or a record that was left behind is still there when the soak looks. */
export const TTL = 120_000;
const WORKERS = 8;

export interface Tally {
  acquired: number;
  streams: number;
  paths: number;
  commits: number;
  cancellations: number;
  refusals: number;
  transfers: number;
  renewals: number;
  batched: number;
  shared: number;
  reservations: number;
}

export interface Workload {
  /** Given to nearly every acquisition and never aborted, like a server's shutdown signal. */
  signal: AbortSignal;
  /** Resolves once at least this many leases have been granted, and all have ended. */
  runBatch(acquisitions: number): Promise<Tally>;
}

const emptyTally = (): Tally => ({
  acquired: 0,
  streams: 0,
  paths: 0,
  commits: 0,
  cancellations: 0,
  refusals: 0,
  transfers: 0,
  renewals: 0,
  batched: 0,
  shared: 0,
  reservations: 0,
});

/** One client and one main `locks` throughout, and a new key for each job, so that a cache would grow. */
export function createWorkload(redis: Redis): Workload {
  let tally = emptyTally();
  let jobs = 0;
  const { signal } = new AbortController();
  setMaxListeners(0, signal);

  /** `events` has the lock's events by type, and "stream" once one has opened. */
  function observedLocks(): { locks: Locks; events: EventEmitter } {
    const events = new EventEmitter().on("stream", () => tally.streams++);
    events.on("acquired", () => tally.acquired++).on("renewed", () => tally.renewals++);
    const rest = overRest(redis);
    const subscribe: Transport["subscribe"] = (channel, listener) => {
      const onOpen = (): void => {
        listener.onOpen();
        events.emit("stream");
      };
      return rest.subscribe?.(channel, { ...listener, onOpen }) ?? (() => {});
    };
    const locks = createLocks({
      redis: { ...rest, subscribe },
      ttl: TTL,
      wait: TTL,
      timeout: TTL / 2,
      onEvent: ({ type }) => events.emit(type),
    });
    return { locks, events };
  }
  const { locks, events } = observedLocks();

  const plain = (key: string): Promise<void> => locks.run(key, { signal }, () => {});

  async function commit(key: string): Promise<void> {
    await locks.run(key, { signal, read: ["total"] }, (lease) =>
      lease.commit([["INCR", "total"]], { release: true }),
    );
    tally.commits++;
  }

  async function paths(key: string): Promise<void> {
    await locks.run([path(key, "tea"), path(key, "coffee")], { signal, mode: "shared" }, () => {});
    tally.paths++;
  }

  async function transfer(key: string): Promise<void> {
    const lease = await locks.acquire(key, { signal });
    await (await locks.adopt(await lease.transfer(), { signal })).release();
    tally.transfers++;
  }

  /** The holder stays until a stream has opened, which a quicker one would not give a waiter time for. */
  async function contend(key: string): Promise<void> {
    const holder = await locks.acquire(key, { signal });
    const listener = observedLocks();
    const waiters = Promise.all([plain(key), plain(key), listener.locks.run(key, { signal }, () => {})]);
    await Promise.race([once(listener.events, "stream"), waiters]);
    await holder.release();
    await waiters;
  }

  /** Cancels a waiter with its first request in flight, or later, when its stream is open. */
  async function cancel(key: string, listening: boolean): Promise<void> {
    const holder = await locks.acquire(key, { signal });
    const cancellation = new AbortController();
    const waiter = observedLocks();
    const waiting = waiter.locks.acquire(key, { signal: cancellation.signal });
    if (listening) await Promise.race([once(waiter.events, "stream"), waiting]);
    cancellation.abort();
    await waiting.catch((error: unknown) => {
      if (error !== cancellation.signal.reason) throw error;
      tally.cancellations++;
    });
    await holder.release();
  }

  async function refuse(key: string): Promise<void> {
    await locks.run(key, { signal }, async () => {
      await locks.acquire(key, { signal, wait: 10 }).catch((error: unknown) => {
        if (!isLockError(error, "LOCK_BUSY")) throw error;
        tally.refusals++;
      });
    });
  }

  async function renew(key: string): Promise<void> {
    const lease = await locks.acquire(key, { signal, ttl: "6s" });
    // A machine that stalls for seconds loses the lease, which must leave nothing behind either.
    await once(events, "renewed", { signal: lease.signal }).catch(() => {});
    await lease.release();
  }

  const inBatch = locks.batch({ name: "soak", captures: [], key: (key: string) => key }, (results) => ({
    results,
    writes: [["INCR", "total"]],
  }));

  const inTransaction = locks.transaction(
    { name: "soak one", captures: [], key: (key: string) => key },
    (key, tx) => {
      tx.write(["INCR", "total"]);
      return key;
    },
  );

  /** The first holds, and the second takes the third along. */
  async function together(call: typeof inBatch, key: string): Promise<void> {
    await Promise.all([1, 2, 3].map(() => call(key, { signal })));
    tally.batched += 3;
  }

  async function share(key: string): Promise<void> {
    await Promise.all([1, 2].map(() => locks.once(key, { signal, keep: `${TTL}ms` }, () => key)));
    tally.shared++;
  }

  async function reserve(key: string): Promise<void> {
    const reservation = locks.reservation(key, "soak");
    await reservation.take({ for: TTL, signal });
    await reservation.run({ signal }, () => {});
    await reservation.release();
    tally.reservations++;
  }

  const mix: ((key: string) => Promise<void>)[] = [
    ...Array(10).fill(plain),
    ...Array(5).fill(commit),
    ...Array(4).fill(paths),
    transfer,
    (key) => together(inBatch, key),
    (key) => together(inTransaction, key),
    share,
    reserve,
    contend,
    refuse,
    (key) => cancel(key, false),
    (key) => cancel(key, true),
  ];

  return {
    signal,
    async runBatch(acquisitions) {
      tally = emptyTally();
      const work = async (): Promise<void> => {
        while (tally.acquired < acquisitions) await mix[++jobs % mix.length]?.(`job-${jobs}`);
      };
      await Promise.all([renew(`long-job-${jobs}`), ...Array.from({ length: WORKERS }, work)]);
      return tally;
    },
  };
}
