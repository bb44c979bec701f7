import { field } from "lockstile";
import { describe, expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { TCP_LIBRARY } from "../../support/tcp.js";
import { calling, failed, upTo, useBatches } from "../batch/support.js";
import { hang, loseReply } from "../support.js";

const { store, together, transaction } = useBatches();

/** Sells one unit to each order. `also` does more for an order, once it has made its writes. */
function shop({ locks = store.locks, also = (_order, _tx) => undefined, ...options } = {}) {
  return locks.transaction(
    { name: "sell", key: "a", captures: [], read: ["stock"], wait: "1m", ...options },
    (order, tx) => {
      const left = Number(tx.value("stock")) - 1;
      if (left < 0) return "sold out";
      tx.set("stock", left);
      tx.write(["RPUSH", "to-ship", order]);
      return also(order, tx) ?? left;
    },
  );
}

const stock = (count) => store.redis.set("stock", count);
const books = async () => ({
  stock: Number(await store.redis.get("stock")),
  shipped: await store.redis.lrange("to-ship", 0, -1),
});
const onlyFor = (bad, action) => (order, tx) => (order === bad ? action(tx) : undefined);

test("a lone order takes two requests, also where it writes nothing", async () => {
  await stock(1);
  const { locks, requests } = await startProxy(store);
  const sell = shop({ locks });
  expect([await sell("ann"), await sell("bob")]).toEqual([0, "sold out"]);
  expect(requests).toEqual(["combine", "commit", "combine", "release"]);
  expect(await books()).toEqual({ stock: 0, shipped: ["ann"] });
});

test("each order of two functions sees what those before it have set, and all land in one commit", async () => {
  await stock(3);
  const { locks, requests } = await startProxy(store);
  const [here, there] = [shop({ locks }), shop()];
  const results = await together([...calling(here, "ann"), ...calling(there, "bob", "cy", "di")]);
  expect(results).toEqual([2, 1, 0, "sold out"]);
  expect(await books()).toEqual({ stock: 0, shipped: ["ann", "bob", "cy"] });
  expect(requests.filter((name) => name === "commit")).toHaveLength(1);
});

test("carts under one key, each with its own keys to read, are sold whole or not at all", async () => {
  await store.redis.mset({ tea: 2, cup: 1, pot: 1 });
  const buy = store.locks.transaction(
    { name: "carts", key: "a", read: (skus) => skus, wait: "1m" },
    (skus, tx) => {
      for (const sku of skus) {
        if (tx.value(sku) === "0") throw new Error(`No ${sku}`);
        tx.set(sku, Number(tx.value(sku)) - 1);
      }
      return "sold";
    },
  );
  const results = await together(calling(buy, ["tea", "cup"], ["pot", "cup"], ["pot", "tea"], ["tea"]));
  expect(results).toEqual(["sold", new Error("No cup"), "sold", new Error("No tea")]);
  expect(await store.redis.mget("tea", "cup", "pot")).toEqual(["0", "0", "0"]);
});

describe.each(["ann", "bob"])("the bad order of %s fails alone, and leaves no write", (bad) => {
  const throwing = (reason) => () => {
    throw reason;
  };
  const typeError = (message) => ({ name: "TypeError", message: expect.stringMatching(message) });
  const refused = (message) => ({
    code: "LOCK_COMMIT_FAILED",
    applied: 0,
    message: expect.stringMatching(message),
  });
  const conflict = { message: "Barred", statusCode: 409, code: "BARRED", expose: true };

  test.each([
    ["lacks a field", () => bad.address.city, typeError(/city/)],
    ["returns an error", () => Object.assign(new Error(), conflict), conflict],
    ["throws a plain object", throwing(conflict), conflict],
    ["throws what has no text", throwing(Object.create(null)), { name: "Error" }],
    ["awaits", async (tx) => tx.set("late", await 1), typeError(/synchronous.*locks\.batch/)],
    ["writes undefined", (tx) => tx.write(["SET", "x", undefined]), typeError(/command/)],
    ["sets NaN", (tx) => tx.set("stock", Number.NaN), typeError(/finite/)],
    ["returns too much", () => "x".repeat(70_000), typeError(/result takes more/)],
    ["returns a BigInt", () => ({ total: 1n }), typeError(/result cannot be written as JSON/)],
    ["gives a ttl without a unit", (tx) => tx.set("x", 1, { ttl: 60 }), typeError(/^ttl needs a unit/)],
    ["gives Redis's own option", (tx) => tx.set("x", 1, { ex: 60 }), typeError(/Unknown option "ex"/)],
    ["gives a ttl in place of options", (tx) => tx.set("x", 1, "1d"), typeError(/options must be an object/)],
    ["gives a field a ttl", (tx) => tx.set(field("h", "f"), 1, { ttl: "1d" }), typeError(/ttl .* field/)],
    [
      "keeps the expiry of a key that it does not read",
      (tx) => tx.set("x", 1, { ttl: "keep" }),
      typeError(/"x"/),
    ],
    ["names no field", (tx) => tx.set(field("h", undefined), 1), { code: "LOCK_BAD_KEY" }],
    ["deletes what is no key", (tx) => tx.delete({ key: "h", name: "f" }), typeError(/key of tx.delete/)],
    [
      "sets a field of a string that it reads",
      (tx) => tx.set(field("stock", "f"), 1),
      typeError(/cannot be set/),
    ],
    ["sets a field of a list", (tx) => tx.set(field("to-ship", "f"), 1), refused(/^HSET failed: WRONGTYPE/)],
    ["reads a key that it did not name", (tx) => tx.value("price"), typeError(/"price"/)],
    ["writes to a key that is read", (tx) => tx.write(["DECR", "stock"]), typeError(/tx\.set/)],
    [
      "meets a key of another type",
      (tx) => tx.write(["INCR", "to-ship"]),
      refused(/^INCR failed: WRONGTYPE/),
    ],
    ["gives Redis a bad argument", (tx) => tx.write(["ZADD", "ranks", "high", bad]), refused(/^ZADD failed/)],
  ])("where it %s", async (_, action, error) => {
    await stock(5);
    const orders = ["ann", "bob", "cy"];
    const results = await together(calling(shop({ also: onlyFor(bad, action) }), ...orders));
    expect(results).toMatchObject([4, 3].toSpliced(orders.indexOf(bad), 0, error));
    expect(await books()).toEqual({ stock: 3, shipped: orders.filter((order) => order !== bad) });
  });
});

test("several refused orders each fail alone, and the work gets the others' inputs unchanged", async () => {
  await store.redis.hset("broken", { field: 1 });
  const count = store.locks.transaction({ name: "count", key: "a", wait: "1m" }, (order, tx) => {
    tx.write(["INCR", order.keys.pop()]);
    return "counted";
  });
  const keys = ["broken", "sound", "broken", "sound", "broken"];
  const results = await together(keys.map((key) => () => count({ keys: [key] })));
  expect(results).toMatchObject(keys.map((key) => (key === "sound" ? "counted" : { applied: 0 })));
  expect(await store.redis.get("sound")).toBe("2");
});

// Only Upstash has this limit.
test.skipIf(TCP_LIBRARY)("an order that is too large for any request fails alone", async () => {
  await stock(5);
  const sell = shop({ ttl: "1m", also: onlyFor("bob", (tx) => tx.set("page", "x".repeat(11e6))) });
  const tooLarge = { code: "LOCK_COMMIT_FAILED", applied: 0, message: expect.stringMatching(/larger/) };
  expect(await together(calling(sell, "ann", "bob", "cy"))).toMatchObject([4, tooLarge, 3]);
  await store.expectOversized();
  expect(await books()).toEqual({ stock: 3, shipped: ["ann", "cy"] });
});

test("a tx that is kept refuses writes once its work has returned", async () => {
  await stock(5);
  const kept = [];
  const sell = shop({ also: (_, tx) => (kept.push(tx) > 1 ? kept[0].set("stock", 99) : undefined) });
  const late = { message: expect.stringMatching(/before the work returns/) };
  expect(await together(calling(sell, "ann", "bob"))).toMatchObject([4, late]);
  expect(await books()).toEqual({ stock: 4, shipped: ["ann"] });
});

describe("the others are each sold once", () => {
  /** Ann's function holds the lock for three orders, and `spoil` meets its commit. */
  async function sellWith(spoil) {
    await stock(5);
    const proxy = await startProxy(store, { locks: { timeout: 500, onEvent() {} } });
    proxy.once("commit", (fault) => spoil(fault, proxy));
    const sell = shop();
    const [ann, ...others] = await together([
      ...calling(shop({ locks: proxy.locks, ttl: "2s" }), "ann"),
      ...calling(sell, "bob", "cy"),
    ]);
    const { stock: left, shipped } = await books();
    return { ann, others: others.toSorted(), left, shipped: shipped.toSorted() };
  }

  test("when their holder dies before its commit", async () => {
    expect(await sellWith((_, proxy) => proxy.always("*", hang))).toMatchObject({
      ann: failed("unknown"),
      others: [3, 4],
      left: 3,
      shipped: ["bob", "cy"],
    });
  });

  test("when their holder dies after its commit", async () => {
    const dieAfter = ({ apply }, proxy) => proxy.always("*", hang) && apply();
    expect(await sellWith(dieAfter)).toMatchObject({
      ann: failed("unknown"),
      others: [2, 3],
      left: 2,
      shipped: ["ann", "bob", "cy"],
    });
  });

  test.each([
    ["the reply to the commit is lost", loseReply],
    ["the lock is released by force", ({ pass }) => store.locks.forceRelease("a").then(pass)],
  ])("and so is the holder, when %s", async (_, spoil) => {
    const { ann, others, ...rest } = await sellWith(spoil);
    expect([ann, ...others].toSorted()).toEqual([2, 3, 4]);
    expect(rest).toEqual({ left: 2, shipped: ["ann", "bob", "cy"] });
  });
});

test("a holder whose own order was not in an unanswered commit is served", async () => {
  const proxy = await startProxy(store, { locks: { timeout: 500, onEvent() {} } });
  // The restock sends Ann's order to the back, so that the second commit has only Bob's.
  proxy.once("commit", ({ pass }) => store.redis.set("stock", 5).then(pass));
  const hangUntilRelease = ({ pass }) => proxy.requests.includes("release") && pass();
  let bobsRuns = 0;
  const sell = (locks) =>
    transaction(
      { ttl: "3s", read: (buyer) => [buyer === "ann" ? "stock" : "other"] },
      (buyer, tx) => {
        if (buyer === "bob" && ++bobsRuns === 2) proxy.always("commit", hangUntilRelease);
        tx.write(["RPUSH", "to-ship", buyer]);
        return tx.value(buyer === "ann" ? "stock" : "other");
      },
      locks,
    );
  const results = await together([...calling(sell(proxy.locks), "ann"), ...calling(sell(), "bob")]);
  expect([results, (await books()).shipped.toSorted()]).toEqual([
    ["5", null],
    ["ann", "bob"],
  ]);
});

test("on defaults, orders that queue behind a dead holder are not told busy", async () => {
  await stock(5);
  const proxy = await startProxy(store, { locks: { timeout: 500, onEvent() {} } });
  proxy.always("commit", hang);
  proxy.always("renew", hang);
  proxy.always("release", hang);
  const doomed = failure(shop({ locks: proxy.locks })("ann"));
  await expect.poll(() => proxy.requests).toContain("commit");
  const sell = shop({ wait: undefined });
  expect((await Promise.all([sell("bob"), sell("cy")])).toSorted()).toEqual([3, 4]);
  expect(await doomed).toMatchObject(failed("unknown"));
});

describe("an order whose batches all lose the lock", () => {
  async function losingEveryLease(onLoss = () => {}) {
    await stock(5);
    const proxy = await startProxy(store, { locks: { onEvent() {} } });
    proxy.always("commit", ({ pass }) => store.locks.forceRelease("a").then(onLoss).then(pass));
    const seen = [];
    return { seen, sell: shop({ locks: proxy.locks, also: (order) => void seen.push(order) }) };
  }

  test("is offered five times, and then told that it had no effect", async () => {
    const { seen, sell } = await losingEveryLease();
    expect(await together(calling(sell, "ann", "bob"))).toMatchObject([failed(0), failed(0)]);
    expect(seen.toSorted()).toEqual(["ann", "bob"].flatMap((order) => upTo(5).map(() => order)));
    expect(await books()).toEqual({ stock: 5, shipped: [] });
  });

  test("is not offered again once its signal has aborted", async () => {
    const cancel = new AbortController();
    const { seen, sell } = await losingEveryLease(() => cancel.abort("stop"));
    expect([await failure(sell("ann", { signal: cancel.signal })), seen]).toEqual(["stop", ["ann"]]);
  });
});
