import { Lock } from "@upstash/lock";
import { createLocks } from "lockstile";
import { createFlashSale } from "../../functions/shop/claims.js";
import { decideOrder, orderLockKeys, orderReadKeys, placeOrder } from "../../functions/shop/orders.js";
import { readPlainly } from "../../scripts/shop/plain-read.js";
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

function inBatches(locks) {
  const [claim, place] = [createFlashSale(locks), underLockstile(locks, placeOrder)];
  return (order) => (isClaim(order) ? claim(order) : place(order));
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

/** Four ways to guard the same order logic. Each takes a client and returns `sell(order)`. */
export const SHOPS = {
  fenced: (redis) => underLockstile(locksOn(redis), placeOrder),
  batching: (redis) => inBatches(locksOn(redis)),
  "plain writes": (redis) =>
    underLockstile(locksOn(redis), (order, lease) =>
      writePlainly(redis, decideOrder(order, lease), () => lease.signal.throwIfAborted()),
    ),
  "@upstash/lock": underUpstashLock,
};
