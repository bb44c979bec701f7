import { createLocks, path } from "lockstile";
import { expect, test } from "vitest";
import { decodeTransfer, encodeTransfer } from "../../../src/core/lock/lease/transfer.js";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { loseReply, serverError } from "../support.js";

const store = useStore();
const transfer = (key = "a", options = {}) => store.locks.run(key, options, (lease) => lease.transfer());
const holder = async (key = "a") => (await store.locks.inspect(key)).holders[0];

test("one function acquires and another commits and releases, under the same token", async () => {
  const first = await store.locks.acquire(["a", path("w", "é, 1")], { label: "sender" });
  await first.commit([["SET", "x", 1]]);
  const text = await first.transfer();
  expect(text).toMatch(/^[!-~]+$/);
  await first.release();
  expect((await failure(first.commit([["SET", "x", 9]]))).code).toBe("LOCK_LOST");
  expect((await failure(first.transfer())).code).toBe("LOCK_LOST");

  const second = await store.locks.adopt(` ${text}\r\n`, { read: ["x"] });
  expect(second).toMatchObject({ token: first.token, values: ["1"] });
  expect(await holder()).toMatchObject({ token: first.token, label: "sender" });
  expect(await store.locks.tryAcquire("w")).toBe(null);
  await second.commit([["INCR", "x"]], { release: true });
  expect(await store.redis.get("x")).toBe("2");
  await using free = await store.locks.tryAcquire(["a", "w"]);
  expect(free).not.toBe(null);
});

test("a message delivered twice is adopted once", async () => {
  const text = await transfer();
  const results = await Promise.allSettled([store.locks.adopt(text), store.locks.adopt(text)]);
  expect(results.map(({ reason }) => reason?.code).sort()).toEqual(["LOCK_LOST", undefined]);
  await results.find(({ value }) => value).value.commit([], { release: true });
});

test("lost replies to transfer and adopt change nothing", async () => {
  const proxy = await startProxy(store);
  proxy.once("renew", loseReply);
  const text = await proxy.locks.run("a", (lease) => lease.transfer());
  proxy.once("adopt", loseReply);
  await using lease = await proxy.locks.adopt(text, { label: "receiver" });
  expect(await holder()).toMatchObject({ token: lease.token, label: "receiver" });
});

test("a transfer that nobody adopts expires", async () => {
  const text = await transfer("a", { ttl: "1s" });
  await store.locks.run("a", { wait: "20s" }, () => {});
  expect((await failure(store.locks.adopt(text))).code).toBe("LOCK_LOST");
});

test("a transfer lasts a full ttl whatever the deadline, and the adopter's deadline trims it again", async () => {
  const text = await transfer("a", { ttl: "1h", deadline: Date.now() + 20_000 });
  expect((await holder()).timeLeft).toBeGreaterThan(3_000_000);
  await using _lease = await store.locks.adopt(text, { deadline: Date.now() + 20_000 });
  expect((await holder()).timeLeft).toBeLessThan(60_000);
});

test("work that throws after its transfer does not take the lock back", async () => {
  await failure(
    store.locks.run("a", { minHold: "1m" }, async (lease) => Promise.reject(await lease.transfer())),
  );
  expect(await holder()).toBeDefined();
});

test("a transfer that fails leaves the lease with its holder", async () => {
  const proxy = await startProxy(store);
  proxy.always("renew", serverError);
  const lease = await proxy.locks.acquire("a");
  expect((await failure(lease.transfer())).code).toBe("LOCK_UNAVAILABLE");
  await lease.release();
  expect(await holder()).toBeUndefined();
});

test("a lease that was released by force cannot be transferred", async () => {
  const lease = await store.locks.acquire("a");
  await store.locks.forceRelease("a");
  expect((await failure(lease.transfer())).code).toBe("LOCK_LOST");
});

test("a shared lease stays shared, whatever its string says", async () => {
  const text = await transfer("a", { mode: "shared" });
  const forged = encodeTransfer({ ...decodeTransfer(text, "lockstile"), capacity: 1 });
  expect((await failure(store.locks.adopt(forged))).code).toBe("LOCK_LOST");
  await using lease = await store.locks.adopt(text);
  await expect(lease.commit([])).rejects.toThrow(TypeError);
});

test("a malformed string, or one from another prefix, gets a clear error and costs nothing", async () => {
  const text = await transfer();
  for (const bad of [undefined, 7, "", "lockstile1.", text.slice(0, -1), text.slice(1)]) {
    await expect(store.locks.adopt(bad)).rejects.toThrow(/lease\.transfer\(\)/);
  }
  await expect(createLocks({ redis: store.redis, prefix: "other" }).adopt(text)).rejects.toThrow(/prefix/);
  await (await store.locks.adopt(text)).release();
});

test("an adoption that has been sent is seen through, whatever its signal does", async () => {
  const proxy = await startProxy(store);
  const cancel = new AbortController();
  proxy.once("adopt", async (request) => {
    await request.apply();
    cancel.abort();
    serverError(request);
  });
  await using lease = await proxy.locks.adopt(await transfer(), { signal: cancel.signal });
  expect(await holder()).toMatchObject({ token: lease.token });
});
