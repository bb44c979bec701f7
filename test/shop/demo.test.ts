import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { booksOf } from "../../scripts/demo/books.js";
import { startOffline } from "../../scripts/demo/offline.js";
import { drawTimeline } from "../../scripts/demo/timeline.js";
import { SHOP } from "../../scripts/shop/bundle.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { delivery, order, startScript } from "./support.js";

const store = useStore();
const demo = (flags, env) => startScript("scripts/demo/main.ts", flags.split(" "), env);
const SMALL = "--orders 40 --stock 20 --concurrency 8";
const SOLD_OUT = { sold: 20, refused: 20, left: 0, oversold: 0 };

function rowOf(stdout, title) {
  const [sold, refused, left, oversold] = stdout
    .match(new RegExp(`^${title} .*`, "m"))[0]
    .match(/\d+/g)
    .map(Number);
  return { sold, refused, left, oversold };
}

/** Zombies are left out: they have ended, and wait only for init to notice. */
function processesOf({ pid }) {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pgid=,stat=,pid=,args="], { encoding: "utf8" }).split(
    "\n",
  );
  return lines
    .map((line) => line.trim().split(/\s+/))
    .filter(([group, state]) => Number(group) === pid && !state.startsWith("Z"))
    .map(([, , id, ...args]) => ({ pid: Number(id), command: args.join(" ") }));
}

async function startStage(service = SHOP, url = store.url) {
  const offline = await startOffline(service, "prod", { url, token: store.token });
  onTestFinished(offline.close);
  return { ...offline, env: { AWS_ENDPOINT_URL: offline.lambdaUrl } };
}

describe("with serverless-offline", { timeout: 240_000 }, () => {
  test("the control oversells, the other sales sell their stock, and no process stays", async () => {
    const run = demo(SMALL);
    const { status, stdout, stderr } = await run.result;
    expect(status, stderr).toBe(0);
    expect(rowOf(stdout, "unlocked").oversold).toBeGreaterThan(0);
    expect(rowOf(stdout, "locked")).toEqual(SOLD_OUT);
    expect(rowOf(stdout, "batched")).toEqual(SOLD_OUT);
    expect(rowOf(stdout, "README")).toEqual(SOLD_OUT);
    expect(stdout).toMatch(/^order \d+ +·+█+$/m);
    expect(stderr).toContain("40/40 orders");
    expect(stdout + stderr).not.toContain("\x1b");
    await expect.poll(() => processesOf(run)).toEqual([]);
  });

  test.each(["SIGINT", "SIGKILL"])(
    "%s to the demo alone leaves no process or file behind",
    async (signal) => {
      const run = demo("--orders 100000 --concurrency 2");
      await expect.poll(run.stderr, { timeout: 200_000 }).toMatch(/ [1-9]\d*\/100000/);
      const processes = processesOf(run);
      const bundles = processes.flatMap(({ command }) => command.match(/--config (.*) --stage/)?.[1] ?? []);
      expect(bundles.filter(existsSync)).toHaveLength(2);
      process.kill(
        processes.find(({ pid, command }) => pid !== run.pid && command.includes("main.ts")).pid,
        signal,
      );
      expect((await run.result).status).toBe(signal === "SIGINT" ? 130 : 137);
      await expect.poll(() => processesOf(run)).toEqual([]);
      expect(bundles.filter(existsSync)).toEqual([]);
    },
  );

  test("on a deployed stage it touches only its own SKUs, and sends a failed order again", async () => {
    const proxy = await startProxy(store);
    const { httpUrl, env } = await startStage(SHOP, proxy.url);
    const post = (route, body) => fetch(httpUrl + route, { method: "POST", body: JSON.stringify(body) });
    await post("/restocks", delivery("first", { "green tea": 10 }));
    await post("/orders", order("1", { "green tea": 1 }));
    const before = await store.redis.keys("shop:*");
    for (let count = 0; count < 3; count++) {
      proxy.once("acquire", ({ answer }) => answer(401, { error: "WRONGPASS" }));
    }

    const { status, stdout, stderr } = await demo(`${SMALL} --stage prod`, env).result;
    expect(status, stderr).toBe(0);
    expect(rowOf(stdout, "locked")).toEqual(SOLD_OUT);
    expect(rowOf(stdout, "batched")).toEqual(SOLD_OUT);
    expect(stdout).not.toMatch(/unlocked/i);
    const skus = stdout.match(/demo-[\w-]+/g);
    const others = (await store.redis.keys("shop:*")).filter((key) => !skus.some((sku) => key.includes(sku)));
    expect(others.sort()).toEqual(before.sort());
    expect(await (await fetch(`${httpUrl}/stock?sku=green%20tea`)).json()).toEqual({
      sku: "green tea",
      stock: 9,
    });

    const missing = await demo("--stage typo", env).result;
    expect(missing).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("lockstile-shop-typo-restock"),
    });
  });

  test("it exits with 1 on a stage whose books do not balance", async () => {
    const proxy = await startProxy(store);
    // The store forgets the first order's deduction. The restock and the warm-up commit before it.
    proxy.once("commit", ({ pass }) => pass());
    proxy.once("commit", ({ pass }) => pass());
    proxy.once("commit", async ({ apply, answer }) => {
      const reply = await apply();
      await store.redis.incr((await store.redis.keys("shop:stock:*"))[0]);
      answer(200, reply);
    });
    const { env } = await startStage(SHOP, proxy.url);
    const { status, stdout } = await demo("--orders 4 --stock 2 --concurrency 1 --stage prod", env).result;
    expect(rowOf(stdout, "locked")).toEqual({ sold: 3, refused: 1, left: 0, oversold: 1 });
    expect({ status, stdout }).toEqual({
      status: 1,
      stdout: expect.stringMatching(/locked .*DO NOT balance/),
    });
  });

  test("it exits with 1 when only the flash sale's books do not balance", async () => {
    const handlers = { ...SHOP.handlers, "flash-sale": "test/shop/generous-flash-sale.ts" };
    const { env } = await startStage({ ...SHOP, handlers });
    const { status, stdout } = await demo("--orders 4 --stock 2 --concurrency 1 --stage prod", env).result;
    expect(rowOf(stdout, "batched")).toEqual({ sold: 4, refused: 0, left: 2, oversold: 2 });
    expect(stdout).toMatch(/locked .*its books balance\.\n.*batched .*DO NOT balance/);
    expect(status).toBe(1);
  });
});

test.each([
  ["--orders 0", "--orders takes a whole number from 1 to 100000"],
  ["--stock 1.000", "--stock takes a whole number"],
  ["--concurrency 101", "--concurrency takes a whole number from 1 to 100"],
  ["--order 5", "Unknown option '--order'"],
  ["--region eu-west-1", "--region goes with --stage"],
])("%s is refused before anything starts", async (flags, cause) => {
  const { status, stderr } = await demo(flags).result;
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringMatching(new RegExp(`^${cause}`)) });
});

test.each([
  ["all was sold", 2, 0, true],
  ["a deduction was lost", 2, 1, false],
  ["too much was sold", 3, 0, false],
  ["an order was refused while there was stock", 1, 1, false],
])("books of 3 orders for 2 units, when %s", (_name, sold, left, balanced) => {
  const outcomes = [0, 1, 2].map((at) => ({ sold: at < sold }));
  expect(booksOf({ stock: 2, left, outcomes }).balanced).toBe(balanced);
});

test("books do not balance when a repeat was told something else", () => {
  const outcomes = [{ sold: true }, { sold: false, isContradicted: true }];
  expect(booksOf({ stock: 1, left: 0, outcomes }).balanced).toBe(false);
});

test("the timeline is drawn to scale, in the order of the grants", () => {
  const outcomes = [
    { order: 1, received: 1100, started: 1300, finished: 1600 },
    { order: 2, received: 1000, started: 1100, finished: 1300 },
  ];
  expect(
    drawTimeline(outcomes)
      .split("\n")
      .map((line) => line.slice(6)),
  ).toEqual([
    `2     ${"·".repeat(10)}${"█".repeat(20)}`,
    `1     ${" ".repeat(10)}${"·".repeat(20)}${"█".repeat(30)}`,
    `      0${"600 ms".padStart(59)}`,
  ]);
});
