import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { beginRun } from "../../../src/core/internals.js";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { hang, lockKeys, serverError, skipTime, sleep } from "../support.js";

const store = useStore();

async function watched(options = {}) {
  const events = [];
  const proxy = await startProxy(store, { locks: { onEvent: (event) => events.push(event), ...options } });
  return { ...proxy, events, types: () => events.map(({ type }) => type) };
}

const timeLeft = async (key) => (await store.locks.inspect(key)).holders[0].timeLeft;

test("work that outlasts the ttl keeps its lock, through a failed renewal too", async () => {
  const proxy = await watched();
  proxy.once("renew", serverError);
  await proxy.locks.run("a", { ttl: "3s" }, async (lease) => {
    await expect.poll(() => proxy.types().filter((type) => type === "renewed").length).toBeGreaterThan(3);
    expect(await store.locks.tryAcquire("a")).toBe(null);
    expect(lease.signal.aborted).toBe(false);
  });
});

test("a renewal that fails for good is no loss, as long as the next one is in time", async () => {
  const proxy = await watched();
  // Unlike a 500, this is not resent.
  proxy.once("renew", ({ answer }) => answer(401, { error: "WRONGPASS" }));
  await using _lease = await proxy.locks.acquire("a", { ttl: "9s" });
  await expect.poll(() => proxy.types().length).toBeGreaterThan(3);
  expect(proxy.types().slice(0, 4)).toEqual(["acquired", "ended", "renewFailed", "renewed"]);
});

test("a holder cut off from the store hears of its loss before the next one starts", async () => {
  const proxy = await watched();
  proxy.always("renew", hang);
  const run = proxy.locks.run("a", { ttl: "1s" }, async (lease) => {
    const { signal } = lease;
    expect(await store.locks.run("a", { wait: "1m" }, () => signal.reason?.code)).toBe("LOCK_LOST");
    return "done anyway";
  });
  expect(await failure(run)).toMatchObject({ name: "LockLostError", statusCode: 500, expose: false });
});

test("the holder's count of a lease ends before the server's", async () => {
  await using lease = await store.locks.acquire("a", { ttl: "1m" });
  skipTime(59_600);
  expect(lease.signal.aborted).toBe(true);
});

test("it ends as much earlier after a late renewal that maxHold cut short", async () => {
  const proxy = await watched({ timeout: "1h" });
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  proxy.once("acquire", ({ pass }) => {
    clock.mockReturnValue(59_000);
    pass();
  });
  await using lease = await proxy.locks.acquire("a", { ttl: "1m", maxHold: "61s", wait: 0 });
  await expect.poll(proxy.types).toContain("renewed");
  clock.mockReturnValue(60_400);
  expect(lease.signal.aborted).toBe(false);
  clock.mockReturnValue(60_600);
  expect(lease.signal.reason?.message).toMatch(/maxHold/);
});

test("a lease is counted from when its request was sent", async () => {
  const proxy = await watched({ timeout: "1h" });
  proxy.once("acquire", ({ pass }) => {
    skipTime(50_000);
    pass();
  });
  await using lease = await proxy.locks.acquire("a", { ttl: "1m", wait: 0 });
  vi.restoreAllMocks();
  skipTime(61_000);
  expect(lease.signal.aborted).toBe(true);
});

test("a lease is judged by the wall clock when the steady one stood still", async () => {
  await using lease = await store.locks.acquire("a");
  const now = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 31_000);
  const { aborted } = lease.signal;
  now.mockRestore();
  expect(aborted).toBe(true);
});

test("a process that sleeps past its lease is told so by the timer, and does not retake the lock", async () => {
  const { locks, requests } = await watched();
  const { signal } = await locks.acquire("a", { ttl: "1s" });
  const before = requests.length;
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
  await once(signal, "abort");
  expect(signal.reason.code).toBe("LOCK_LOST");
  expect((await store.locks.inspect("a")).holders).toEqual([]);
  expect(requests.length).toBe(before);
});

test("work never starts on a grant that arrived too late", async () => {
  const proxy = await watched({ timeout: "1s" });
  proxy.always("acquire", async ({ apply, answer }) => answer(200, await sleep(150, await apply())));
  const work = vi.fn();
  expect((await failure(proxy.locks.run("a", { ttl: 100, wait: 0 }, work))).code).toBe("LOCK_UNAVAILABLE");
  expect(work).not.toHaveBeenCalled();
});

test("work never starts after a pause that outlasted its grant", async () => {
  const { locks } = await watched({ onEvent: ({ type }) => type === "acquired" && skipTime(31_000) });
  const work = vi.fn();
  expect((await failure(locks.run("a", work))).code).toBe("LOCK_LOST");
  expect(work).not.toHaveBeenCalled();
});

test("a refused renewal is a loss at once", async () => {
  const lease = await store.locks.acquire("a", { ttl: "3s" });
  await store.redis.flushall();
  await expect.poll(() => lease.signal.reason?.message).toMatch(/no longer has it/);
  expect(await lockKeys(store)).toEqual([]);
});

test("the work's own error wins over a loss", async () => {
  const run = store.locks.run("a", () => {
    skipTime(31_000);
    throw "mine";
  });
  expect(await failure(run)).toBe("mine");
});

test("a loss is reported although the work released afterwards", async () => {
  const run = store.locks.run("a", (lease) => {
    skipTime(31_000);
    return lease.release();
  });
  expect((await failure(run)).code).toBe("LOCK_LOST");
});

test("time that passes after the work's own release is no loss", async () => {
  const run = store.locks.run("a", async (lease) => {
    await lease.release();
    skipTime(31_000);
    return lease.signal.aborted;
  });
  expect(await run).toBe(false);
});

test("a loss after a commit is reported, with the count of commits", async () => {
  const { locks, types } = await watched();
  const run = locks.run("a", async (lease) => {
    await lease.commit([["SET", "progress", 1]]);
    await lease.commit([["SET", "progress", 2]]);
    skipTime(31_000);
    return lease.signal.aborted ? "stopped half way" : "done";
  });
  expect(await failure(run)).toMatchObject({ code: "LOCK_LOST", committed: 2 });
  expect(types()).toContain("lost");
});

test("a release that fails goes to onEvent, and the result stands", async () => {
  const proxy = await watched();
  proxy.always("release", serverError);
  expect(await proxy.locks.run("a", () => "sold")).toBe("sold");
  expect(proxy.events.slice(-2)).toMatchObject([
    { type: "releaseFailed", error: { code: "LOCK_UNAVAILABLE" } },
    { type: "ended", outcome: "ok" },
  ]);
});

test("a release that failed is sent again when it is repeated", async () => {
  const proxy = await watched();
  proxy.always("release", serverError);
  const lease = await proxy.locks.acquire("a");
  await lease.release();
  proxy.heal();
  await lease.release();
  expect(proxy.types()).toEqual(["acquired", "ended", "releaseFailed", "released"]);
  expect((await store.locks.inspect("a")).holders).toEqual([]);
});

test("a deadline trims the lease to a second after it, and it is never renewed", async () => {
  const { locks, requests } = await watched();
  const lease = await locks.acquire("a", { deadline: Date.now() + 2000 });
  // The server counts from the grant, so a slow machine can only lower this.
  expect(await timeLeft("a")).toBeLessThanOrEqual(3000);
  await using _next = await store.locks.acquire("a", { wait: "20s" });
  expect(lease.signal.aborted).toBe(true);
  expect(requests).not.toContain("renew");
});

test("renewals stop at the deadline", async () => {
  const lease = await store.locks.acquire("a", { ttl: "1s", deadline: Date.now() + 1500 });
  await using _next = await store.locks.acquire("a", { wait: "20s" });
  expect(lease.signal.aborted).toBe(true);
});

test("with no time left, nothing is sent and work does not start", async () => {
  const { locks, requests } = await watched();
  const work = vi.fn();
  const error = await failure(locks.run("a", { deadline: Date.now() - 1 }, work));
  expect(error).toMatchObject({ code: "LOCK_UNAVAILABLE", message: expect.stringMatching(/deadline/) });
  expect([requests, work.mock.calls]).toEqual([[], []]);
});

test("an abandoned lease aborts, commits no more, and is not handed on", async () => {
  const { lease, abandon } = await beginRun(store.locks, "a");
  await abandon("out of time");
  expect(lease.signal.reason.code).toBe("LOCK_LOST");
  expect((await failure(lease.commit([["SET", "x", 1]]))).code).toBe("LOCK_LOST");
  expect(await store.locks.tryAcquire("a")).toBe(null);
});

test("no timer outlives a release, even with a renewal on its way", async () => {
  const proxy = await watched();
  const timers = new Set();
  // The releases of earlier tests may still be retried in the background.
  const thisLease = new AsyncLocalStorage();
  const [set, clear] = [setTimeout, clearTimeout];
  onTestFinished(() => vi.unstubAllGlobals());
  vi.stubGlobal("setTimeout", (action, ms, ...rest) => {
    const isFromCore = new Error().stack.split("\n")[2].includes("src/core");
    if (!isFromCore || !thisLease.getStore()) return set(action, ms, ...rest);
    const timer = set(() => timers.delete(timer) && action(), ms);
    timers.add(timer);
    return timer;
  });
  vi.stubGlobal("clearTimeout", (timer) => {
    timers.delete(timer);
    clear(timer);
  });
  proxy.always("renew", hang);
  const lease = await thisLease.run(true, () => proxy.locks.acquire("a", { ttl: "3s" }));
  expect(timers.size).toBe(1);
  await expect.poll(() => proxy.requests).toContain("renew");
  await thisLease.run(true, () => lease.release());
  expect(timers.size).toBe(0);
});

test("events tell what was waited for, held and refused", async () => {
  const { locks, events } = await watched();
  const lease = await locks.acquire(["a", 2], { label: "job" });
  await locks.tryAcquire("a");
  await lease.release();
  const [time, { token }] = [expect.any(Number), lease];
  const blockedBy = expect.objectContaining({ key: "a", label: "job", token, state: "running" });
  expect(events.filter(({ type }) => type !== "ended")).toEqual([
    { type: "acquired", keys: ["a", "2"], label: "job", token, waited: time, requests: 1 },
    { type: "busy", keys: ["a"], label: "", waited: time, requests: 1, blockedBy },
    { type: "released", keys: ["a", "2"], label: "job", token, held: time },
  ]);
});

test("a listener that throws or rejects breaks nothing", async () => {
  const listener = vi.fn().mockRejectedValueOnce(new Error("async"));
  listener.mockImplementationOnce(() => {
    throw new Error("sync");
  });
  const { locks } = await watched({ onEvent: listener });
  expect(await locks.run("a", () => "sold")).toBe("sold");
  expect(listener).toHaveBeenCalledTimes(3);
});
