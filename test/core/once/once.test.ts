import { LockMismatchError, LockResultError, path } from "lockstile";
import { expect, test, vi } from "vitest";
import { beginOnce } from "../../../src/core/internals.js";
import { failure, gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { createStage, holding } from "../simulated.js";
import { copying, hang, lockKeys, loseReply, serverError, skipTime } from "../support.js";

const store = useStore();
const once = (...args) => store.locks.once("a", ...args);
const resultKeys = () => store.redis.keys("lockstile:result:*");
const codeOf = async (call) => (await failure(call)).code;
const attemptOf = ({ attempt }) => attempt;
const fail = () => Promise.reject(new Error("the card was declined"));
const sell = (lease) => lease.commit([["DECR", "stock"]]);

/** As an adapter calls it, which alone knows a caller and a context. */
async function asAdapter(options, result) {
  const { run, result: stored } = await beginOnce(store.locks, "a", options);
  return run ? run.store(result) : stored;
}

/** Resolves once the work has done its `start`. It goes on with the function that `end` is given. */
async function running(key, options, { locks = store.locks, start = (_) => {} } = {}) {
  const [started, ending] = [gate(), gate()];
  const call = locks.once(key, options, async (lease) => {
    await start(lease);
    started.open();
    return (await ending)(lease);
  });
  await Promise.race([started, call]);
  return {
    end(rest) {
      ending.open(rest);
      return call;
    },
  };
}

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
    const onEvent = ({ type, outcome }) => events.push(outcome ?? type);
    const proxy = await startProxy(store, { locks: { onEvent } });
    if (push === "absent") proxy.always("subscribe", serverError);
    const done = gate();
    const work = vi.fn(() => done);
    const calls = Array.from({ length: 50 }, () => proxy.locks.once("a", { wait: "1m" }, work));
    await store.queued("a", 16);
    done.open("value");
    expect(await Promise.all(calls)).toEqual(Array(50).fill("value"));
    expect(work).toHaveBeenCalledOnce();
    expect(events.toSorted()).toEqual(["acquired", "ok", "released", ...Array(49).fill("replayed")]);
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
  const stored = await store.redis.mget(
    ...(await resultKeys()),
    ...(await store.redis.keys("lockstile:begun:*")),
  );
  expect(stored).toEqual(Array(2).fill(expect.not.stringContaining("card")));
});

test.each([
  ["past 1 MB", "x".repeat(1_100_000), /more than 1048576 bytes/],
  ["of 800 kB of binary", new Uint8Array(800_000), /more than 1048576 bytes/],
  ["that JSON would empty", { prices: new Map([["tea", 1]]) }, /holds a Map/],
  ["that is a Response", new Response("paid"), /holds a Response/],
  ["that is no JSON", { amount: 1n }, /cannot be written as JSON/],
])("a result %s is for the first caller alone, and the work does not run again", async (_, result, cause) => {
  const work = vi.fn(() => result);
  expect(await once(work)).toBe(result);
  const error = await failure(once(work));
  expect(error).toBeInstanceOf(LockResultError);
  expect(error).toMatchObject({
    code: "LOCK_RESULT_MISSING",
    statusCode: 500,
    message: expect.stringMatching(cause),
  });
  expect(work).toHaveBeenCalledOnce();
});

test("a result is kept for an hour, or for as long as keep says", async () => {
  await once(() => 1);
  expect(await store.redis.pttl((await resultKeys())[0])).toBeGreaterThan(3_500_000);
  await store.redis.flushall();
  await once({ keep: "90d" }, () => 1);
  expect(await store.redis.ttl((await resultKeys())[0])).toBeGreaterThan(89 * 86_400);
  await store.redis.flushall();
  await once({ keep: Infinity }, () => 1);
  expect(await store.redis.ttl((await resultKeys())[0])).toBeGreaterThan(9 * 365 * 86_400);
  await store.locks.once("b", { keep: "100ms" }, () => 1);
  await expect.poll(() => store.locks.once("b", { keep: "1h" }, () => 2)).toBe(2);
});

test("two users with one id each get their own charge, and forget finds one by its caller", async () => {
  const pay = (caller, chargeId) => once({ caller, fingerprint: "10 €" }, () => chargeId);
  expect([await pay("ann", 1), await pay("bob", 2), await pay("ann", 3)]).toEqual([1, 2, 1]);
  expect(await store.locks.forget("a", { caller: "ann" })).toBe(true);
  expect([await pay("ann", 4), await pay("bob", 5)]).toEqual([4, 2]);
});

test.each([{}, { name: "pay" }])("caller: false finds the results of no caller, with %j", async (options) => {
  await once(options, () => 1);
  expect(await once({ ...options, caller: false }, () => 2)).toBe(1);
  expect(await store.locks.forget("a", { ...options, caller: false })).toBe(true);
});

test("forget drops a result, and its late copy spares the next", async () => {
  const proxy = await startProxy(store);
  const deliverCopy = copying(proxy, "forget");
  await once(() => 1);
  expect([await proxy.locks.forget("a"), await store.locks.forget("a")]).toEqual([true, false]);
  await once(() => 2);
  await deliverCopy();
  expect(await once(() => 3)).toBe(2);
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
  [{ keep: 3600 }, /Write keep: "3600s"/],
  [{ keep: "3600" }, /Write keep: "3600s"/],
  [{ keep: "50ms" }, /keep must be from 100 ms/],
  [{ name: "" }, /name/],
  [{ name: 7 }, /name/],
  [{ caller: "" }, /The caller/],
  [{ caller: undefined }, /The caller is missing/],
  [{ caller: null }, /The caller/],
])("the options %j are refused", async (options, cause) => {
  await expect(once(options, () => 1)).rejects.toThrow(cause);
});

test("each name, id and caller has a result of its own, and forget drops only that", async () => {
  const requests = [{}, { name: "x" }, { name: "y" }, { id: "x" }, { id: path("x", "y") }, { caller: "x" }];
  requests.push(
    { caller: "y" },
    { name: "x", caller: "y" },
    { name: "y", caller: "x" },
    { name: "x", id: "y" },
  );
  for (const [index, request] of requests.entries()) expect(await asAdapter(request, index)).toBe(index);
  expect(await store.locks.forget("a", { name: "x", caller: "y" })).toBe(true);
  for (const [index, request] of requests.entries())
    expect(await asAdapter(request, "ran again")).toBe(index === 7 ? "ran again" : index);
});

test("ten orders for one item, each sent twice, are each sold once", async () => {
  await store.redis.set("stock", 100);
  const orders = Array.from({ length: 20 }, (_, index) => `order ${index % 10}`);
  const buy = (id) =>
    once({ id, wait: "1m", read: ["stock"] }, async (lease) => {
      await lease.commit([["SET", "stock", Number(lease.value("stock")) - 1]]);
      return id;
    });
  expect([await Promise.all(orders.map(buy)), await store.redis.get("stock")]).toEqual([orders, "90"]);
});

test("two functions on one key are told to take a name each, and then both run", async () => {
  const through = (origin, name = undefined) => asAdapter({ name, context: { origin } }, origin);
  await through("charge");
  expect(await failure(through("ship"))).toMatchObject({
    differences: ["origin"],
    advice: expect.stringContaining("`name`"),
  });
  expect([await through("charge", "charge"), await through("ship", "ship")]).toEqual(["charge", "ship"]);
  expect(await through("renamed", "charge")).toBe("charge");
});

test.each(["route", "kind"])("another %s is a mismatch, even under a name", async (facet) => {
  await asAdapter({ name: "pay", context: { [facet]: "one" } }, "paid 10");
  const error = await failure(asAdapter({ name: "pay", context: { [facet]: "other" } }, "refunded"));
  expect(error.differences).toEqual([facet]);
});

test("one id on other keys is a mismatch, and on the same keys in another order a repeat", async () => {
  const pay = (keys, result) => store.locks.once(keys, { id: "order" }, () => result);
  expect([await pay(["ann", "bob"], 1), await pay(["bob", "ann"], 2)]).toEqual([1, 1]);
  expect((await failure(pay(["ann", "eve"], 3))).differences).toEqual(["keys"]);
});

test("another fingerprint is a mismatch in one request, while the first runs and after it has failed", async () => {
  const { locks, requests } = await startProxy(store);
  const other = () => codeOf(locks.once("a", { fingerprint: 999, wait: "1s" }, () => "charged 999"));
  const first = await running("a", { fingerprint: 1 });
  expect(await other()).toBe("LOCK_MISMATCH");
  await failure(first.end(fail));
  expect([await other(), requests]).toEqual(["LOCK_MISMATCH", ["once", "once"]]);
  expect(await once({ fingerprint: 1 }, () => "charged 1")).toBe("charged 1");
});

test("a waiter who turns out to be a mismatch leaves the queue", async () => {
  const lease = await store.locks.acquire("a");
  const first = running("a", { fingerprint: 1, wait: "1m" });
  await store.queued("a", 1);
  const second = codeOf(once({ fingerprint: 2, wait: "1m" }, () => 2));
  await store.queued("a", 2);
  await lease.release();
  expect([await second, (await store.locks.inspect("a")).waiters]).toEqual(["LOCK_MISMATCH", []]);
  await (await first).end(() => 1);
});

test("a mismatch that waited for one of the holder's keys leaves the other, its ancestor, free", async () => {
  const { world, at } = createStage();
  const tea = path("shop", "tea");
  const buy = (keys) => (locks) => locks.once(keys, { id: "1" }, () => "sold");
  at(500, holding("shop", 1500));
  const calls = [
    at(1000, buy([tea, "shop"])),
    at(1100, buy([tea, "shop"])),
    at(1200, buy(tea)),
    at(3000, (locks) => locks.run("shop", { wait: 0 }, () => "free")),
  ];
  await world.run();
  expect(calls.map(({ value, error }) => error?.code ?? value)).toEqual([
    "sold",
    "sold",
    "LOCK_MISMATCH",
    "free",
  ]);
});

const bytes = (...numbers) => new Uint8Array(numbers);

test.each([
  ["fields in another order", { a: 1, b: { c: 2, d: [3] } }, { b: { d: [3], c: 2 }, a: 1 }],
  ["a field that is undefined", { a: 1 }, { a: 1, b: undefined }],
  ["no fields and no prototype", {}, Object.create(null)],
  ["a date and its JSON", { at: new Date(0) }, { at: "1970-01-01T00:00:00.000Z" }],
  ["bytes in another container", bytes(0, 1, 2).subarray(1), bytes(1, 2).buffer],
])("a fingerprint with %s is a repeat", async (_, one, other) => {
  await once({ fingerprint: one }, () => "first");
  expect(await once({ fingerprint: other }, () => "second")).toBe("first");
});

test.each([
  ["a nested field", { a: { b: 1 } }, { a: { b: 2 } }],
  ["the order of a list", [1, 2], [2, 1]],
  ["a field's type", { a: 1 }, { a: "1" }],
  ["where a text ends", ["a,b"], ["a", "b"]],
  ["bytes that are no text", bytes(0xfe), bytes(0xff)],
  ["nested bytes", { file: bytes(1) }, { file: bytes(2) }],
  ["being empty", "", "a"],
  ["being zero", 0, 1],
  ["the last of 5 MB", `${"x".repeat(5e6)}1`, `${"x".repeat(5e6)}2`],
])("fingerprints that differ in %s are a mismatch", async (_, one, other) => {
  await once({ fingerprint: one }, () => "first");
  expect(await codeOf(once({ fingerprint: other }, () => "second"))).toBe("LOCK_MISMATCH");
});

const circular = {};
circular.self = circular;

class Money {
  #cents = 100;
  get cents() {
    return this.#cents;
  }
}

test.each([
  ["an id that is missing", "a", { id: undefined }, /id is missing/],
  ["an id that is null", "a", { id: null }, /The id must be/],
  ["an empty id", "a", { id: "" }, /The id must be/],
  ["an id that is an object", "a", { id: { order: 1 } }, /The id must be/],
  ["an id past 2^53", "a", { id: 2 ** 53 + 2 }, /The id .* lost digits/],
  ["a key past 2^53", 2 ** 53 + 2, {}, /lost digits/],
  ["an array of keys without an id", ["follow", "ann", "bob"], {}, /with an id/],
  ["a fingerprint that is missing", "a", { fingerprint: undefined }, /fingerprint is missing/],
  ["a fingerprint with a Map", "a", { fingerprint: { cart: new Map([[1, 2]]) } }, /compared.*Map/],
  ["a fingerprint that was not awaited", "a", { fingerprint: Promise.resolve("body") }, /compared.*Promise/],
  ["a fingerprint that is a function", "a", { fingerprint: () => "body" }, /compared.*function/],
  ["a fingerprint that is an Error", "a", { fingerprint: new Error("body") }, /compared.*Error/],
  ["a fingerprint that is a RegExp", "a", { fingerprint: { pattern: /a/ } }, /compared.*RegExp/],
  ["a fingerprint with private fields only", "a", { fingerprint: new Money() }, /compared.*Money/],
  ["a circular fingerprint", "a", { fingerprint: circular }, /compared.*circular/],
])("%s is refused before anything runs", async (_, key, options, cause) => {
  const { locks, requests } = await startProxy(store);
  const work = vi.fn();
  await expect(locks.once(key, options, work)).rejects.toThrow(cause);
  expect([work.mock.calls, requests]).toEqual([[], []]);
});

test.each([[""], [null], [{ id: 1 }], [Number.NaN]])("the caller %j is refused", async (caller) => {
  await expect(asAdapter({ caller }, 1)).rejects.toThrow(/The caller must be/);
  await expect(store.locks.forget("a", { caller })).rejects.toThrow(/The caller must be/);
});

test("work that commits and then throws does not run again, until it is forgotten", async () => {
  await store.redis.set("stock", 10);
  const order = () => failure(once((lease) => sell(lease).then(fail)));
  const codes = [(await order()).code, (await order()).code, (await order()).code];
  expect(codes).toEqual([undefined, "LOCK_RESULT_MISSING", "LOCK_RESULT_MISSING"]);
  expect([await store.redis.get("stock"), await store.locks.forget("a")]).toEqual(["9", true]);
  expect(await once(attemptOf)).toBe(1);
});

test("work that commits and then loses its link does not run again", async () => {
  await store.redis.set("stock", 10);
  const proxy = await startProxy(store);
  proxy.always("renew", hang);
  const first = await running("a", { ttl: "1s" }, { locks: proxy.locks, start: sell });
  expect(await codeOf(once({ wait: "1m" }, sell))).toBe("LOCK_RESULT_MISSING");
  expect([await codeOf(first.end(() => "sold")), await store.redis.get("stock")]).toEqual(["LOCK_LOST", "9"]);
});

test("a commit that Redis refused does not count as one", async () => {
  await store.redis.set("stock", "many");
  expect([await codeOf(once(sell)), await once(attemptOf)]).toEqual(["LOCK_COMMIT_FAILED", 2]);
});

test("a repeat waits for the result of work that has committed and still runs", async () => {
  const first = await running("a", {}, { start: sell });
  const repeat = once({ wait: "1m" }, sell);
  await Promise.race([store.queued("a", 1), repeat]);
  expect([await first.end(() => "sold"), await repeat]).toEqual(["sold", "sold"]);
});

test("the attempt counts tries that threw or died, and not a grant that was sent again", async () => {
  const proxy = await startProxy(store);
  const attempts = [];
  const note = ({ attempt }) => attempts.push(attempt);
  proxy.once("once", loseReply);
  await failure(proxy.locks.once("a", (lease) => note(lease) && fail()));
  const dead = await running("a", {}, { start: note });
  await store.locks.forceRelease("a");
  await once(note);
  await failure(dead.end(() => "late"));
  expect(attempts).toEqual([1, 2, 3]);
});

const decline = async (options) =>
  (await beginOnce(store.locks, "a", options)).run.decline({ returned: true });

test("a request that was declined can be mended and sent again", async () => {
  await decline({ fingerprint: "no address" });
  expect(await once({ fingerprint: "an address" }, attemptOf)).toBe(1);
});

test("a declined try leaves what an earlier try has recorded", async () => {
  await failure(once({ fingerprint: 1 }, fail));
  await decline({ fingerprint: false });
  expect(await codeOf(once({ fingerprint: 999 }, attemptOf))).toBe("LOCK_MISMATCH");
  expect(await once({ fingerprint: 1 }, attemptOf)).toBe(2);
});

test("a try that has committed counts, even if it is then declined", async () => {
  const { run } = await beginOnce(store.locks, "a");
  await sell(run.lease);
  await run.decline({ returned: true });
  expect(await codeOf(once(sell))).toBe("LOCK_RESULT_MISSING");
});

test("a late release of a declined try leaves the next try's record", async () => {
  const proxy = await startProxy(store);
  const deliverCopy = copying(proxy, "release");
  await (await beginOnce(proxy.locks, "a")).run.decline({ returned: true });
  const next = await running("a", { fingerprint: 1 });
  await deliverCopy();
  await failure(next.end(fail));
  expect(await once({ fingerprint: 1 }, attemptOf)).toBe(2);
});

test("a result takes its own repeats out of the queue, and the next request goes on", async () => {
  const proxy = await startProxy(store);
  const first = await running("a", { id: 1 });
  const asked = gate();
  proxy.once("once", ({ pass }) => pass());
  proxy.always("once", ({ pass }) => asked.then(pass));
  const repeat = proxy.locks.once("a", { id: 1, wait: "1m" }, () => "again");
  await store.queued("a", 1);
  await first.end(() => "first");
  expect(await once({ id: 2, wait: 0 }, () => "second")).toBe("second");
  asked.open();
  expect(await repeat).toBe("first");
});

test("a late copy that meets another request under its id leaves its holder the lock", async () => {
  const proxy = await startProxy(store);
  const deliverCopy = copying(proxy, "once");
  const first = await running("a", { id: "order" }, { locks: proxy.locks });
  await store.locks.forget("order");
  await store.locks.once("b", { id: "order" }, () => "b");
  await deliverCopy();
  expect(await store.locks.tryAcquire("a")).toBe(null);
  await first.end(() => "a");
});

test("work that was forgotten as it ran does not open a later result to other keys", async () => {
  const options = { name: "pay", id: "order" };
  const first = await running("a", options);
  await store.locks.forget("order", { name: "pay" });
  await store.locks.once("b", options, () => "for b");
  await failure(first.end((lease) => sell(lease).then(fail)));
  expect(await codeOf(once(options, () => "for a"))).toBe("LOCK_MISMATCH");
  expect(await store.locks.once("b", options, () => "again")).toBe("for b");
});

test("a request is remembered for as long as its work runs, however short its keep", async () => {
  const { world, at } = createStage();
  const options = { keep: "100ms", ttl: 400, wait: "1m" };
  at(1000, (locks, process) =>
    locks.once("a", options, (lease) => sell(lease).then(() => process.sleep(3000).then(fail))),
  );
  const repeat = at(1500, (locks) => locks.once("a", { ...options, keep: "1h" }, sell));
  const other = at(3500, (locks) => locks.once("b", { id: "a" }, sell));
  await world.run();
  expect([other.error?.code, repeat.error?.code]).toEqual(["LOCK_MISMATCH", "LOCK_RESULT_MISSING"]);
  expect(world.store.peek("stock").value).toBe("-1");
});

test("a grant that is sent again extends the request's record with the lease", async () => {
  const proxy = await startProxy(store);
  const deliverCopy = copying(proxy, "once");
  const first = await running("a", { keep: "1m", ttl: "1m" }, { locks: proxy.locks });
  const [record] = await store.redis.keys("lockstile:begun:*");
  await store.redis.pexpire(record, 30_000);
  await deliverCopy();
  expect(await store.redis.pttl(record)).toBeGreaterThan(60_000);
  await first.end(() => 1);
});
