import { Redis } from "@upstash/redis";
import { createLocks, LockBusyError, LockError } from "lockstile";
import { describe, expect, test, vi } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { lockKeys, notes, sleep } from "../support.js";

const store = useStore();

test("createLocks makes no request and no random value", async () => {
  const proxy = await startProxy(store);
  const random = vi.spyOn(crypto, "getRandomValues");
  createLocks({ redis: proxy.redis });
  expect(random).not.toHaveBeenCalled();
  random.mockRestore();
  // A request needs time to arrive, so this one goes after any that was made.
  await proxy.redis.exec(["PING"]);
  expect(proxy.requests).toEqual(["ping"]);
});

test("run returns the work's result and leaves only the token counter and notes that expire", async () => {
  expect(await store.locks.run("a", () => null)).toBe(null);
  expect(await store.locks.run("a", { ttl: "5s" }, async () => 7)).toBe(7);
  const left = await notes(store);
  expect((await store.redis.keys("*")).sort()).toEqual([...left.sort(), "lockstile:lock-counter"]);
  for (const note of left) expect(await store.redis.pttl(note)).toBeGreaterThan(0);
});

test("the work's own error wins, and the lock is freed", async () => {
  const error = new Error("mine");
  expect(await failure(store.locks.run("a", () => Promise.reject(error)))).toBe(error);
  expect(await lockKeys(store)).toEqual([]);
});

test("await using releases at the end of the block", async () => {
  {
    await using lease = await store.locks.acquire("a");
    expect((await store.locks.inspect("a")).holders).toMatchObject([{ token: lease.token }]);
  }
  expect(await lockKeys(store)).toEqual([]);
});

test("a second release sends nothing and spares the next holder", async () => {
  const { locks, requests } = await startProxy(store);
  const first = await locks.acquire("a");
  await first.release();
  await using _second = await store.locks.acquire("a");
  await first.release();
  expect(requests).toEqual(["acquire", "release"]);
  expect(first.signal.aborted).toBe(false);
  expect(await store.locks.tryAcquire("a")).toBe(null);
});

test("busy is a typed error, not a null result", async () => {
  await using _holder = await store.locks.acquire("a");
  const error = await failure(store.locks.run("a", { wait: 50 }, () => null));
  expect(error).toBeInstanceOf(LockBusyError);
  expect(error).toBeInstanceOf(LockError);
  expect(error).toMatchObject({ name: "LockBusyError", code: "LOCK_BUSY", statusCode: 409, expose: true });
  expect((await store.locks.inspect("a")).waiters).toEqual([]);
});

test("a refused caller leaves the holder's lock, and everything else, as it was", async () => {
  await using holder = await store.locks.acquire("a");
  const state = async () => store.redis.mget("lockstile:lock-counter", ...(await lockKeys(store)));
  const before = await state();
  const { locks, requests } = await startProxy(store);
  expect(await locks.tryAcquire(["b", "a"])).toBe(null);
  expect(requests).toEqual(["acquire"]);
  expect(await state()).toEqual(before);
  await holder.commit([["SET", "x", 1]]);
});

test("no update is lost among 32 contenders with plain reads and writes", async () => {
  const increment = async () => {
    const count = Number(await store.redis.get("count"));
    await store.redis.set("count", count + 1);
  };
  await Promise.all(Array.from({ length: 32 }, () => store.locks.run("count", { wait: "1m" }, increment)));
  expect(await store.redis.get("count")).toBe("32");
});

test("a locked read-modify-write takes two requests", async () => {
  await store.redis.set("stock", 10);
  const { locks, requests } = await startProxy(store);
  await locks.run("tea", { read: ["stock"] }, (lease) =>
    lease.commit([["SET", "stock", Number(lease.values[0]) - 1]], { release: true }),
  );
  expect(requests).toEqual(["acquire", "commit"]);
  expect(await store.redis.get("stock")).toBe("9");
  expect(await store.locks.inspect("tea")).toEqual({ holders: [], waiters: [], blockedBy: [] });
});

test.each([
  {},
  { responseEncoding: "base64" },
  { automaticDeserialization: false, enableAutoPipelining: false },
])("read gives values byte for byte to a client with %j", async (settings) => {
  const values = ["123", "OK", "", "-", "null", '{"a": 1}', "\ufeffé\n", "1e3"];
  await store.redis.mset(Object.fromEntries(values.map((value, index) => [`v${index}`, value])));
  const locks = createLocks({ redis: new Redis({ url: store.url, token: store.token, ...settings }) });
  const read = [...values.map((_, index) => `v${index}`), "missing"];
  expect(await locks.run("a", { read }, (lease) => lease.values)).toEqual([...values, null]);
});

test("30 two-item carts in opposite orders all succeed, one naming an item twice", async () => {
  let inside = 0;
  const carts = Array.from({ length: 29 }, (_, index) => (index % 2 ? ["tea", "cup"] : ["cup", "tea"]));
  const together = await Promise.all(
    [...carts, ["tea", "cup", "tea"]].map((cart) =>
      store.locks.run(cart, { wait: "1m" }, async () => {
        inside++;
        await sleep(1);
        return inside--;
      }),
    ),
  );
  expect(together).toEqual(Array(30).fill(1));
});

test("a number is the same key as its digits, and prefixes keep locks apart", async () => {
  await using _holder = await store.locks.acquire(42);
  expect(await store.locks.tryAcquire("42")).toBe(null);
  await using other = await createLocks({ redis: store.redis, prefix: "other" }).tryAcquire(42);
  expect(other).not.toBe(null);
});

test("keys are never patterns", async () => {
  await using _holder = await store.locks.acquire(["sku:1", "a[1", "*", "shop"]);
  await using others = await store.locks.tryAcquire(["sku:10", "sku:", "a", "a[", "shop/1", "shop:1", "%"]);
  expect(others).not.toBe(null);
});

describe("tokens", () => {
  const next = () => store.locks.run("a", ({ token }) => token);

  test("are safe integers that rise from grant to grant", async () => {
    const tokens = [await next(), await next(), await next()];
    expect(tokens.every(Number.isSafeInteger)).toBe(true);
    expect(tokens[0] < tokens[1] && tokens[1] < tokens[2]).toBe(true);
  });

  test("rise when the counter is lost", async () => {
    const before = await next();
    await store.redis.flushall();
    await sleep(5);
    expect(await next()).toBeGreaterThan(before);
  });

  test("rise by exactly one when the clock is behind the counter", async () => {
    await store.redis.set("lockstile:lock-counter", "9000000000000000");
    expect([await next(), await next()]).toEqual([9000000000000001, 9000000000000002]);
  });
});
