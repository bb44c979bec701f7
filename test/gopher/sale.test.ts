// The demo's sale, through the shop's Middy handlers in serverless-offline.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { booksOf } from "../../scripts/demo/books.js";
import { startOffline } from "../../scripts/demo/offline.js";
import { runReadmeSale, sellerOn, withReadmeHandler } from "../../scripts/demo/readme-sale.js";
import { runSale } from "../../scripts/demo/sale.js";
import { SHOP } from "../../scripts/shop/bundle.js";
import { useStore } from "../support/store.js";

const store = useStore();
const PLAN = { orders: 200, stock: 100, concurrency: 20 };
let offline;
beforeAll(async () => {
  offline = await startOffline(SHOP, "demo", store);
});
afterAll(() => offline?.close());

test.each([
  ["locked", "deduct-stock"],
  ["batched", "flash-sale"],
])("the books of the %s sale balance", { timeout: 240_000 }, async (_, seller) => {
  await store.gopher.takeUsage();
  const sale = await runSale({ name: "demo", client: offline.client }, seller, PLAN, () => {});
  expect(booksOf(sale)).toEqual({ sold: 100, refused: 100, left: 0, oversold: 0, balanced: true });
  expect((await store.gopher.takeUsage()).scripts).toBeGreaterThanOrEqual(PLAN.orders);
});

test("the books of the README's sale balance, under restocks and repeats", { timeout: 240_000 }, async () => {
  const { client, close } = await startOffline(withReadmeHandler(SHOP), "readme", store);
  onTestFinished(close);
  await store.gopher.takeUsage();
  const sale = await runReadmeSale(sellerOn({ name: "readme", client }), store.redis, PLAN, () => {});
  expect(booksOf(sale)).toEqual({ sold: 100, refused: 100, left: 0, oversold: 0, balanced: true });
  expect((await store.gopher.takeUsage()).scripts).toBeGreaterThanOrEqual(2 * PLAN.orders);
});
