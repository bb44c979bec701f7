import { LockBusyError } from "lockstile";
import { expect, test } from "vitest";
import { stoppedClock } from "../support/stopped-clock.js";
import { useStore } from "../support/store.js";
import { connect } from "./support.js";

const store = useStore();

/** Queues a real waiter until the key has `count` of them, then cancels it. Resolves to what it sent. */
async function joinAndLeave(count) {
  const { locks, sent } = connect(store);
  const cancellation = new AbortController();
  const waiting = locks.acquire("key", { wait: "1h", signal: cancellation.signal });
  await Promise.race([store.queued("key", count), waiting]);
  cancellation.abort();
  await expect(waiting).rejects.toBe(cancellation.signal.reason);
  return sent;
}

/** Returns a function that queues more waiters, by replaying a real waiter's request under other owner ids. */
async function captureWaiter() {
  await store.redis.scriptFlush();
  const [, script, keyCount, ...words] = (await joinAndLeave(1)).find(([name]) => name === "EVAL");
  const sha = await store.redis.scriptLoad(stoppedClock()(script));
  const owner = words[words.indexOf("owner") + 1];
  let copies = 0;
  return async (count) => {
    for (let left = count; left > 0; left--) {
      const other = String(copies++).padStart(owner.length, "0");
      await store.redis.exec([
        "EVALSHA",
        sha,
        keyCount,
        ...words.map((word) => `${word}`.replace(owner, other)),
      ]);
    }
  };
}

test("the 2,000th waiter queues, and the next is refused as busy at once", { timeout: 300_000 }, async () => {
  const { locks, sent } = connect(store);
  const holder = await locks.acquire("key");
  const addWaiters = await captureWaiter();

  await addWaiters(1999);
  await joinAndLeave(2000);
  await store.queued("key", 1999);
  await addWaiters(1);

  sent.length = 0;
  await expect(locks.acquire("key", { wait: "1h" })).rejects.toThrow(LockBusyError);
  expect(sent).toHaveLength(1);
  const { holders, waiters } = await locks.inspect("key");
  expect([holders.length, waiters.length]).toEqual([1, 2000]);
  await holder.release();
});
