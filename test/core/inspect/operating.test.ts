import { once } from "node:events";
import { path } from "lockstile";
import { expect, test } from "vitest";
import { listed } from "../../support/locks.js";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { labels } from "../support.js";

const store = useStore();

test("inspect shows holders and waiters, and no owner id", async () => {
  const holder = await store.locks.acquire("a", { label: "reader\n1", mode: "shared" });
  const waiter = store.locks.run("a", { label: "writer", wait: "1m" }, () => {});
  await store.queued("a", 1);
  const [timeLeft, token, age] = Array(3).fill(expect.any(Number));
  expect(await store.locks.inspect("a")).toEqual({
    holders: [
      {
        label: "reader\n1",
        token: holder.token,
        mode: "shared",
        limit: Infinity,
        state: "running",
        age,
        timeLeft,
      },
    ],
    waiters: [{ label: "writer", token, mode: "exclusive", limit: 1, state: "waiting", age, timeLeft }],
    blockedBy: [],
  });
  await holder.release();
  await waiter;
});

test("list pages through every held key, once each", async () => {
  const batches = [0, 1, 2].map((batch) => Array.from({ length: 250 }, (_, index) => `k${batch}-${index}`));
  const leases = await Promise.all([...batches, path("w", "tea")].map((keys) => store.locks.acquire(keys)));
  await store.redis.set("lockstile:lock:not-ours", 1);
  const { locks, requests } = await startProxy(store);
  expect((await listed(locks)).map(String).sort()).toEqual([...batches.flat(), 'path("w","tea")'].sort());
  expect(requests.filter((name) => name === "scan").length).toBeGreaterThan(1);
  const scanned = [];
  for await (const _ of locks.list({ onProgress: (progress) => scanned.push(progress.scanned) }));
  expect(scanned.slice(0, 2)).toEqual([500, 1000]);
  await Promise.all(leases.map((lease) => lease.release()));
  expect(await listed(store.locks)).toEqual([]);
});

test("after a forced release the next waiter gets in, and the old holder's commit is refused", async () => {
  const old = await store.locks.acquire(path("w", "a"), { label: "stuck" });
  const next = store.locks.acquire("w", { wait: "1m" });
  await store.queued("w", 1);
  expect(await store.locks.forceRelease("w")).toEqual([]);
  expect(labels(await store.locks.forceRelease(path("w", "a")))).toEqual(["stuck"]);
  await using _lease = await next;
  expect((await failure(old.commit([["SET", "x", 1]]))).code).toBe("LOCK_LOST");
  expect([old.signal.aborted, await store.redis.get("x")]).toEqual([true, null]);
});

test("the old holder's signal aborts at its next renewal", async () => {
  const { signal } = await store.locks.acquire("a", { ttl: "3s" });
  const aborted = once(signal, "abort");
  await store.locks.forceRelease("a");
  await aborted;
  expect(signal.reason.message).toMatch(/no longer has it/);
});

test("run reports a forced release that only its own release discovers", async () => {
  expect((await failure(store.locks.run("a", () => store.locks.forceRelease("a")))).code).toBe("LOCK_LOST");
});

test("forcing one key ends the lease on all, and its release frees the others", async () => {
  const lease = await store.locks.acquire(["a", "b"], { minHold: "1m" });
  await store.locks.forceRelease("b");
  expect((await failure(lease.commit([]))).code).toBe("LOCK_LOST");
  await lease.release();
  expect(await listed(store.locks)).toEqual([]);
});

test("a resent forced release cannot hit the next holder", async () => {
  await store.locks.acquire("a", { label: "old" });
  const proxy = await startProxy(store);
  let next;
  proxy.once("revoke", async ({ apply, reset }) => {
    await apply();
    next = await store.locks.acquire("a");
    reset();
  });
  expect(labels(await proxy.locks.forceRelease("a"))).toEqual(["old"]);
  await next.commit([], { release: true });
});

test("forceRelease can be held to the tokens that were shown", async () => {
  await using first = await store.locks.acquire("a", { mode: "shared", label: "first" });
  await using _second = await store.locks.acquire("a", { mode: "shared", label: "second" });
  await store.locks.forceRelease("a", { tokens: [first.token] });
  expect(labels((await store.locks.inspect("a")).holders)).toEqual(["second"]);
});
