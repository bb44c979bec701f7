// Who is served together, and what the work and each caller get.
import { AsyncLocalStorage } from "node:async_hooks";
import middy from "@middy/core";
import httpErrorHandler from "@middy/http-error-handler";
import { path } from "lockstile";
import { describe, expect, test, vi } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { lockKeys, serverError, sleep } from "../support.js";
import { calling, failed, upTo, useBatches } from "./support.js";

const { store, doubling, together } = useBatches();

test("a lone call is a batch of one, in two requests", async () => {
  await store.redis.set("stock", 10);
  const { locks, requests } = await startProxy(store);
  const sell = locks.batch({ name: "sell", key: "tea", read: ["stock"] }, (counts, lease) => ({
    results: counts.map(() => "sold"),
    writes: [["SET", "stock", Number(lease.value("stock")) - counts[0]]],
  }));
  expect([await sell(3), await store.redis.get("stock"), requests]).toEqual([
    "sold",
    "7",
    ["combine", "commit"],
  ]);
  expect(await store.locks.inspect("tea")).toMatchObject({ holders: [] });
});

test.each(["working", "absent"])(
  "the holder serves waiters of other clients in order, with push %s",
  async (push) => {
    const proxy = await startProxy(store);
    if (push === "absent") proxy.always("subscribe", serverError);
    const batches = [];
    const [one, other] = [doubling({}, { batches }), doubling({}, { batches, locks: proxy.locks })];
    expect(await together([...calling(other, 1), ...calling(one, 2, 3), ...calling(other, 4)])).toEqual([
      2, 4, 6, 8,
    ]);
    expect(batches).toEqual([[1, 2, 3, 4]]);
    expect(await store.locks.inspect("a")).toMatchObject({ holders: [], waiters: [] });
    for (const key of await lockKeys(store)) expect(await store.redis.pttl(key)).toBeGreaterThan(0);
  },
);

test("a hundred buyers of one process get fifty items, and nobody is served twice", async () => {
  await store.redis.set("stock", 50);
  const seen = [];
  const sell = store.locks.batch(
    { name: "sell to many", key: "tea", read: ["stock"], wait: "1m" },
    (buyers, lease) => {
      seen.push(...buyers);
      const left = Number(lease.value("stock"));
      const sold = Math.min(left, buyers.length);
      return {
        results: buyers.map((buyer, at) => ({ buyer, sold: at < sold })),
        writes: [["SET", "stock", left - sold]],
      };
    },
  );
  const buyers = Array.from({ length: 100 }, (_, index) => index);
  const results = await Promise.all(buyers.map((buyer) => sell(buyer)));
  expect(results.map(({ buyer }) => buyer)).toEqual(buyers);
  expect([results.filter(({ sold }) => sold).length, await store.redis.get("stock")]).toEqual([50, "0"]);
  expect(seen.sort((one, other) => one - other)).toEqual(buyers);
});

describe("a holder takes its inputs from behind other waiters", () => {
  test.each([
    ["a plain lock", (note) => store.locks.run("a", { wait: "1m" }, note)],
    ["a shared lock", (note) => store.locks.run("a", { mode: "shared", wait: "1m" }, note)],
    ["a batch of another name", (note) => doubling({ name: "other" }, { work: () => [note()] })(0)],
    ["a batch on more keys", (note) => doubling({ key: ["a", "b"] }, { work: () => [note()] })(0)],
  ])("such as %s, which goes next", async (_, other) => {
    const batch = doubling();
    await together([
      ...calling(batch, 1, 2),
      () => other(() => batch.batches.push("other")),
      ...calling(batch, 3, 4),
    ]);
    expect(batch.batches).toEqual([[1, 2, 3, 4], "other"]);
  });

  test("so two names that alternate take two turns", async () => {
    const batches = [];
    const names = ["old", "new"].map((name) => doubling({ name }, { batches }));
    expect(await together(upTo(6).map((input) => () => names[input % 2](input)))).toEqual([
      0, 2, 4, 6, 8, 10,
    ]);
    expect(batches).toEqual([
      [0, 2, 4],
      [1, 3, 5],
    ]);
  });

  test.each([
    ["its second key", ["a", "b"], "b"],
    ["an ancestor", path("w", "a"), "w"],
    ["a descendant", "a", path("a", "below")],
  ])("such as one for %s, which goes next", async (_, key, otherKey) => {
    const batch = doubling({ key });
    const first = [key].flat()[0];
    const holder = await store.locks.acquire(key);
    const calls = [];
    for (const input of [1, 2, 3, 4]) {
      calls.push(batch(input));
      await store.queued(first, input);
      if (input !== 2) continue;
      calls.push(store.locks.run(otherKey, { wait: "1m" }, () => batch.batches.push("other")));
      await store.queued(otherKey, otherKey === "b" ? 3 : 2);
    }
    await holder.release();
    await Promise.all(calls);
    expect(batch.batches).toEqual([[1, 2, 3, 4], "other"]);
  });
});

test("the same keys in another order are one batch, and its followers leave every queue", async () => {
  const batch = doubling({ key: (input) => (input % 2 ? ["a", path("w", "b")] : [path("w", "b"), "a"]) });
  await together(calling(batch, 1, 2, 3));
  expect(batch.batches).toEqual([[1, 2, 3]]);
  await using all = await store.locks.tryAcquire(["a", "w"]);
  expect(all).not.toBe(null);
});

test("maxSize cuts a batch, whose inputs are in order of arrival, whoever leads it", async () => {
  const batch = doubling({ maxSize: 3 });
  await together(calling(batch, ...upTo(8)));
  const [first, second, third] = batch.batches;
  expect([first, second.length, third.length]).toEqual([[0, 1, 2], 3, 2]);
  // Only a leader's own input can pass others.
  expect([second.slice(0, 2), third[0] < third[1]]).toEqual([[3, 4], true]);
});

test("the lease has the keys to read of all inputs, by name only, and nothing that ends it", async () => {
  await store.redis.mset({ "price:1": "10", "price:3": "30" });
  const work = (ids, lease) =>
    ids.map((id) => [lease.value(`price:${id}`), Object.keys(lease).sort().join()]);
  const results = await together(calling(doubling({ read: (id) => [`price:${id}`] }, { work }), 1, 2, 3));
  expect(results).toEqual(["10", null, "30"].map((price) => [price, "signal,token,value"]));
});

test("a key that cannot be read rejects only the call that named it", async () => {
  await store.redis.hset("price:2", { net: 1 });
  const batch = doubling({ read: (id) => [`price:${id}`] });
  const [first, second, third] = await together(calling(batch, 1, 2, 3));
  expect([first, third, batch.batches]).toEqual([2, 6, [[1, 3]]]);
  expect(second).toMatchObject({ name: "TypeError", message: expect.stringContaining('"price:2"') });
});

test("everyone sees inputs and results as JSON gives them back, and an Error rejects one call", async () => {
  const work = (inputs) =>
    inputs.map(({ at, id }) => (id % 2 ? { at, now: new Date(0) } : new RangeError(`no ${id}`)));
  const batch = doubling({}, { work });
  const at = new Date(0);
  const results = await together(calling(batch, { id: 1, at }, { id: 2, at }, { id: 3, at }));
  const text = at.toISOString();
  const refused = (message) => expect.objectContaining({ name: "RangeError", message });
  expect(results).toEqual([{ at: text, now: text }, refused("no 2"), { at: text, now: text }]);
  expect(await failure(batch({ id: 4 }))).toEqual(refused("no 4"));
});

test("results that are promises are awaited under the lock, and a rejection rejects one call", async () => {
  const work = (ids) =>
    ids.map(async (id) =>
      id === 2 ? Promise.reject("no 2") : (await store.locks.inspect("a")).holders.length,
    );
  expect(await together(calling(doubling({}, { work }), 1, 2, 3))).toEqual([1, new Error("no 2"), 1]);
});

test("work that sorts its bids in place is refused, and tells nobody that it won", async () => {
  const work = (bids) => bids.sort((one, other) => other - one).map((_, rank) => (rank ? "lost" : "won"));
  const refused = { ...failed("unknown"), cause: { message: expect.stringMatching(/read.only/) } };
  expect(await together(calling(doubling({}, { work }), 10, 30, 20))).toMatchObject(Array(3).fill(refused));
});

test("callers who read the same key each get their own credit", async () => {
  await store.redis.mset({ "credit:bob": "5", "credit:ann": "900" });
  const work = (users, lease) => users.map((user) => lease.value(`credit:${user}`));
  const batch = doubling({ read: (user) => [`credit:${user}`] }, { work });
  expect(await together(calling(batch, "bob", "bob", "ann"))).toEqual(["5", "5", "900"]);
});

test("the work sees the async context of its definition, and each caller keeps its own", async () => {
  const tenant = new AsyncLocalStorage();
  const work = async (rows) => {
    await sleep(1);
    return rows.map(() => tenant.getStore());
  };
  const save = tenant.run("start-up", () => doubling({}, { work }));
  const saveAs = (name) => () => tenant.run(name, async () => [await save(1), tenant.getStore()]);
  const tenants = ["acme", "globex", "initech"];
  expect(await together(tenants.map(saveAs))).toEqual(tenants.map((name) => ["start-up", name]));
});

test("an error among the results answers with its status behind http-error-handler", async () => {
  const soldOut = Object.assign(new Error("Sold out"), { statusCode: 409, expose: true });
  const sell = doubling({}, { work: (ids) => ids.map((id) => (id === 2 ? { statusCode: 201 } : soldOut)) });
  const handler = middy()
    .use(httpErrorHandler({ logger: false }))
    .handler(({ id }) => sell(id));
  const refused = { statusCode: 409, body: "Sold out" };
  const answers = await together([1, 2, 3].map((id) => () => handler({ id }, {})));
  expect(answers).toMatchObject([refused, { statusCode: 201 }, refused]);
});

describe("one name", () => {
  const options = { name: "stock", key: "a", wait: "1m" };
  const sell = (counts) => counts.map((count) => `sold ${count}`);
  const restock = (counts) => counts.map((count) => `added ${count}`);

  test("is refused for other work, also where both are bound methods", async () => {
    const { locks } = await startProxy(store);
    locks.batch(options, sell);
    expect(() => locks.batch(options, restock)).toThrow(/"stock" .*one piece of work/);
    expect(() => locks.transaction(options, (count) => count)).toThrow(/one piece of work/);
    locks.batch({ ...options, name: "bound" }, sell.bind(null));
    expect(() => locks.batch({ ...options, name: "bound" }, restock.bind(null))).toThrow(/one piece of work/);
  });

  test("may be defined anew by each request that says what it captures", async () => {
    const handle = (count) =>
      store.locks.batch({ ...options, captures: [] }, (counts) => counts.map(() => counts))(count);
    expect(await together(calling(handle, 1, 2))).toEqual([
      [1, 2],
      [1, 2],
    ]);
  });

  test("never lets a batch of one function serve a transaction of another", async () => {
    const [one, other] = [await startProxy(store), await startProxy(store)];
    const batch = one.locks.batch(options, sell);
    const transaction = other.locks.transaction(options, (count) => `added ${count}`);
    expect(await together([...calling(batch, 1), ...calling(transaction, 50)])).toEqual([
      "sold 1",
      "added 50",
    ]);
  });
});

test("waitUntil gets a promise that lasts as long as the call, and never rejects", async () => {
  const batch = doubling({}, { work: () => sleep(20, [2, new Error("no")]) });
  const ends = [];
  const keep = (promise) => ends.push(promise.then(() => batch.batches.length));
  const results = await together([1, 2].map((input) => () => batch(input, { waitUntil: keep })));
  expect([results, await Promise.all(ends)]).toEqual([
    [2, new Error("no")],
    [1, 1],
  ]);
});

test("by default a dead holder keeps the lock for 5 s at most, and for 3 s in a transaction", async () => {
  const proxy = await startProxy(store);
  const timesLeft = [];
  proxy.always("commit", async ({ pass }) => {
    timesLeft.push((await store.locks.inspect("a")).holders[0].timeLeft);
    pass();
  });
  await proxy.locks.batch({ name: "batch", key: "a" }, (results) => ({ results, writes: [["INCR", "n"]] }))(
    1,
  );
  await proxy.locks.transaction({ name: "transaction", key: "a" }, (_, tx) => tx.write(["INCR", "n"]))(1);
  expect(timesLeft[0]).toBeLessThanOrEqual(5000);
  expect(timesLeft[1]).toBeLessThanOrEqual(3000);
});

test.each([
  [{ name: "" }, /name/],
  [{ maxSize: 0 }, /maxSize/],
  [{ mode: "shared" }, /"mode"/],
  [{ ttl: 5 }, /ttl/],
  [{ key: undefined }, /key/],
])("the options %j are refused when the batch is made", (options, cause) => {
  expect(() => store.locks.batch({ name: "n", key: "a", ...options }, vi.fn())).toThrow(cause);
});
