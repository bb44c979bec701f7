import { path } from "lockstile";
import { beforeEach, describe, expect, test } from "vitest";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { delivery, httpEvent, loadShop, order, stockOf, untilAnswered } from "./support.js";

const store = useStore();
let shop;

beforeEach(async () => {
  shop = await loadShop(store);
  await shop.restock(delivery("first", { tea: 10, cups: 4 }));
});

async function behindProxy() {
  const proxy = await startProxy(store);
  shop = await loadShop({ url: proxy.url, token: store.token });
  return proxy;
}

const loseReply = async ({ apply, reset }) => {
  await apply();
  reset();
};

describe("an order", () => {
  test("deducts every item in two requests", async () => {
    const proxy = await behindProxy();
    const levels = [
      { sku: "cups", stock: 0 },
      { sku: "tea", stock: 7 },
    ];
    expect(await shop.order(order("a", { tea: 3, cups: 4 }))).toEqual({
      status: 200,
      body: { orderId: "a", levels },
    });
    expect(proxy.requests).toEqual(["acquire", "commit"]);
    expect(await stockOf(store, "tea", "cups")).toEqual([7, 0]);
  });

  test("can be the whole event of a direct invocation", async () => {
    expect(await shop.deductStock(order("a", { tea: 1 }))).toMatchObject({ statusCode: 200 });
    expect(await shop.deductStock(null)).toMatchObject({ statusCode: 400 });
    expect(await stockOf(store, "tea")).toEqual([9]);
  });

  test("sums a repeated SKU before it compares with the stock", async () => {
    const twice = (orderId, quantity) => ({ orderId, items: Array(2).fill({ sku: "tea", quantity }) });
    expect((await shop.order(twice("a", 6))).body.code).toBe("OUT_OF_STOCK");
    expect((await shop.order(twice("b", 4))).status).toBe(200);
    expect(await stockOf(store, "tea")).toEqual([2]);
  });

  test.each([
    [{ cups: 1, tea: 11 }, 409, "OUT_OF_STOCK", '"tea" has 10 in stock, and the order is for 11'],
    [{ cups: 1, milk: 1 }, 404, "UNKNOWN_SKU", 'There is no SKU "milk"'],
  ])("for %j deducts nothing", async (items, status, code, message) => {
    expect(await shop.order(order("a", items))).toEqual({ status, body: { code, message } });
    expect(await stockOf(store, "tea", "cups", "milk")).toEqual([10, 4, null]);
  });

  test("may have as many items as the limit allows", async () => {
    const items = Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`${at}`.padEnd(128, "茶"), 1]));
    await shop.restock(delivery("many", items));
    expect((await shop.order(order("a", items))).status).toBe(200);
    expect(await stockOf(store, ...Object.keys(items))).toEqual(Array(100).fill(0));
  });

  test.each(["__proto__", "1.0", "null", "OK", 'a"b\\c', "a/b:c%20*", "{tea}", "🍵"])(
    "keeps the name %s as text",
    async (name) => {
      const items = [{ sku: name, quantity: 2 }];
      await shop.restock({ restockId: name, items: [...items, ...items] });
      const first = await shop.order({ orderId: name, items });
      expect(first.body).toEqual({ orderId: name, levels: [{ sku: name, stock: 2 }] });
      expect(await shop.order({ orderId: name, items })).toEqual(first);
      expect((await shop.getStock({ sku: name })).body).toEqual({ sku: name, stock: 2 });
    },
  );

  test("deducts once when the reply to its commit is lost", async () => {
    (await behindProxy()).once("commit", loseReply);
    expect((await shop.order(order("a", { tea: 1 }))).status).toBe(200);
    expect(await stockOf(store, "tea")).toEqual([9]);
  });

  test("deducts nothing once its lock is lost, and can then be sent again", async () => {
    (await behindProxy()).once("commit", async ({ pass }) => {
      await store.locks.forceRelease(path("warehouse", "tea"));
      pass();
    });
    await expect(shop.deductStock(order("a", { tea: 1 }))).rejects.toMatchObject({ code: "LOCK_LOST" });
    expect(await stockOf(store, "tea")).toEqual([10]);
    expect((await shop.order(order("a", { tea: 1 }))).status).toBe(200);
  });

  test("is told when to come back while its SKU is busy, and other SKUs are sold meanwhile", async () => {
    const lease = await store.locks.acquire(path("warehouse", "tea"));
    expect((await shop.order(order("b", { cups: 1 }))).status).toBe(200);
    const busy = await shop.deductStock(httpEvent(order("a", { tea: 1 })));
    expect(busy).toMatchObject({ statusCode: 409, headers: { "Retry-After": "1" } });
    expect(JSON.parse(busy.body).code).toBe("LOCK_BUSY");
    await lease.release();
    expect((await shop.order(order("a", { tea: 1 }))).status).toBe(200);
  });
});

describe("a repeated order id", () => {
  test("gets its first answer, however the lines are arranged, and deducts nothing", async () => {
    const first = await shop.order(order("a", { tea: 2, cups: 1 }));
    await shop.order(order("b", { tea: 1 }));
    const items = ["cups", "tea", "tea"].map((sku) => ({ quantity: 1, sku }));
    expect(await shop.order({ items, orderId: "a" })).toEqual(first);
    expect(await stockOf(store, "tea", "cups")).toEqual([7, 3]);
  });

  test("gets its first refusal, even after a restock", async () => {
    const first = await shop.order(order("a", { cups: 5 }));
    await shop.restock(delivery("second", { cups: 5 }));
    expect(await shop.order(order("a", { cups: 5 }))).toEqual({ ...first, status: 409 });
    expect(await stockOf(store, "cups")).toEqual([9]);
  });

  test.each([{ tea: 2 }, { cups: 1 }, { tea: 1, cups: 1 }])(
    "is refused with the other items %j",
    async (items) => {
      const first = await shop.order(order("a", { tea: 1 }));
      expect(await shop.order(order("a", items))).toMatchObject({ status: 422, body: { code: "ID_REUSED" } });
      expect(await shop.order(order("a", { tea: 1 }))).toEqual(first);
      expect(await stockOf(store, "tea", "cups")).toEqual([9, 4]);
    },
  );

  test("is refused when it arrives for another SKU while the first order is being decided", async () => {
    let second;
    (await behindProxy()).once("commit", async ({ pass }) => {
      second = untilAnswered(() => shop.order(order("a", { cups: 1 })));
      await store.queued(path("order", "a"), 1).finally(pass);
    });
    expect((await shop.order(order("a", { tea: 1 }))).status).toBe(200);
    expect((await second).body.code).toBe("ID_REUSED");
    expect(await stockOf(store, "tea", "cups")).toEqual([9, 4]);
  });

  test("deducts once when ten copies arrive at once", async () => {
    const send = () => untilAnswered(() => shop.order(order("a", { tea: 1 })));
    const answers = await Promise.all(Array.from({ length: 10 }, send));
    const sold = { status: 200, body: { orderId: "a", levels: [{ sku: "tea", stock: 9 }] } };
    expect(answers).toEqual(Array(10).fill(sold));
    expect(await stockOf(store, "tea")).toEqual([9]);
  });
});

describe("a restock", () => {
  test("adds once, however often it is sent", async () => {
    const send = () => untilAnswered(() => shop.restock(delivery("second", { tea: 5 })));
    const added = { status: 200, body: { restockId: "second", levels: [{ sku: "tea", stock: 15 }] } };
    expect([...(await Promise.all([send(), send()])), await send()]).toEqual([added, added, added]);
    expect(await stockOf(store, "tea")).toEqual([15]);
  });

  test("needs an id, and refuses one that was used for other items", async () => {
    expect((await shop.restock(delivery(undefined, { tea: 1 }))).body.message).toBe("restockId is missing");
    expect((await shop.restock(delivery("first", { tea: 1 }))).body.code).toBe("ID_REUSED");
    expect(await stockOf(store, "tea")).toEqual([10]);
  });

  test("loses no update among two-item orders", async () => {
    const sends = Array.from(
      { length: 24 },
      (_, at) => () =>
        at % 4
          ? shop.order(order(at, at % 2 ? { tea: 1, cups: 1 } : { cups: 1, tea: 1 }))
          : shop.restock(delivery(at, { cups: 1 })),
    );
    const answers = await Promise.all(sends.map(untilAnswered));
    const sold = answers.filter(({ status, body }) => status === 200 && body.orderId).length;
    expect(sold).toBeGreaterThanOrEqual(4);
    expect(await stockOf(store, "tea", "cups")).toEqual([10 - sold, 4 + 6 - sold]);
  });
});

describe("get-stock", () => {
  test("tells a sold-out SKU from an unknown one and from none", async () => {
    await shop.order(order("a", { cups: 4 }));
    expect(await shop.getStock({ sku: "cups" })).toEqual({ status: 200, body: { sku: "cups", stock: 0 } });
    expect(await shop.getStock({ sku: "milk" })).toMatchObject({
      status: 404,
      body: { code: "UNKNOWN_SKU" },
    });
    expect(await shop.getStock(undefined)).toMatchObject({
      status: 400,
      body: { message: "sku is missing" },
    });
  });

  test("shares the lock with other readers, and waits for a writer", async () => {
    const tea = path("warehouse", "tea");
    await store.locks.run(tea, { mode: "shared" }, async () => {
      expect((await shop.getStock({ sku: "tea" })).body.stock).toBe(10);
    });
    const writer = await store.locks.acquire(tea);
    const reading = untilAnswered(() => shop.getStock({ sku: "tea" }));
    await store.queued(tea, 1);
    await writer.commit([["SET", "shop:stock:tea", 3]], { release: true });
    expect((await reading).body.stock).toBe(3);
  });
});
