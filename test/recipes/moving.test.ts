import { Lock } from "@upstash/lock";
import { Redis as UpstashRedis } from "@upstash/redis";
import { Redis } from "ioredis";
import Redlock from "redlock";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startEngine } from "../../src/local/engine.js";
import { failure } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { example } from "./support.js";

const store = useStore();

/** `takeOld` is the code from before the move: it resolves to its release, or to nothing when busy. */
async function fromUpstashLock() {
  const redis = new UpstashRedis({ url: store.url, token: store.token });
  const { withBothLocks } = await example("from-upstash-lock", { locks: store.locks, redis });
  async function takeOld() {
    const lock = new Lock({ id: "a", redis, lease: 60_000, retry: { attempts: 1, delay: 0 } });
    return (await lock.acquire()) ? () => lock.release() : undefined;
  }
  return { takeOld, withBoth: (work) => withBothLocks("a", work) };
}

async function fromRedlock() {
  const engine = await startEngine();
  const client = new Redis(engine.url, { protocol: 2 });
  onTestFinished(() => {
    client.disconnect();
    return engine.close();
  });
  const redlock = new Redlock([client], { retryCount: 0 });
  const { withBothLocks } = await example("from-redlock", { locks: store.locks, redlock });
  async function takeOld() {
    const lock = await redlock.acquire(["a"], 60_000).catch(() => undefined);
    return lock && (() => lock.release());
  }
  return { takeOld, withBoth: (work) => withBothLocks(["a"], work) };
}

describe.each([
  ["@upstash/lock", fromUpstashLock],
  ["redlock", fromRedlock],
])("moving from %s", (_, start) => {
  test("the old lock alone does not exclude Lockstile", async () => {
    expect(await (await start()).takeOld()).toBeDefined();
    await using lease = await store.locks.tryAcquire("a");
    expect(lease).not.toBeNull();
  });

  test("holding both excludes the code before and the code after, until the work ends", async () => {
    const { takeOld, withBoth } = await start();
    const rivals = async () => [await takeOld(), await store.locks.tryAcquire("a")];
    expect(await withBoth(rivals)).toEqual([undefined, null]);

    await failure(withBoth(() => Promise.reject(new Error("failed"))));
    const [old, lease] = await rivals();
    expect([old, lease]).toEqual([
      expect.any(Function),
      expect.objectContaining({ token: expect.any(Number) }),
    ]);
    await lease.release();
  });

  test("the work does not start while the code before holds its lock", async () => {
    const { takeOld, withBoth } = await start();
    const work = vi.fn();
    await takeOld();
    await failure(withBoth(work));
    expect(work).not.toHaveBeenCalled();
  });

  test("the work waits for the code after", async () => {
    const { withBoth } = await start();
    const lease = await store.locks.acquire("a");
    const call = withBoth(({ token }) => token);
    await store.queued("a", 1);
    await lease.release();
    expect(await call).toBeGreaterThan(lease.token);
  });
});
