import { path } from "lockstile";
import { beforeEach, expect, test } from "vitest";
import { lambdaContext } from "../support/lambda-context.js";
import { gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { delivery, loadShop, order, untilAnswered } from "./support.js";

const store = useStore();
const tick = {
  source: "aws.events",
  "detail-type": "Scheduled Event",
  time: "2027-01-02T03:00:00Z",
  detail: {},
};
const report = async () => JSON.parse(await store.redis.get("shop:stock-take"));
const levels = (tea) => [
  { sku: "1.0", stock: 4 },
  { sku: "tea", stock: tea },
];
let proxy;
let shop;

beforeEach(async () => {
  proxy = await startProxy(store);
  shop = await loadShop({ url: proxy.url, token: store.token });
  await shop.restock(delivery("first", { tea: 10, "1.0": 4 }));
});

test("it stores every SKU's stock", async () => {
  const { takenAt, ...totals } = await shop.stockTake(tick);
  expect(totals).toEqual({ skus: 2, units: 14 });
  expect(await report()).toEqual({ takenAt: new Date(takenAt).toISOString(), levels: levels(10) });
});

test.each([0, 1001])("it counts a warehouse of %i SKUs", async (count) => {
  await store.redis.flushall();
  const skus = Array.from({ length: count }, (_, at) => `sku-${at}`);
  if (count) {
    await store.redis.sadd("shop:skus", ...skus);
    await store.redis.mset(Object.fromEntries(skus.map((sku) => [`shop:stock:${sku}`, 2])));
  }
  expect(await shop.stockTake(tick)).toMatchObject({ skus: count, units: 2 * count });
});

test("it names a stock key of another type, and counts one that was deleted as 0", async () => {
  await store.redis.del("shop:stock:tea");
  await store.redis.rpush("shop:stock:tea", "10");
  await expect(shop.stockTake(tick)).rejects.toThrow('"shop:stock:tea" does not hold a count');
  await store.redis.del("shop:stock:tea");
  await shop.stockTake(tick);
  expect((await report()).levels).toEqual(levels(0));
});

test("it waits for an order that holds its SKU", async () => {
  const holder = await store.locks.acquire(path("warehouse", "tea"));
  const counting = shop.stockTake(tick);
  await store.queued("warehouse", 1);
  await holder.commit([["SET", "shop:stock:tea", 9]], { release: true });
  await counting;
  expect((await report()).levels).toEqual(levels(9));
});

test("an order waits while it counts", async () => {
  let ordering;
  proxy.once("commit", async ({ pass }) => {
    ordering = untilAnswered(() => shop.order(order("a", { tea: 1 })));
    await store.queued(path("warehouse", "tea"), 1).finally(pass);
  });
  await shop.stockTake(tick);
  expect((await ordering).status).toBe(200);
  expect((await report()).levels).toEqual(levels(10));
});

test("a repeated tick gets the first count while orders go on, and the next tick counts anew", async () => {
  const first = await shop.stockTake(tick);
  expect((await shop.order(order("a", { tea: 1 }))).status).toBe(200);
  expect(await shop.stockTake({ ...tick, id: "another delivery" })).toEqual(first);
  expect((await report()).levels).toEqual(levels(10));
  expect(await shop.stockTake({ ...tick, time: "2027-01-03T03:00:00Z" })).toMatchObject({ units: 13 });
});

test("each count that is asked for by hand is taken", async () => {
  expect(await shop.stockTake({})).toMatchObject({ units: 14 });
  await shop.order(order("a", { tea: 1 }));
  expect(await shop.stockTake({})).toMatchObject({ units: 13 });
});

test("a run that is killed at its timeout is counted by Lambda's retry", async () => {
  // Nothing that it sends after its grant arrives.
  const killed = await startProxy(store);
  const granted = gate();
  killed.once("once", ({ pass }) => pass());
  killed.always("*", () => granted.open());
  const instance = await loadShop({ url: killed.url, token: store.token });
  instance.stockTake(tick, lambdaContext(3000)).catch(() => {});
  await granted;
  const retry = () => shop.stockTake(tick).catch(({ code }) => code);
  await expect.poll(retry, { timeout: 50_000 }).toMatchObject({ units: 14 });
  expect((await report()).levels).toEqual(levels(10));
});

test("a busy warehouse fails the run instead of skipping it, and the retry counts", async () => {
  await store.locks.run(path("warehouse", "tea"), async () => {
    await expect(shop.stockTake(tick)).rejects.toMatchObject({ code: "LOCK_BUSY" });
  });
  expect(await shop.stockTake(tick)).toMatchObject({ units: 14 });
});
