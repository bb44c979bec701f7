import { Lock } from "@upstash/lock";
import { createLocks } from "lockstile";
import { decideClaim, saleOfClaim } from "../../functions/shop/claims.js";
import { skuLock } from "../../functions/shop/decision.js";
import { decideOrder, orderLockKeys, orderReadKeys, placeOrder } from "../../functions/shop/orders.js";
import { writeAll } from "../../functions/shop/records.js";
import { saleReadKeys } from "../../functions/shop/sales.js";
import { readPlainly } from "../../scripts/shop/plain-read.js";
import { signLedger } from "./calls.js";
import { isClaim } from "./orders.js";

export const LEASE = 1000;
const WAIT = 5000;
const POLL = 20;

// The storm makes releases and renewals fail, which the default listener would log.
const locksOn = (redis) => createLocks({ redis, ttl: LEASE, wait: WAIT, timeout: LEASE, onEvent() {} });

function underLockstile(locks, work) {
  return (order) =>
    locks.run(orderLockKeys(order), { read: orderReadKeys(order) }, (lease) => work(order, lease));
}

const FLASH_SALE = {
  name: "flash-sale",
  captures: [],
  key: ({ claim }) => skuLock(claim.sku),
  read: ({ claim }) => saleReadKeys(saleOfClaim(claim)),
};

const byTransaction = (locks) =>
  locks.transaction(FLASH_SALE, ({ claim, callId }, tx) => {
    tx.write(signLedger(callId));
    return decideClaim(claim, tx);
  });

const byBatch = (locks) =>
  locks.batch(FLASH_SALE, (calls, lease) => {
    const changes = new Map();
    const tx = { value: (key) => changes.get(key) ?? lease.value(key), set: changes.set.bind(changes) };
    const results = calls.map(({ claim }) => decideClaim(claim, tx));
    return { results, writes: [...calls.map(({ callId }) => signLedger(callId)), ...writeAll([...changes])] };
  });

function withFlashSale(locks, define) {
  const [claim, place] = [define(locks), underLockstile(locks, placeOrder)];
  return (order, callId) => (isClaim(order) ? claim({ claim: order, callId }) : place(order));
}

/** As careful as a write without a fence can be: it makes sure of the lock at the last moment. */
async function writePlainly(redis, { answer, writes }, checkStillHeld) {
  for (const command of writes) {
    await checkStillHeld();
    await redis.exec(command);
  }
  return answer;
}

function underUpstashLock(redis) {
  const retry = { attempts: WAIT / POLL, delay: POLL };
  return async (order) => {
    // One order of keys for all, against deadlock. The busy ones come first, so no lease ages in vain.
    const ids = orderLockKeys(order).map(String).sort().reverse();
    const held = [];
    try {
      for (const id of ids) {
        const lock = new Lock({ id, redis, lease: LEASE, retry });
        if (!(await lock.acquire())) throw new Error("busy");
        held.push(lock);
      }
      const stored = await readPlainly(redis, orderReadKeys(order));
      return await writePlainly(redis, decideOrder(order, stored), async () => {
        const statuses = await Promise.all(held.map((lock) => lock.getStatus()));
        if (statuses.includes("FREE")) throw new Error("lost");
      });
    } finally {
      await Promise.allSettled(held.map((lock) => lock.release()));
    }
  };
}

/** Five ways to guard the same order logic. Each takes a client and returns `sell(order, callId)`. */
export const SHOPS = {
  fenced: (redis) => underLockstile(locksOn(redis), placeOrder),
  batching: (redis) => withFlashSale(locksOn(redis), byBatch),
  transacting: (redis) => withFlashSale(locksOn(redis), byTransaction),
  "plain writes": (redis) =>
    underLockstile(locksOn(redis), (order, lease) =>
      writePlainly(redis, decideOrder(order, lease), () => lease.signal.throwIfAborted()),
    ),
  "@upstash/lock": underUpstashLock,
};

export const hasFlashSale = (shop) => shop === "batching" || shop === "transacting";
