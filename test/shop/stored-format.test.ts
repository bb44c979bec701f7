import { expect, test } from "vitest";
import { useStore } from "../support/store.js";
import { claim, delivery, loadShop, order, stockOf } from "./support.js";

const store = useStore();

// As version 0.1.0 wrote it. Every later release must still open this: add to it, and change none of it.
const STORED = {
  "shop:stock:tea": "8",
  "shop:restock:r1":
    '{"items":[{"sku":"tea","quantity":10}],"answer":{"status":200,"body":{"restockId":"r1","levels":[{"sku":"tea","stock":10}]}}}',
  "shop:order:o1":
    '{"items":[{"sku":"tea","quantity":2}],"answer":{"status":200,"body":{"orderId":"o1","levels":[{"sku":"tea","stock":8}]}}}',
  "shop:order:o2":
    '{"items":[{"sku":"milk","quantity":1}],"answer":{"status":404,"body":{"code":"UNKNOWN_SKU","message":"There is no SKU \\"milk\\""}}}',
};

/** Version 0.3.0 adds the caller to a receipt. */
const withCaller = (value) => value.replace(/\}$/, ',"caller":"unnamed"}');

const trade = async (shop) => [
  await shop.restock(delivery("r1", { tea: 10 })),
  await shop.order(order("o1", { tea: 2 })),
  await shop.order(order("o2", { milk: 1 })),
];

test("the shop writes the documented keys, and none of them expires", async () => {
  await trade(await loadShop(store));
  const keys = await store.redis.keys("shop:*");
  expect(keys.sort()).toEqual([...Object.keys(STORED), "shop:skus"].sort());
  expect(await store.redis.mget(Object.keys(STORED))).toEqual(Object.values(STORED).map(withCaller));
  expect(await store.redis.smembers("shop:skus")).toEqual(["tea"]);
  expect(await Promise.all(keys.map((key) => store.redis.ttl(key)))).toEqual(keys.map(() => -1));
});

test("the shop opens what version 0.1.0 wrote", async () => {
  await store.redis.mset(STORED);
  await store.redis.sadd("shop:skus", "tea");
  const shop = await loadShop(store);
  const receipts = Object.values(STORED).slice(1);
  expect(await trade(shop)).toEqual(receipts.map((receipt) => JSON.parse(receipt).answer));
  expect((await shop.order(order("o3", { tea: 1 }))).body.levels).toEqual([{ sku: "tea", stock: 7 }]);
  expect(await shop.stockTake({})).toMatchObject({ skus: 1, units: 7 });
});

// As version 0.2.0 wrote them, for the claims below on 3 units of green tea.
const CLAIMS = {
  "shop:claim:green%20tea:c1":
    '{"items":[{"sku":"green tea","quantity":1}],"answer":{"status":200,"body":{"customerId":"c1","levels":[{"sku":"green tea","stock":2}]}}}',
  "shop:claim:green%20tea:c2":
    '{"items":[{"sku":"green tea","quantity":1}],"answer":{"status":200,"body":{"customerId":"c2","levels":[{"sku":"green tea","stock":1}]}}}',
  "shop:claim:green%20tea:ü:3":
    '{"items":[{"sku":"green tea","quantity":1}],"answer":{"status":200,"body":{"customerId":"ü:3","levels":[{"sku":"green tea","stock":0}]}}}',
  "shop:claim:green%20tea:c4":
    '{"items":[{"sku":"green tea","quantity":1}],"answer":{"status":409,"body":{"code":"OUT_OF_STOCK","message":"\\"green tea\\" has 0 in stock, and the order is for 1"}}}',
  "shop:claim:a%3Ab:c1":
    '{"items":[{"sku":"a:b","quantity":1}],"answer":{"status":404,"body":{"code":"UNKNOWN_SKU","message":"There is no SKU \\"a:b\\""}}}',
};
const claims = [...["c1", "c2", "ü:3", "c4"].map((id) => claim(id, "green tea")), claim("c1", "a:b")];

test("the flash sale writes the documented receipts for its sales alone, and none of them expires", async () => {
  const shop = await loadShop(store);
  await shop.restock(delivery("r1", { "green tea": 3 }));
  for (const each of claims) await shop.claim(each);
  const keys = Object.keys(CLAIMS).slice(0, 3);
  expect((await store.redis.keys("shop:claim:*")).sort()).toEqual(keys);
  expect(await store.redis.mget(keys)).toEqual(keys.map((key) => withCaller(CLAIMS[key])));
  expect(await Promise.all(keys.map((key) => store.redis.ttl(key)))).toEqual(keys.map(() => -1));
});

test("customers whom version 0.2.0 sold a unit get no second one, and those whom it refused are served", async () => {
  await store.redis.mset(CLAIMS);
  const shop = await loadShop(store);
  await shop.restock(delivery("r2", { "green tea": 5, "a:b": 5 }));
  const answers = await Promise.all(claims.map((each) => shop.claim(each, { userId: "AIDAANN" })));
  const first = Object.values(CLAIMS).map((receipt) => JSON.parse(receipt).answer);
  expect(answers.slice(0, 3)).toEqual(first.slice(0, 3));
  expect(answers.slice(3).map(({ status }) => status)).toEqual([200, 200]);
  expect(await stockOf(store, "green tea", "a:b")).toEqual([4, 4]);
});

test.each([
  ["shop:stock:tea", "1e3"],
  ["shop:stock:tea", ""],
  ["shop:order:a", "{"],
  ["shop:order:a", "null"],
  ["shop:order:a", '{"items":[null],"answer":{"status":200,"body":{}}}'],
  ["shop:order:a", '{"items":["tea"],"answer":{"status":200,"body":{}}}'],
  ["shop:order:a", '{"items":[{"sku":"tea","quantity":1}],"answer":{"status":"sold","body":"yes"}}'],
])("%s holding %j is named, and nothing is written over it", async (key, value) => {
  const before = { "shop:stock:tea": "8", [key]: value };
  await store.redis.mset(before);
  const shop = await loadShop(store);
  await expect(shop.deductStock(order("a", { tea: 1 }))).rejects.toThrow(`"${key}" does not hold`);
  expect(await store.redis.mget(Object.keys(before))).toEqual(Object.values(before));
  expect(await store.redis.keys("shop:*")).toHaveLength(Object.keys(before).length);
});
