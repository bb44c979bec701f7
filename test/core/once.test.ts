import { LockMismatchError } from "lockstile";
import { expect, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { copying, hang, lockKeys, loseReply, serverError, skipTime } from "./support.js";

const store = useStore();
const once = (...args) => store.locks.once("a", ...args);
const resultKeys = () => store.redis.keys("lockstile:result:*");

test("the first call takes two requests and a later one takes one", async () => {
  const { locks, requests } = await startProxy(store);
  const work = vi.fn(() => ({ id: 7, at: new Date(0) }));
  const results = [await locks.once("a", work), await locks.once("a", work)];
  expect(results).toEqual(Array(2).fill({ id: 7, at: "1970-01-01T00:00:00.000Z" }));
  expect([work.mock.calls.length, requests]).toEqual([1, ["once", "commit", "once"]]);
});

test.each([[undefined], [null], [0], [""], ["123"], ["OK"], ["=!\n"]])(
  "the result %j comes back as it is",
  async (result) => {
    expect([await once(() => result), await once(() => "again")]).toEqual([result, result]);
  },
);

test.each(["working", "absent"])(
  "fifty callers share one result without a turn each, with push %s",
  async (push) => {
    const events = [];
    const proxy = await startProxy(store, { locks: { onEvent: ({ type }) => events.push(type) } });
    if (push === "absent") proxy.always("subscribe", serverError);
    const done = gate();
    const work = vi.fn(() => done);
    const calls = Array.from({ length: 50 }, () => proxy.locks.once("a", { wait: "1m" }, work));
    await store.queued("a", 16);
    done.open("value");
    expect(await Promise.all(calls)).toEqual(Array(50).fill("value"));
    expect([work.mock.calls.length, events]).toEqual([1, ["acquired", "released"]]);
    expect(await store.locks.inspect("a")).toMatchObject({ holders: [], waiters: [] });
  },
);

test("work that throws stores nothing, and the next waiter runs it", async () => {
  const fails = gate();
  const first = failure(once(() => fails.then(() => Promise.reject("declined"))));
  await expect.poll(async () => (await store.locks.inspect("a")).holders).toHaveLength(1);
  const others = [1, 2].map(() => once({ wait: "1m" }, () => Math.random()));
  await store.queued("a", 2);
  fails.open();
  const [second, third] = await Promise.all(others);
  expect([await first, third]).toEqual(["declined", second]);
});

test("the next caller runs the work after a dead holder, whose late result is refused", async () => {
  const proxy = await startProxy(store);
  proxy.always("renew", hang);
  const stale = proxy.locks.once("a", { ttl: "1s" }, async () => {
    expect(await once({ wait: "1m" }, () => "second")).toBe("second");
    return "first";
  });
  expect((await failure(stale)).code).toBe("LOCK_LOST");
  expect(await once(() => "third")).toBe("second");
});

test("work that stops on its signal is not stored as a result, though the store still has its lease", async () => {
  const stopped = once(({ signal }) => {
    skipTime(29_600);
    return signal.aborted ? "half done" : "done";
  });
  expect([(await failure(stopped)).code, await resultKeys()]).toEqual(["LOCK_LOST", []]);
});

test("a lost reply to the storing request changes nothing", async () => {
  const proxy = await startProxy(store);
  proxy.once("commit", loseReply);
  expect([await proxy.locks.once("a", () => 1), await once(() => 2)]).toEqual([1, 1]);
});

test("a result that the store did not take is returned, and stored when the store is back", async () => {
  const events = [];
  const proxy = await startProxy(store, {
    locks: { timeout: 500, onEvent: ({ type }) => events.push(type) },
  });
  proxy.always("commit", serverError);
  expect(await proxy.locks.once("a", () => "charged")).toBe("charged");
  expect(events).toContain("releaseFailed");
  proxy.heal();
  expect(await once({ wait: "1m" }, () => "charged twice")).toBe("charged");
});

test("another fingerprint is a mismatch, and only its hash is stored", async () => {
  await once({ fingerprint: "card 4242" }, () => 1);
  const error = await failure(once({ fingerprint: "card 1111" }, () => 2));
  expect(error).toBeInstanceOf(LockMismatchError);
  expect(error).toMatchObject({ code: "LOCK_MISMATCH", statusCode: 422, expose: true });
  expect([await once({ fingerprint: "card 4242" }, () => 3), await once(() => 4)]).toEqual([1, 1]);
  expect(await store.redis.mget(...(await resultKeys()))).not.toContainEqual(expect.stringContaining("card"));
});

test.each([
  ["past 1 MB", "x".repeat(1_100_000), /more than 1048576 bytes/],
  ["that JSON would empty", { prices: new Map([["tea", 1]]) }, /holds a Map/],
  ["that is a Response", new Response("paid"), /holds a Response/],
  ["that is no JSON", { amount: 1n }, /cannot be written as JSON/],
])("a result %s is an error for all, and the work does not run again", async (_, result, cause) => {
  const work = vi.fn(() => result);
  await expect(once(work)).rejects.toThrow(cause);
  await expect(once(work)).rejects.toThrow(cause);
  expect(work).toHaveBeenCalledOnce();
});

test("a result is kept for an hour, or for as long as keep says", async () => {
  await once(() => 1);
  expect(await store.redis.pttl((await resultKeys())[0])).toBeGreaterThan(3_500_000);
  await store.redis.flushall();
  await once({ keep: "90d" }, () => 1);
  expect(await store.redis.ttl((await resultKeys())[0])).toBeGreaterThan(89 * 86_400);
  await store.locks.once("b", { keep: 100 }, () => 1);
  await expect.poll(() => store.locks.once("b", { keep: "1h" }, () => 2)).toBe(2);
});

test("forget drops a result, and its late copy spares the next", async () => {
  const proxy = await startProxy(store);
  const deliverCopy = copying(proxy, "forget");
  await store.locks.once(["a", "b"], () => 1);
  expect([await proxy.locks.forget(["b", "a"]), await store.locks.forget(["a", "b"])]).toEqual([true, false]);
  await store.locks.once(["a", "b"], () => 2);
  await deliverCopy();
  expect(await store.locks.once(["b", "a"], () => 3)).toBe(2);
});

test("a late copy of a call that got the result holds nothing once that is forgotten", async () => {
  await once(() => 1);
  const proxy = await startProxy(store);
  const deliverCopy = copying(proxy, "once");
  await proxy.locks.once("a", () => 2);
  await store.locks.forget("a");
  await deliverCopy();
  expect((await store.locks.inspect("a")).holders).toEqual([]);
});

test("its lease reads and commits, but cannot be released or transferred", async () => {
  await store.redis.set("x", 1);
  const result = await once({ read: ["x"] }, async (lease) => {
    await expect(lease.commit([], { release: true })).rejects.toThrow(/release/);
    await lease.commit([["SET", "x", Number(lease.value("x")) + 1]]);
    return [lease.release, lease.transfer].map((member) => typeof member);
  });
  expect([result, await store.redis.get("x")]).toEqual([["undefined", "undefined"], "2"]);
});

test("a failing commit that the work did not await stores nothing", async () => {
  const error = await failure(once((lease) => void lease.commit([["NO-SUCH", "x"]])));
  expect([error.code, await resultKeys()]).toEqual(["LOCK_COMMIT_FAILED", []]);
  expect(await once(() => "ran")).toBe("ran");
});

test("it excludes a plain lock on its key, and leaves only keys that expire", async () => {
  expect(await once(() => store.locks.tryAcquire("a"))).toBe(null);
  for (const key of await lockKeys(store)) expect(await store.redis.pttl(key)).toBeGreaterThan(0);
});

test.each([
  [{ mode: "shared" }, /"mode"/],
  [{ keep: 60 }, /keep/],
  [{ fingerprint: { body: 1 } }, /fingerprint/],
])("the options %j are refused", async (options, cause) => {
  await expect(once(options, () => 1)).rejects.toThrow(cause);
});
