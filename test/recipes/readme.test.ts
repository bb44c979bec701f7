// The README's sale. test/gopher/sale.test.ts runs it on gopher-lua.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { booksOf } from "../../scripts/demo/books.js";
import { runReadmeSale } from "../../scripts/demo/readme-sale.js";
import { lambdaContext } from "../support/lambda-context.js";
import { useStore } from "../support/store.js";
import { load, setEnv } from "./support.js";

const store = useStore();
const code = /```ts\n(.*?)```/s.exec(readFileSync("README.md", "utf8"))[1];
const PLAN = { orders: 40, stock: 20, concurrency: 8 };

async function start(text = code) {
  setEnv({ UPSTASH_REDIS_REST_URL: store.url, UPSTASH_REDIS_REST_TOKEN: store.token });
  const { handler } = await load(text, {});
  return (order) => handler(order, lambdaContext());
}

test("the demo runs the README's code", () => {
  expect(readFileSync("scripts/demo/readme-handler.ts", "utf8").replace(/^\/\/.*\n/, "")).toBe(code);
});

test("it keeps its books under restocks and repeats", async () => {
  const sale = await runReadmeSale(await start(), store.redis, PLAN, () => {});
  expect(booksOf(sale)).toEqual({ sold: 20, refused: 20, left: 0, oversold: 0, balanced: true });
});

test("the demo's books do not balance without once", async () => {
  const sale = await runReadmeSale(await start(code.replace(/once: .*/, "")), store.redis, PLAN, () => {});
  expect(booksOf(sale).balanced).toBe(false);
});

test("it sells nothing from a stock that is no number, or to an order that lacks a part", async () => {
  const sell = await start();
  await store.redis.mset({ "stock:tea": 3, "stock:jam": "plenty" });
  for (const sku of ["jam", "unknown"])
    expect(await sell({ id: sku, user: "ann", sku })).toEqual({ sold: false });
  for (const part of ["id", "user", "sku"]) {
    const order = { id: "1", user: "ann", sku: "tea", [part]: undefined };
    await expect(sell(order)).rejects.toMatchObject({ code: "LOCK_BAD_KEY" });
  }
  expect(await store.redis.get("stock:tea")).toBe("3");
});
