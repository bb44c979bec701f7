import { inspect } from "node:util";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { claim, delivery, loadShop, order, sqsEvent } from "./support.js";

const store = useStore();
const QUOTA = "ERR max requests limit exceeded. Limit: 500000";
const logged = () => inspect(console.error.mock.calls, { depth: 5 });
let shop;

beforeEach(async () => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  const proxy = await startProxy(store);
  proxy.always("*", ({ answer }) => answer(400, { error: QUOTA }));
  shop = await loadShop({ url: proxy.url, token: store.token });
});
afterEach(() => vi.restoreAllMocks());

test.each([
  ["order", order("a", { tea: 1 })],
  ["claim", claim("a", "tea")],
  ["restock", delivery("a", { tea: 1 })],
  ["getStock", { sku: "tea" }],
])("a spent quota behind %s is logged once, and the customer reads nothing of it", async (route, input) => {
  const { status, body } = await shop[route](input);
  expect([status, body.code]).toEqual([503, "LOCK_UNAVAILABLE"]);
  expect(JSON.stringify(body)).not.toMatch(/ERR|limit|500000|127\.0\.0\.1/);
  expect(console.error).toHaveBeenCalledOnce();
  expect(logged()).toContain(QUOTA);
  expect(logged()).not.toContain(store.token);
});

test("a spent quota behind the order queue is logged, and the message comes again", async () => {
  const event = sqsEvent(order("a", { tea: 1 }));
  expect(await shop.orderQueue(event)).toEqual({ batchItemFailures: [{ itemIdentifier: "0" }] });
  expect(logged()).toContain(QUOTA);
});

test("a spent quota fails the stock-take with its cause, and does not skip it", async () => {
  await expect(shop.stockTake({})).rejects.toMatchObject({ reason: expect.stringContaining(QUOTA) });
});
