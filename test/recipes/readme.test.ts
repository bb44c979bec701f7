// The README's examples. test/gopher/sale.test.ts runs its sale on gopher-lua.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { booksOf } from "../../scripts/demo/books.js";
import { runReadmeSale } from "../../scripts/demo/readme-sale.js";
import { httpEvents, useErrorLog } from "../adapters/support.js";
import { lambdaContext } from "../support/lambda-context.js";
import { useStore } from "../support/store.js";
import { load, setEnv } from "./support.js";

const store = useStore();
useErrorLog();
const blocks = readFileSync("README.md", "utf8").matchAll(/^```[jt]s\n(.*?)^```/gms);
const [middyHandler, code, tryOut] = Array.from(blocks, ([, text]) => text);
const PLAN = { orders: 40, stock: 20, concurrency: 8 };

async function start(text = code) {
  setEnv({ UPSTASH_REDIS_REST_URL: store.url, UPSTASH_REDIS_REST_TOKEN: store.token });
  const { handler } = await load(text, {});
  return (order) => handler(order, lambdaContext());
}

describe("against lockstile dev", () => {
  const variables = {};
  let dev;
  beforeAll(async () => {
    dev = spawn(process.execPath, ["--import", "tsx", "src/cli/main.ts", "dev", "--port", "0"]);
    for await (const line of createInterface(dev.stdout)) {
      const [, name, value] = /^export (\w+)=(.*)/.exec(line);
      variables[name] = value;
      if (Object.keys(variables).length === 2) break;
    }
  });
  afterAll(() => dev.kill("SIGINT") && once(dev, "exit"));

  async function startMiddy() {
    setEnv(variables);
    const { handler } = await load(middyHandler, {});
    return (sku) => handler({ ...httpEvents.v2(), pathParameters: { sku } }, lambdaContext());
  }

  test("the Middy handler sells a crowd each unit once", async () => {
    const buy = await startMiddy();
    await Redis.fromEnv().set("stock:jam", 3);
    const answers = await Promise.all(["unknown", ...Array(5).fill("jam")].map((sku) => buy(sku)));
    expect(answers.map(({ statusCode }) => statusCode).sort()).toEqual([200, 200, 200, 410, 410, 410]);
    expect(await Redis.fromEnv().mget("stock:jam", "stock:unknown")).toEqual([0, null]);
  });

  test("the Middy handler answers 409 while the item is locked, and 400 without an item", async () => {
    const buy = await startMiddy();
    const redis = Redis.fromEnv();
    await redis.set("stock:honey", 3);
    const answers = await createLocks({ redis }).run("honey", () =>
      Promise.all([buy("honey"), buy(undefined)]),
    );
    expect(answers.map(({ statusCode }) => statusCode)).toEqual([409, 400]);
    expect(await redis.get("stock:honey")).toBe(3);
  });

  test("try.mjs prints what its comments say", async () => {
    mkdirSync(".tmp", { recursive: true });
    const folder = mkdtempSync(".tmp/readme-");
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "sell.ts"), code);
    writeFileSync(join(folder, "try.mjs"), tryOut);
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ["--import", "tsx", join(folder, "try.mjs")],
      {
        env: { ...process.env, ...variables, FORCE_COLOR: "0" },
      },
    );
    const comments = Array.from(tryOut.matchAll(/\/\/ ([^,\n]+)/g), ([, printed]) => printed);
    expect(stdout.trimEnd().split("\n")).toEqual(comments);
  });
});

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
