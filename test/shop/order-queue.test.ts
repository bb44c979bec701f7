import { path } from "lockstile";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { useStore } from "../support/store.js";
import { delivery, loadShop, order, sqsEvent, stockOf } from "./support.js";

const store = useStore();
let shop;

beforeEach(async () => {
  vi.spyOn(console, "warn").mockImplementation(() => {});
  vi.spyOn(console, "error").mockImplementation(() => {});
  shop = await loadShop(store);
  await shop.restock(delivery("first", { tea: 10, cups: 4 }));
});
afterEach(() => vi.restoreAllMocks());

/** Resolves to the positions of the messages that SQS would deliver again. */
async function deliver(...bodies) {
  const { batchItemFailures } = await shop.orderQueue(sqsEvent(...bodies));
  return batchItemFailures.map(({ itemIdentifier }) => Number(itemIdentifier));
}

test("a batch in which six of ten orders share a SKU is sold, and its redelivery sells nothing", async () => {
  const batch = Array.from({ length: 10 }, (_, at) => order(at, at < 6 ? { tea: 1 } : { cups: 1 }));
  expect(await deliver(...batch)).toEqual([]);
  expect(await deliver(...batch)).toEqual([]);
  expect(await stockOf(store, "tea", "cups")).toEqual([4, 0]);
});

test("a refused order is logged and acknowledged, and the HTTP route gives its answer", async () => {
  expect(await deliver(order("a", { cups: 5 }))).toEqual([]);
  expect(console.warn).toHaveBeenCalledWith(expect.stringContaining('"orderId":"a","code":"OUT_OF_STOCK"'));
  await shop.restock(delivery("second", { cups: 1 }));
  expect((await shop.order(order("a", { cups: 5 }))).body.code).toBe("OUT_OF_STOCK");
});

test("a message that leaves no receipt is kept for the dead-letter queue, and the rest are sold", async () => {
  const failed = await deliver("{", order("a", { tea: 1 }), order("b", { tea: 0 }), order("a", { tea: 2 }));
  expect(failed).toEqual([0, 2, 3]);
  expect(console.error.mock.calls.map(([, error]) => error.message)).toEqual([
    expect.stringContaining("not JSON"),
    expect.stringContaining("items[0].quantity is zero"),
    '"a": This id was already used for other items',
  ]);
  expect(await stockOf(store, "tea")).toEqual([9]);
});

test("an order whose SKU stays busy comes again", async () => {
  await store.locks.run(path("warehouse", "tea"), async () => {
    expect(await deliver(order("a", { tea: 1 }), order("b", { cups: 1 }))).toEqual([0]);
  });
  expect(await deliver(order("a", { tea: 1 }))).toEqual([]);
  expect(await stockOf(store, "tea", "cups")).toEqual([9, 3]);
});
