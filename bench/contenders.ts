import { setTimeout as sleep } from "node:timers/promises";
import middy from "@middy/core";
import { Lock } from "@upstash/lock";
import type { Redis } from "ioredis";
import { field, isLockError, type Lease } from "lockstile";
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
  /** Each order has an id, and leaves what a repeat would be answered with. */
  hasReceipts?: boolean;
  /** Where the stock is not the string `STOCK`. */
  readStock?(admin: Redis): Promise<string | null>;
  connect(endpoint: Endpoint, count: Count): Contender;
}

export const STOCK = "stock";
const KEY = "hot";
const TTL = 30_000;
const PATIENCE = 120_000;
const ITEM = "item";
const SECONDS_OF_A_RECEIPT = 24 * 60 * 60;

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
  /** These two are for `transaction`. */
  once?: boolean;
  inHash?: boolean;
}

export function lockstile(variant: Variant): Entrant {
  const { call, push = true, oneClient = false, onDefaults = false, once = false, inHash = false } = variant;
  const traits = [
    once && "with `once`",
    inHash && "a hash field",
    oneClient && "one client",
    !push && "no push",
  ];
  const stock = inHash ? field(ITEM, STOCK) : STOCK;
  return {
    name: [`Lockstile \`${call}\``, ...traits].filter(Boolean).join(", "),
    oneClient,
    hasReceipts: once,
    readStock: inHash ? (admin) => admin.hget(ITEM, STOCK) : undefined,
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
      const sellOne = locks.transaction(
        {
          name: "sell one",
          captures: [],
          key: KEY,
          read: [stock],
          once: once ? { id: (id: string) => id, caller: "buyer" } : undefined,
        },
        (_: string, tx) => {
          tx.set(stock, Number(tx.value(stock)) - 1);
          return true;
        },
      );
      const inTransaction = () => sellOne(crypto.randomUUID());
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

interface PlainContender extends Contender {
  orderWithReceipt(): Promise<boolean>;
}

interface Peer extends Entrant {
  connect(endpoint: Endpoint, count: Count): PlainContender;
}

interface Stock {
  get(key: string): Promise<unknown>;
  mget(...keys: string[]): Promise<unknown[]>;
  set(key: string, value: number): Promise<unknown>;
  setex(key: string, seconds: number, value: string): Promise<unknown>;
}

/** A lock that only locks, so an order reads and writes in requests of its own, and awaits each. */
function plain(
  redis: Stock,
  acquire: () => Promise<{ release(): Promise<unknown> } | false>,
): PlainContender {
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
  // Still one round trip to read and one to write, although the two writes are then not atomic.
  const orderWithReceipt = (): Promise<boolean> =>
    hold(async () => {
      const receipt = `receipt:${crypto.randomUUID()}`;
      const [stock, answer] = await redis.mget(STOCK, receipt);
      if (answer) return;
      await Promise.all([
        redis.set(STOCK, Number(stock) - 1),
        redis.setex(receipt, SECONDS_OF_A_RECEIPT, "true"),
      ]);
    });
  return { hold, order, orderWithReceipt };
}

/** The job that `once` does, by hand. */
export const withReceipts = (peer: Peer): Entrant => ({
  name: `${peer.name}, with a receipt`,
  hasReceipts: true,
  connect(endpoint, count) {
    const contender = peer.connect(endpoint, count);
    return { ...contender, order: contender.orderWithReceipt };
  },
});

function upstashLock(delay?: number): Peer {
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

export const REDIS_SEMAPHORE: Peer = {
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

export const REDLOCK: Peer = {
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
export const FASTEST_PEERS = [UPSTASH_5MS, REDIS_SEMAPHORE, REDLOCK];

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
