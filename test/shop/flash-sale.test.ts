import { path } from "lockstile";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { startProxy } from "../support/proxy.js";
import { inLine } from "../support/queue.js";
import { useStore } from "../support/store.js";
import { claim, delivery, httpEvent, loadShop, order, stockOf, untilAnswered } from "./support.js";

const store = useStore();
const tea = path("warehouse", "tea");
const sold = (customerId, stock) => ({ status: 200, body: { customerId, levels: [{ sku: "tea", stock }] } });
const soldOut = { status: 409, body: { code: "OUT_OF_STOCK", message: expect.stringContaining('"tea"') } };
let proxy;
let shop;

beforeEach(async () => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  await (await loadShop(store)).restock(delivery("first", { tea: 3, cups: 1 }));
  proxy = await startProxy(store);
  shop = await loadShop({ url: proxy.url, token: store.token });
});
afterEach(() => vi.restoreAllMocks());

const inOneQueue = (...calls) => inLine(store, tea, calls);
const claims = (...customers) => customers.map((customer) => () => shop.claim(claim(customer, "tea")));
const commits = () => proxy.requests.filter((name) => name === "commit").length;

test("a lone claim buys one unit in two requests", async () => {
  expect(await shop.claim(claim("a", "tea"))).toEqual(sold("a", 2));
  expect(proxy.requests).toHaveLength(2);
  expect(await stockOf(store, "tea")).toEqual([2]);
});

test("claims that wait together are settled by one commit, first come first served", async () => {
  const answers = await inOneQueue(...claims("a", "b", "c", "d", "e"));
  expect(answers).toEqual([sold("a", 2), sold("b", 1), sold("c", 0), soldOut, soldOut]);
  expect(commits()).toBe(1);
  expect(await stockOf(store, "tea")).toEqual([0]);
});

describe("a customer who claims again", () => {
  test("gets the first answer, and no second unit", async () => {
    await shop.claim(claim("a", "tea"));
    await shop.claim(claim("b", "tea"));
    expect(await shop.claim(claim("a", "tea"))).toEqual(sold("a", 2));
    expect(await stockOf(store, "tea")).toEqual([1]);
  });

  test("gets it within one batch too, whether the first claim is in that batch or an earlier one", async () => {
    await shop.claim(claim("a", "tea"));
    const answers = await inOneQueue(...claims("b", "a", "b", "c", "a", "b"));
    expect(answers).toEqual([
      sold("b", 1),
      sold("a", 2),
      sold("b", 1),
      sold("c", 0),
      sold("a", 2),
      sold("b", 1),
    ]);
    expect(commits()).toBe(2);
    expect(await stockOf(store, "tea")).toEqual([0]);
  });

  test("is served once the SKU is restocked, after being told that it is sold out", async () => {
    await shop.order(order("all", { tea: 3 }));
    expect(await shop.claim(claim("a", "tea"))).toEqual(soldOut);
    await shop.restock(delivery("second", { tea: 2 }));
    expect(await shop.claim(claim("a", "tea"))).toEqual(sold("a", 1));
    expect(await shop.claim(claim("a", "tea"))).toEqual(sold("a", 1));
  });

  test("is served once the sale is stocked, after claiming too early", async () => {
    expect((await shop.claim(claim("a", "milk"))).status).toBe(404);
    await shop.restock(delivery("second", { milk: 1 }));
    expect((await shop.claim(claim("a", "milk"))).status).toBe(200);
  });

  test("may have a unit of another SKU", async () => {
    await shop.claim(claim("a", "tea"));
    expect((await shop.claim(claim("a", "cups"))).status).toBe(200);
    expect(await stockOf(store, "tea", "cups")).toEqual([2, 0]);
  });
});

test("names that only look alike when joined are different claims", async () => {
  await shop.restock(delivery("colons", { "tea:a": 1, "tea%3Aa": 1 }));
  for (const each of [claim("a:b", "tea"), claim("b", "tea:a"), claim("b", "tea%3Aa")])
    await shop.claim(each);
  expect(await stockOf(store, "tea", "tea:a", "tea%3Aa")).toEqual([2, 0, 0]);
});

test("an order between two claims goes right after their batch, and all share the stock", async () => {
  await shop.restock(delivery("second", { tea: 1 }));
  const [first, second] = claims("a", "b");
  const orders = ["o", "p"].map((id) => () => shop.order(order(id, { tea: 2 })));
  expect(await inOneQueue(first, orders[0], second, orders[1])).toMatchObject([
    sold("a", 3),
    { body: { orderId: "o", levels: [{ stock: 0 }] } },
    sold("b", 2),
    soldOut,
  ]);
});

test("a crowd of claims and orders on several instances sells each unit once", async () => {
  await shop.restock(delivery("second", { tea: 27 }));
  const shops = [shop, await loadShop(store), await loadShop(store)];
  const send = (at) =>
    at % 5 ? shops[at % 3].claim(claim(at, "tea")) : shops[at % 3].order(order(at, { tea: 1 }));
  const answers = await Promise.all(Array.from({ length: 50 }, (_, at) => untilAnswered(() => send(at))));
  const seen = answers.flatMap(({ body }) => body.levels?.[0].stock ?? []);
  expect(seen.sort((a, b) => a - b)).toEqual(Array.from({ length: 30 }, (_, left) => left));
  expect(answers.filter(({ body }) => body.code === "OUT_OF_STOCK")).toHaveLength(20);
  expect(await stockOf(store, "tea")).toEqual([0]);
});

test("a damaged receipt fails its own customer alone", async () => {
  await store.redis.set("shop:claim:tea:b", "{");
  const [a, b, c] = await inOneQueue(...claims("a", "b", "c"));
  expect([a, c]).toEqual([sold("a", 2), sold("c", 1)]);
  expect(b.message).toContain('"shop:claim:tea:b" does not hold a receipt');
  expect(await store.redis.get("shop:claim:tea:b")).toBe("{");
});

describe("an instance that loses its lock", () => {
  async function breakLock({ pass }) {
    await store.locks.forceRelease(tea);
    pass();
  }

  test("fails nobody, and each claim buys one unit", async () => {
    proxy.once("commit", breakLock);
    const answers = await inOneQueue(...claims("a", "b"));
    expect(answers).toBeOneOf([
      [sold("a", 2), sold("b", 1)],
      [sold("a", 1), sold("b", 2)],
    ]);
    expect(await stockOf(store, "tea")).toEqual([1]);
  });

  test("time after time sells nothing and logs that, and the customer can claim again", async () => {
    proxy.always("commit", breakLock);
    expect(await shop.claim(claim("a", "tea"))).toMatchObject({
      status: 500,
      body: { code: "LOCK_BATCH_FAILED" },
    });
    expect(console.error).toHaveBeenCalledOnce();
    expect(await stockOf(store, "tea")).toEqual([3]);
    proxy.heal();
    expect(await shop.claim(claim("a", "tea"))).toEqual(sold("a", 2));
  });
});

test("a claim on a busy SKU is told when to come back, and nothing of who holds it", async () => {
  await using holder = await store.locks.acquire(tea, { label: "private" });
  const { statusCode, headers, body } = await shop.flashSale(httpEvent(claim("a", "tea")));
  expect([statusCode, new Headers(headers).get("Retry-After")]).toEqual([409, "1"]);
  expect(JSON.parse(body).code).toBe("LOCK_BUSY");
  expect(body).not.toMatch(new RegExp(`${holder.token}|private|warehouse`));
});

test("a direct invocation gets the lock's errors thrown", async () => {
  expect(await shop.flashSale(claim("a", "tea"))).toMatchObject({ statusCode: 200 });
  const refused = await loadShop({ url: store.url, token: "wrong" });
  await expect(refused.flashSale(claim("b", "tea"))).rejects.toMatchObject({ code: "LOCK_UNAVAILABLE" });
});

test("an unknown SKU is named", async () => {
  expect(await shop.claim(claim("a", "milk"))).toEqual({
    status: 404,
    body: { code: "UNKNOWN_SKU", message: 'There is no SKU "milk"' },
  });
});

test.each([
  [{ sku: "tea" }, "customerId is missing"],
  [claim(" ", "tea"), "customerId is empty"],
  [claim("a", ["tea"]), "sku must be text"],
  [{ ...claim("a", "tea"), quantity: 3 }, "quantity must be 1, or left out"],
  [[], "must be an object with customerId and sku"],
])("%j is refused before anything is locked", async (body, message) => {
  expect(await shop.claim(body)).toEqual({
    status: 400,
    body: { code: "BAD_REQUEST", message: expect.stringContaining(message) },
  });
  expect(proxy.requests).toEqual([]);
});

test("a customer is the same however the id is typed", async () => {
  for (const body of [claim(7, "tea"), claim(" 7\t", "tea "), { ...claim("7", "tea"), quantity: "1" }]) {
    expect(await shop.claim(body)).toEqual(sold("7", 2));
  }
});
