import { setTimeout as sleep } from "node:timers/promises";
import middy from "@middy/core";
import { Lock } from "@upstash/lock";
import { isLockError, type Lease } from "lockstile";
import { lock } from "lockstile/middy";
import { Mutex } from "redis-semaphore";
import { type Count, connectLocks, countedRestClient, countedTcpClient } from "./clients.js";
import type { Endpoint, Rig } from "./rig.js";

/** One function instance. Both calls resolve to whether it was served. */
export interface Contender {
  hold(work: () => Promise<void>): Promise<boolean>;
  /** Deducts one from the stock. Each turn also waits `outside` ms. */
  order(outside?: number): Promise<boolean>;
  close?(): void;
}

export interface Entrant {
  /** As it stands in a table. */
  name: string;
  /** All contenders share one client, as the requests of one server do. */
  oneClient?: boolean;
  connect(endpoint: Endpoint, count: Count): Contender;
}

export const STOCK = "stock";
const KEY = "hot";
const TTL = 30_000;
const PATIENCE = 120_000;

const lambdaContext = (): object => ({
  functionName: "shop-prod-deduct-stock",
  awsRequestId: crypto.randomUUID(),
  getRemainingTimeInMillis: () => PATIENCE,
});

function unlessBusy(served: Promise<unknown>): Promise<boolean> {
  return served.then(
    () => true,
    (error: unknown) => (isLockError(error, "LOCK_BUSY") ? false : Promise.reject(error)),
  );
}

interface Variant {
  call: "run" | "lock()" | "batch" | "transaction";
  push?: boolean;
  oneClient?: boolean;
  /** Keeps the default wait. */
  onDefaults?: boolean;
}

export function lockstile({ call, push = true, oneClient = false, onDefaults = false }: Variant): Entrant {
  return {
    name: [`Lockstile \`${call}\``, oneClient && "one client", !push && "no push"].filter(Boolean).join(", "),
    oneClient,
    connect(endpoint, count) {
      const locks = connectLocks(endpoint, { count, push, wait: onDefaults ? undefined : PATIENCE });
      const inBatch = locks.batch(
        { name: "sell", captures: [], key: KEY, read: [STOCK] },
        async (outsides: readonly number[], lease) => {
          if (outsides[0]) await sleep(outsides[0]);
          const writes = [["SET", STOCK, Number(lease.value(STOCK)) - outsides.length] as const];
          return { results: outsides.map(() => true), writes };
        },
      );
      // Its work cannot await, so it has no outside work.
      const inTransaction = locks.transaction(
        { name: "sell one", captures: [], key: KEY, read: [STOCK] },
        (_: number, tx) => {
          tx.set(STOCK, Number(tx.value(STOCK)) - 1);
          return true;
        },
      );
      const deduct = async (outside: number, lease: Lease): Promise<void> => {
        if (outside) await sleep(outside);
        await lease.commit([["SET", STOCK, Number(lease.value(STOCK)) - 1]], { release: true });
      };
      const inTurn = (outside: number) =>
        locks.run(KEY, { read: [STOCK] }, (lease) => deduct(outside, lease));
      const handler = middy<{ outside: number }>()
        .use(lock({ locks, key: KEY, read: [STOCK] }))
        .handler(({ outside }, { lease }) => deduct(outside, lease));
      const inMiddy = (outside: number) => handler({ outside }, lambdaContext() as never);
      const order = { run: inTurn, "lock()": inMiddy, batch: inBatch, transaction: inTransaction }[call];
      return {
        hold: (work) => unlessBusy(locks.run(KEY, work)),
        order: (outside = 0) => unlessBusy(order(outside)),
      };
    },
  };
}

interface Stock {
  get(key: string): Promise<unknown>;
  set(key: string, value: number): Promise<unknown>;
}

/** A lock that only locks, so an order reads and writes in requests of its own, and awaits each. */
function plain(redis: Stock, acquire: () => Promise<{ release(): Promise<unknown> } | false>): Contender {
  async function hold(work: () => Promise<unknown>): Promise<boolean> {
    const lock = await acquire();
    if (!lock) return false;
    await work();
    await lock.release();
    return true;
  }
  const order = (outside = 0): Promise<boolean> =>
    hold(async () => {
      const stock = Number(await redis.get(STOCK));
      if (outside) await sleep(outside);
      await redis.set(STOCK, stock - 1);
    });
  return { hold, order };
}

function upstashLock(delay?: number): Entrant {
  return {
    name: `\`@upstash/lock\`, ${delay ? `${delay} ms` : "defaults"}`,
    connect(endpoint, count) {
      const redis = countedRestClient(endpoint, count);
      const tuning = delay ? { lease: TTL, retry: { attempts: PATIENCE / delay, delay } } : {};
      return plain(redis, async () => {
        // @ts-expect-error The package's types name the SDK's CommonJS class, which is not the one imported here.
        const lock = new Lock({ id: KEY, redis, ...tuning });
        return (await lock.acquire()) && lock;
      });
    },
  };
}

export const REDIS_SEMAPHORE: Entrant = {
  name: "`redis-semaphore`",
  connect(endpoint, count) {
    const redis = countedTcpClient(endpoint, count);
    const contender = plain(redis, async () => {
      const mutex = new Mutex(redis, KEY, { lockTimeout: TTL, acquireTimeout: PATIENCE });
      return (await mutex.tryAcquire()) && mutex;
    });
    return { ...contender, close: () => redis.disconnect() };
  },
};

// @ts-expect-error The package does not export its types to NodeNext.
const { default: Redlock } = await import("redlock");

export const REDLOCK: Entrant = {
  name: "`redlock`",
  connect(endpoint, count) {
    const redis = countedTcpClient(endpoint, count);
    // As often as redis-semaphore asks. Its own default of 200 ms would flatter the others.
    const locks = new Redlock([redis], { retryCount: PATIENCE / 10, retryDelay: 10, retryJitter: 5 });
    return { ...plain(redis, () => locks.acquire([KEY], TTL)), close: () => redis.disconnect() };
  },
};

/** The whole decision in one script. It runs no code of the caller's, and runs twice if it is resent. */
export const ONE_SCRIPT: Entrant = {
  name: "One Lua script, no lock",
  connect(endpoint, count) {
    const sell = countedRestClient(endpoint, count).createScript(
      'return redis.call("SET", KEYS[1], (redis.call("GET", KEYS[1]) or 0) - 1)',
    );
    return {
      hold: () => Promise.reject(new Error("A script cannot hold a lock")),
      order: () => sell.exec([STOCK], []).then(() => true),
    };
  },
};

export const LOCKSTILE = lockstile({ call: "run" });
export const IN_MIDDY = lockstile({ call: "lock()" });
export const NO_PUSH = lockstile({ call: "run", push: false });
export const UPSTASH_DEFAULTS = upstashLock();
export const UPSTASH_5MS = upstashLock(5);
/** The peers that serve every caller. */
export const PEERS = [UPSTASH_5MS, upstashLock(20), upstashLock(100), REDIS_SEMAPHORE, REDLOCK];

/** For each call that was served. */
export interface Cost {
  requests: number;
  billed: number;
}

/** Measures with warm contenders: scripts loaded, connections open. */
export async function withContenders<Result extends { served: number }>(
  rig: Rig,
  { entrant, roundTrip, count }: { entrant: Entrant; roundTrip: number; count: number },
  measure: (contenders: Contender[]) => Promise<Result>,
): Promise<Result & Cost> {
  const endpoint = await rig.endpoint(roundTrip);
  let requests = 0;
  const clients = Array.from({ length: entrant.oneClient ? 1 : count }, () =>
    entrant.connect(endpoint, () => requests++),
  );
  const contenders = Array.from(
    { length: count },
    (_, index) => clients[index % clients.length] as Contender,
  );
  try {
    await clients[0]?.order();
    if (entrant !== ONE_SCRIPT) await clients[0]?.hold(async () => {});
    // All REST clients of a process share one pool of connections. The TCP clients have connected by now.
    await Promise.all(contenders.map(() => countedRestClient(endpoint, () => {}).ping()));
    await rig.reset();
    requests = 0;
    const result = await measure(contenders);
    return { ...result, requests: requests / result.served, billed: (await rig.billed()) / result.served };
  } finally {
    for (const client of clients) client.close?.();
  }
}
