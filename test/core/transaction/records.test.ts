// A transaction on real records: expiries, hashes and other commands. In a crowd it does what it does alone.
import fc from "fast-check";
import { field } from "lockstile";
import { describe, expect, test } from "vitest";
import { forAll } from "../../properties/support.js";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { calling, upTo, useBatches } from "../batch/support.js";

const { store, transaction, together } = useBatches();
const HOUR = 3_600_000;
const hoursLeft = async (key) => store.redis.pttl(key).then((ms) => (ms < 0 ? ms : Math.round(ms / HOUR)));
const needsTtl = { name: "TypeError", message: expect.stringMatching(/"allowance".*"keep".*"1d".*"none"/) };

describe("an allowance that expires", () => {
  const spend = () =>
    transaction({ read: ["allowance"] }, (ttl, tx) => {
      const old = tx.value("allowance");
      tx.set("allowance", Number(old) + 1, { ttl: ttl === "renew" ? (old === null ? "5h" : "keep") : ttl });
      return Number(old) + 1;
    });
  const state = async () => [await store.redis.get("allowance"), await hoursLeft("allowance")];

  test.each([
    ["keep", ["8", 2]],
    ["none", ["8", -1]],
    ["3h", ["8", 3]],
  ])("is set with the ttl %j", async (ttl, after) => {
    await store.redis.set("allowance", 7, { px: 2 * HOUR });
    await spend()(ttl);
    expect(await state()).toEqual(after);
  });

  test("is not set without a ttl, and the others of its batch are served", async () => {
    await store.redis.set("allowance", 7, { px: 2 * HOUR });
    expect(await failure(spend()())).toMatchObject(needsTtl);
    expect(await together(calling(spend(), "keep", undefined, "keep"))).toMatchObject([8, needsTtl, 9]);
    expect(await state()).toEqual(["9", 2]);
  });

  test("has the expiry that an earlier input of the batch gave it or took away", async () => {
    const results = await together(calling(spend(), "renew", undefined, "renew"));
    expect([results, await state()]).toMatchObject([
      [1, needsTtl, 2],
      ["2", 5],
    ]);
    expect(await together(calling(spend(), "none", undefined, "keep"))).toEqual([3, 4, 5]);
    expect(await state()).toEqual(["5", -1]);
  });

  test("is not kept for ever when it is missing, or expires before the commit", async () => {
    const missing = { name: "TypeError", message: expect.stringContaining('old === null ? "1d" : "keep"') };
    expect(await failure(spend()("keep"))).toMatchObject(missing);

    await store.redis.set("allowance", 7, { px: HOUR });
    const proxy = await startProxy(store);
    proxy.once("commit", ({ pass }) => store.redis.del("allowance").then(pass));
    const reset = transaction(
      { read: ["allowance"] },
      (_, tx) => tx.set("allowance", 0, { ttl: "keep" }),
      proxy.locks,
    );
    expect([await failure(reset()), await state()]).toMatchObject([missing, [null, -2]]);
  });
});

test("a voucher is deleted by its first use, which leaves a receipt for 30 days", async () => {
  await store.redis.set("voucher", 5, { px: HOUR });
  const redeem = transaction({ read: ["voucher"] }, (user, tx) => {
    const value = tx.value("voucher");
    if (value === null) return null;
    tx.delete("voucher");
    tx.set(`receipt:${user}`, value, { ttl: "30d" });
    return value;
  });
  expect(await together(calling(redeem, "ann", "bob"))).toEqual(["5", null]);
  expect(await Promise.all(["voucher", "receipt:ann", "receipt:bob"].map(hoursLeft))).toEqual([-2, 720, -2]);
});

test("stock in a hash sells in one commit, beside commands on its other fields and its expiry", async () => {
  await store.redis.hset("item", { stock: 2, name: "Tea" });
  const { locks, requests } = await startProxy(store);
  const stock = field("item", "stock");
  const work = (_, tx) => {
    const left = Number(tx.value(stock));
    if (left < 1) return false;
    if (left > 1) tx.set(stock, left - 1);
    else tx.delete(stock);
    tx.write(["HINCRBY", "item", "sold", 1]);
    tx.write(["EXPIRE", "item", 7200]);
    return true;
  };
  expect(await together(calling(transaction({ read: [stock] }, work, locks), 1, 2, 3))).toEqual([
    true,
    true,
    false,
  ]);
  expect([
    await store.redis.exec(["HMGET", "item", "stock", "name", "sold"]),
    await hoursLeft("item"),
  ]).toEqual([[null, "Tea", "2"], 2]);
  expect(requests.filter((name) => name === "commit")).toHaveLength(1);
});

test.each([
  [["HINCRBY", "item", "stock", 1]],
  [["hset", "item", "name", "Tea", "stock", 1]],
  [["DEL", "item"]],
  [["EXPIRE", "item", 0]],
  [["RENAME", "other", "item"]],
])("%j is refused where the input reads the field", async (command) => {
  const write = transaction({ read: [field("item", "stock")] }, (words, tx) => tx.write(words));
  await expect(write(command)).rejects.toThrow(/field "stock" of "item" .*tx\.set/);
});

test("buyers who set the stock and refunds that add to it unread all land, in order", async () => {
  await store.redis.set("stock", 1);
  const act = transaction({ read: (kind) => (kind === "buy" ? ["stock"] : []) }, (kind, tx) => {
    if (kind === "refund") return tx.write(["INCRBY", "stock", 1]) ?? "refunded";
    const left = Number(tx.value("stock"));
    if (left >= 1) tx.set("stock", left - 1);
    return left;
  });
  const results = await together(calling(act, "buy", "buy", "refund", "refund", "buy", "refund", "buy"));
  expect([results, await store.redis.get("stock")]).toEqual([
    [1, 0, "refunded", "refunded", 2, "refunded", 2],
    "1",
  ]);
});

test("no transfer fails in a rush where each sets its payer and adds to its payee", async () => {
  const accounts = upTo(10).map((at) => `account:${at}`);
  await store.redis.mset(Object.fromEntries(accounts.map((account) => [account, 100])));
  const transfer = transaction({ read: ([from]) => [from] }, ([from, to], tx) => {
    tx.set(from, Number(tx.value(from)) - 1);
    tx.write(["INCRBY", to, 1]);
  });
  await Promise.all(upTo(100).map((at) => transfer([accounts[at % 10], accounts[(3 * at + 1) % 10]])));
  expect(await store.redis.mget(...accounts)).toEqual(Array(10).fill("100"));
});

test("slow work runs once for each buyer, in rounds between which the lease can be renewed", async () => {
  const { locks, requests } = await startProxy(store);
  const ran = [];
  const sell = (order, tx) => {
    for (const until = performance.now() + 100; performance.now() < until; );
    ran.push(order);
    tx.write(["INCR", "sold"]);
  };
  await together(calling(transaction({ ttl: "1m" }, sell, locks), ...upTo(9)));
  expect([ran, await store.redis.get("sold")]).toEqual([upTo(9), "9"]);
  expect(requests.filter((name) => name === "commit").length).toBeGreaterThanOrEqual(3);
});

describe("any inputs leave in one batch what they leave one after another", () => {
  const KEYS = ["x", "y", "h"];
  const place = fc.constantFrom("x", "y", "h", ["h", "f"], ["h", "g"]);
  const step = fc.oneof(
    fc.tuple(fc.constant("value"), place),
    fc.tuple(
      fc.constant("set"),
      place,
      fc.integer({ min: 1, max: 9 }),
      fc.constantFrom(null, null, "keep", "none", "2h"),
    ),
    fc.tuple(fc.constant("delete"), place),
    fc.tuple(
      fc.constant("write"),
      fc.constantFrom(
        ...[
          "INCR x",
          "APPEND y 0",
          "EXPIRE x 10800",
          "PERSIST x",
          "HINCRBY h f 1",
          "HDEL h g",
          "EXPIRE h 3600",
        ],
        ...["EXPIREAT h 1", "DEL h", "COPY x y REPLACE"],
      ),
    ),
  );
  const input = fc.record({
    read: fc.uniqueArray(place, { maxLength: 2 }),
    steps: fc.array(step, { maxLength: 3 }),
  });
  const toReadable = (given) => (Array.isArray(given) ? field(...given) : given);

  function work({ read, steps }, tx) {
    const seen = [];
    for (const [method, target, value, ttl] of steps) {
      if (method === "write") tx.write(target.split(" "));
      if (method === "delete") tx.delete(toReadable(target));
      if (method === "set") tx.set(toReadable(target), value, ttl ? { ttl } : {});
      if (method === "value") seen.push(read.map((each) => tx.value(toReadable(each))));
    }
    return seen;
  }

  async function outcomeOf(serve) {
    await store.redis.del(...KEYS);
    await store.redis.mset({ x: 1 });
    await store.redis.hset("h", { f: 1 });
    await store.redis.expire("h", 18_000);
    const results = (await serve()).map((result) => (result instanceof Error ? result.name : result));
    const read = async (key) =>
      store.redis.exec([(await store.redis.type(key)) === "hash" ? "HGETALL" : "GET", key]);
    const sorted = (value) =>
      Array.isArray(value) ? value.map((word, at) => value[at - (at % 2)] + word).sort() : value;
    return [
      results,
      await Promise.all(KEYS.map(async (key) => [sorted(await read(key)), await hoursLeft(key)])),
    ];
  }

  test("with seeded inputs", { timeout: 300_000 }, async () => {
    const run = transaction({ read: ({ read }) => read.map(toReadable) }, work);
    let served = 0;
    await forAll(fc.array(input, { minLength: 3, maxLength: 6 }), 20, async (inputs) => {
      const alone = await outcomeOf(async () => {
        const results = [];
        for (const each of inputs) results.push(await run(each).catch((error) => error));
        return results;
      });
      expect(await outcomeOf(() => together(calling(run, ...inputs)))).toEqual(alone);
      served += alone[0].filter(Array.isArray).length;
    });
    expect(served).toBeGreaterThan(20);
  });
});
