import { path } from "lockstile";
import { describe, expect, test } from "vitest";
import { beginRun } from "../../../src/core/internals.js";
import { isFree } from "../../support/locks.js";
import { failure } from "../../support/promises.js";
import { useStore } from "../../support/store.js";
import { labels, lockKeys } from "../support.js";

const store = useStore();
const shared = { mode: "shared" };

describe("paths", () => {
  test.each([
    ["shop", false],
    [path("shop"), false],
    [path("shop", "1"), false],
    [path("shop", 1, "tea"), false],
    [path("shop", 1, "tea", "green"), false],
    [path("shop", 10), true],
    [path("shop", 2, "tea"), true],
    [path("shops", 1), true],
    ["shop/1", true],
  ])('while path("shop", 1) is held, %s is free: %s', async (key, free) => {
    await using _holder = await store.locks.acquire(path("shop", 1));
    expect(await isFree(store.locks, key)).toBe(free);
  });

  test("a warehouse waits for earlier SKUs, and later SKUs wait for it", async () => {
    const tea = await store.locks.acquire(path("w", "tea"));
    const cup = await store.locks.acquire(path("w", "cup"));
    const whole = store.locks.acquire("w", { wait: "1m" });
    await store.queued("w", 1);
    const later = store.locks.run(path("w", "pot"), { wait: "1m" }, ({ token }) => token);
    await store.queued(path("w", "pot"), 1);
    await tea.release();
    expect((await store.locks.inspect("w")).holders).toEqual([]);
    await cup.release();
    const lease = await whole;
    expect((await store.locks.inspect(path("w", "pot"))).holders).toEqual([]);
    await lease.release();
    expect(cup.token < lease.token && lease.token < (await later)).toBe(true);
  });

  test("a request may name a path and its ancestor", async () => {
    await store.locks.run(["w", path("w", "tea")], (lease) => lease.commit([]));
    expect(await isFree(store.locks, "w")).toBe(true);
  });

  test("every key of a held, queued and committed path lock expires", async () => {
    const holder = await store.locks.acquire(path("a", "b", "c"));
    const waiter = store.locks.run(path("a", "b"), { wait: "1m" }, () => {});
    await store.queued(path("a", "b"), 1);
    await holder.commit([]);
    const expiries = await Promise.all((await lockKeys(store)).map((key) => store.redis.pttl(key)));
    expect(expiries).toHaveLength(9);
    expect(expiries).not.toContain(-1);
    await holder.release();
    await waiter;
  });
});

describe("shared locks", () => {
  test("readers share, on paths and several keys, and exclude a writer", async () => {
    await using _reader = await store.locks.acquire(["a", path("w", "tea")], shared);
    expect([await isFree(store.locks, "a", shared), await isFree(store.locks, "w", shared)]).toEqual([
      true,
      true,
    ]);
    expect([
      await isFree(store.locks, "a"),
      await isFree(store.locks, "w"),
      await isFree(store.locks, "a", { limit: 5 }),
    ]).toEqual([false, false, false]);
  });

  test("a writer excludes readers", async () => {
    await using _writer = await store.locks.acquire(path("w", "tea"));
    expect([
      await isFree(store.locks, path("w", "tea"), shared),
      await isFree(store.locks, "w", shared),
    ]).toEqual([false, false]);
  });

  test("readers cannot starve a writer, and those behind it go in together", async () => {
    const first = await store.locks.acquire("a", shared);
    const writer = store.locks.acquire("a", { wait: "1m" });
    await store.queued("a", 1);
    const readers = [1, 2, 3].map(() => store.locks.acquire("a", { ...shared, wait: "1m" }));
    await store.queued("a", 4);
    await first.release();
    await (await writer).release();
    for (const reader of await Promise.all(readers)) {
      expect(reader.token).toBeGreaterThan((await writer).token);
      await reader.release();
    }
  });
});

describe("limits", () => {
  test("admit that many, then the rest in order", async () => {
    const take = (label) => store.locks.acquire("api", { limit: 6, label, wait: "1m" });
    const holders = [];
    for (const label of "abcdef") holders.push(await take(label));
    const seventh = take("g");
    await store.queued("api", 1);
    const eighth = take("h");
    await store.queued("api", 2);
    await holders[2].release();
    holders.push(await seventh);
    const state = await store.locks.inspect("api");
    expect([labels(state.holders).join(""), labels(state.waiters)]).toEqual(["abdefg", ["h"]]);
    await Promise.all(holders.map((holder) => holder.release()));
    await (await eighth).release();
  });

  test("that differ share the key, at the smallest among the holders and the caller", async () => {
    await using _first = await store.locks.acquire("api", { limit: 3 });
    await using _second = await store.locks.acquire("api", { limit: 6 });
    const free = async (...limits) => {
      const found = [];
      for (const limit of limits) found.push(await isFree(store.locks, "api", { limit }));
      return found;
    };
    expect(await free(1, 2, 3, 6)).toEqual([false, false, true, true]);
    expect(await isFree(store.locks, "api", shared)).toBe(false);
    await using _third = await store.locks.acquire("api", { limit: 6 });
    expect(await free(3, 6)).toEqual([false, false]);
  });
});

describe("minHold", () => {
  const tick = (work, options) => store.locks.run("cron", { minHold: "1m", ...options }, work);

  test("work that answers with Next's redirect() has succeeded, and keeps its minimum hold", async () => {
    const redirect = Object.assign(new Error("NEXT_REDIRECT"), {
      digest: "NEXT_REDIRECT;replace;/done;307;",
    });
    await expect(tick(() => Promise.reject(redirect))).rejects.toBe(redirect);
    await expect(tick(() => "again")).rejects.toMatchObject({ code: "LOCK_BUSY" });
  });

  test("a tick delivered twice runs once, and the second does not queue", async () => {
    expect(await tick(() => "ran")).toBe("ran");
    expect((await failure(tick(() => "ran again"))).code).toBe("LOCK_BUSY");
  });

  test("the lock is free once it has passed", async () => {
    await tick(() => {}, { minHold: 300 });
    expect(await store.locks.run("cron", { wait: "20s" }, () => "ran")).toBe("ran");
  });

  test("holds after a commit that releases", async () => {
    await tick((lease) => lease.commit([], { release: true }));
    expect(await isFree(store.locks, "cron")).toBe(false);
  });

  test.each([
    ["at once", () => {}],
    ["after its own release", (lease) => lease.release()],
  ])("a run that fails %s can be retried at once", async (_, first) => {
    await failure(tick(async (lease) => Promise.reject(await first(lease))));
    expect(await tick(() => "ran")).toBe("ran");
  });

  test("is given up by work that fails too late for its lease to be released", async () => {
    const run = await beginRun(store.locks, "cron", { minHold: "1h" });
    await run.abandon("out of time", true);
    expect((await store.locks.inspect("cron")).holders[0].timeLeft).toBeLessThanOrEqual(30_000);
  });

  test("outlasts the deadline of a holder that timed out", async () => {
    const run = await beginRun(store.locks, path("cron", 1), { minHold: "1h", deadline: Date.now() + 9000 });
    await run.abandon("out of time");
    expect((await store.locks.inspect(path("cron", 1))).holders[0].timeLeft).toBeGreaterThan(3_000_000);
    for (const key of await lockKeys(store)) expect(await store.redis.pttl(key)).toBeGreaterThan(3_000_000);
  });
});
