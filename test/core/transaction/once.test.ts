// A transaction under `once` sells each order one time, and gives its repeats the first answer.
import { withLock } from "lockstile/lambda";
import { describe, expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { calling, upTo, useBatches } from "../batch/support.js";
import { createStage } from "../simulated.js";
import { copying, hang } from "../support.js";

const { store, transaction, together } = useBatches();
const stock = (count, sku = "a") => store.redis.set(`stock:${sku}`, count);
const left = async (sku = "a") => Number(await store.redis.get(`stock:${sku}`));
const mismatch = { code: "LOCK_MISMATCH", statusCode: 422, differences: ["fingerprint"] };

function sellOne({ sku = "a" }, tx) {
  const count = Number(tx.value(`stock:${sku}`));
  if (count < 1) throw Object.assign(new Error("Sold out"), { statusCode: 409 });
  tx.set(`stock:${sku}`, count - 1);
  return { left: count - 1 };
}
const OPTIONS = { name: "sell", key: ({ sku = "a" }) => sku, read: ({ sku = "a" }) => [`stock:${sku}`] };
const shop = ({ locks = undefined, once = {}, ...options } = {}) =>
  transaction({ ...OPTIONS, once: { id: ({ id }) => id, ...once }, ...options }, sellOne, locks);

test("a repeat gets the first answer in one request, and ends as replayed", async () => {
  await stock(5);
  const outcomes = [];
  const onEvent = ({ type, outcome }) => type === "ended" && outcomes.push(outcome);
  const { locks, requests } = await startProxy(store, { locks: { onEvent } });
  const sell = shop({ locks });
  const answers = [await sell({ id: 1, note: "", n: 2 }), await sell({ n: 2, note: "", id: 1 })];
  expect([answers, await left()]).toEqual([[{ left: 4 }, { left: 4 }], 4]);
  expect([requests, outcomes]).toEqual([
    ["combine", "commit", "combine"],
    ["ok", "replayed"],
  ]);
});

test("an order alone bills 14 commands, and its repeat 3", async () => {
  const { world, at } = createStage();
  const call = at(1000, async (locks, process) => {
    const redis = process.connect();
    const sell = shop({ locks });
    await redis.set("stock:a", 5);
    await sell({ id: "warm-up" });
    const before = world.store.billed;
    const billed = () => world.store.billed - before;
    return [await sell({ id: 1 }).then(billed), await sell({ id: 1 }).then(billed)];
  });
  await world.run();
  expect(call.value).toEqual([14, 14 + 3]);
});

test("repeats in one batch, and across its rounds, are sold once and are not told sold out", async () => {
  await stock(2);
  const results = await together(calling(shop(), ...[1, 1, 2, 1, 3, 2].map((id) => ({ id }))));
  const [first, second] = [{ left: 1 }, { left: 0 }];
  expect(results).toMatchObject([first, first, second, first, { statusCode: 409 }, second]);
  expect(await left()).toBe(0);
});

test("a repeat that queued before its result was stored is not told sold out of the unit that it has bought", async () => {
  await stock(1);
  const results = await together(calling(shop({ maxSize: 1 }), { id: 1 }, { id: 1 }, { id: 1 }));
  expect([results, await left()]).toEqual([Array(3).fill({ left: 0 }), 0]);
});

test("a holder whose result is stored while it waits still serves its followers", async () => {
  await stock(5);
  const proxy = await startProxy(store);
  proxy.once("commit", ({ pass }) => shop({ key: "another lock" })({ id: 1 }).then(pass));
  const results = await together(calling(shop({ locks: proxy.locks }), { id: 1 }, { id: 2 }, { id: 3 }));
  expect([results, await left()]).toEqual([[{ left: 4 }, { left: 3 }, { left: 2 }], 2]);
});

test("one id for two items at once buys one of them, and the other is a mismatch", async () => {
  await Promise.all([stock(20, "tea"), stock(20, "cup")]);
  const sell = shop();
  const pairs = await Promise.all(
    upTo(20).map((id) =>
      Promise.all(
        ["tea", "cup"].map((sku) =>
          sell({ id, sku }).then(
            () => "sold",
            ({ code }) => code,
          ),
        ),
      ),
    ),
  );
  expect(pairs.map((pair) => pair.toSorted())).toEqual(Array(20).fill(["LOCK_MISMATCH", "sold"]));
  expect((await left("tea")) + (await left("cup"))).toBe(20);
});

test("another input under an id is a mismatch, in a batch too, unless the fingerprint leaves the difference out", async () => {
  await stock(5);
  expect(await together(calling(shop(), { id: 1, at: 1 }, { id: 1, at: 2 }))).toMatchObject([
    { left: 4 },
    mismatch,
  ]);
  expect(await failure(shop()({ id: 1, at: 3 }))).toMatchObject(mismatch);
  expect(await shop({ once: { fingerprint: false } })({ id: 1, at: 4 })).toEqual({ left: 4 });
  const bySku = shop({ once: { fingerprint: ({ sku }) => sku } });
  expect([await bySku({ id: 2, sku: "a", at: 1 }), await bySku({ id: 2, sku: "a", at: 2 })]).toEqual([
    { left: 3 },
    { left: 3 },
  ]);
});

test("two users with one order id each buy their own unit", async () => {
  await stock(5);
  const sell = shop({ once: { caller: ({ user }) => user } });
  const orders = ["ann", "bob", "ann"].map((user) => ({ id: 1, user }));
  expect(await together(calling(sell, ...orders))).toEqual([{ left: 4 }, { left: 3 }, { left: 4 }]);
});

test("a throw stores nothing, and a result without writes is stored", async () => {
  expect((await failure(shop()({ id: 1 }))).statusCode).toBe(409);
  await stock(1);
  expect(await shop()({ id: 1 })).toEqual({ left: 0 });

  const look = transaction({ read: ["n"], once: { id: () => "look" } }, (_, tx) => tx.value("n"));
  expect([await look(), await store.redis.set("n", 1).then(() => look())]).toEqual([null, null]);
});

test("an order whose function died after its commit is not sold again by its retry", async () => {
  await stock(5);
  const proxy = await startProxy(store, { locks: { timeout: 200, onEvent() {} } });
  proxy.once("commit", ({ apply }) => proxy.always("*", hang) && apply());
  expect((await failure(shop({ locks: proxy.locks })({ id: 1 }))).applied).toBe("unknown");
  expect([await shop()({ id: 1 }), await left()]).toEqual([{ left: 4 }, 4]);
});

test("a handler under once that fails after its transaction sells one unit, and gives the first answer", async () => {
  await stock(5);
  const sell = shop();
  const handler = withLock(
    { locks: store.locks, key: "orders", once: { id: ({ id }) => id } },
    async (order, { lease }) => {
      const sale = await sell(order);
      if (lease.attempt === 1) throw new Error("The mail server is down");
      return sale;
    },
  );
  const context = { getRemainingTimeInMillis: () => 60_000 };
  await expect(handler({ id: 1 }, context)).rejects.toThrow(/mail server/);
  expect([await handler({ id: 1 }, context), await left()]).toEqual([{ left: 4 }, 4]);
});

test("a result lasts for a day, or for keep, and forget finds it by the transaction's name", async () => {
  await stock(5);
  const lifetime = async () => store.redis.pttl((await store.redis.keys("lockstile:result:*"))[0]);
  const sell = (once) => shop({ once: { caller: "ann", ...once } })({ id: 1 });
  await sell();
  expect(await lifetime()).toBeGreaterThan(86_000_000);
  expect(await store.locks.forget(1, { name: "transaction:sell", caller: "ann" })).toBe(true);
  expect(await sell({ keep: "1h" })).toEqual({ left: 3 });
  expect(await lifetime()).toBeLessThanOrEqual(3_600_000);
});

test("a late copy of a repeat sells nothing after its result is forgotten", async () => {
  await stock(5);
  await shop()({ id: 1 });
  const proxy = await startProxy(store);
  const deliverCopy = copying(proxy, "combine");
  await shop({ locks: proxy.locks })({ id: 1 });
  await store.locks.forget(1, { name: "transaction:sell" });
  await deliverCopy();
  expect([await store.locks.inspect("a"), await left()]).toMatchObject([{ holders: [], waiters: [] }, 4]);
});

test("a version in captures keeps the results", async () => {
  await stock(5);
  await shop()({ id: 1 });
  expect([await shop({ captures: [2], once: { caller: false } })({ id: 1 }), await left()]).toEqual([
    { left: 4 },
    4,
  ]);
});

describe("bad input", () => {
  test.each([
    [{ once: true }, /once must be an object with an id/],
    [{ once: { keep: "1d" } }, /once must be an object with an id/],
    [{ once: { id: () => 1, keep: 3600 } }, /keep needs a unit/],
    [{ once: { id: () => 1, name: "x" } }, /Unknown option "name"/],
    [{ once: { id: () => 1, caller: true } }, /caller must be/],
    [{ once: { id: () => 1 }, captures: ["acme"] }, /caller: false/],
  ])("the options %j are refused when the transaction is made", (options, cause) => {
    expect(() => transaction({ ...OPTIONS, ...options }, sellOne)).toThrow(cause);
  });

  test.each([
    ["no id", {}, {}, /id/],
    ["no caller", { caller: ({ user }) => user }, { id: 1 }, /caller/],
    ["no fingerprint", { fingerprint: ({ body }) => body }, { id: 1 }, /fingerprint/],
  ])("an order with %s is refused before anything is sent", async (_, once, order, cause) => {
    const { locks, requests } = await startProxy(store);
    const error = await failure(shop({ locks, once })(order));
    expect([error.code, error.message, requests]).toEqual(["LOCK_BAD_KEY", expect.stringMatching(cause), []]);
  });
});
