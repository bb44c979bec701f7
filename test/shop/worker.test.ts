import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { build } from "esbuild";
import { path } from "lockstile";
import { Miniflare } from "miniflare";
import { beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { listed } from "../support/locks.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { delivery, loadShop, order, stockOf, untilAnswered } from "./support.js";

const store = useStore();
const config = JSON.parse(readFileSync("functions/worker/wrangler.json", "utf8"));
const authorized = { Authorization: "Bearer open-sesame" };
const tea = path("warehouse", "tea");
let script;
let proxy;
let shop;

beforeAll(async () => {
  const entryPoints = [`functions/worker/${config.main}`];
  const conditions = ["workerd", "worker"];
  script = (await build({ entryPoints, conditions, bundle: true, format: "esm", write: false }))
    .outputFiles[0].text;
});

beforeEach(async () => {
  proxy = await startProxy(store);
  shop = await loadShop(store);
  await shop.restock(delivery("first", { tea: 20 }));
});

async function startWorker(bindings = {}) {
  const logged = [];
  const miniflare = new Miniflare({
    handleStructuredLogs: ({ message }) => void logged.push(message),
    script,
    modules: true,
    compatibilityDate: config.compatibility_date,
    cf: false,
    host: "127.0.0.1",
    telemetry: { enabled: false },
    // Straight to the Worker, so that it sees the client's own connection.
    unsafeDirectSockets: [{ host: "127.0.0.1" }],
    bindings: {
      SHOP_SECRET: "open-sesame",
      UPSTASH_REDIS_REST_URL: proxy.url,
      UPSTASH_REDIS_REST_TOKEN: store.token,
      UPSTASH_DISABLE_TELEMETRY: "1",
      ...bindings,
    },
  });
  onTestFinished(() => miniflare.dispose());
  const url = new URL("/orders", await miniflare.unsafeGetDirectURL());
  const send = async (body, { route = url, ...init } = {}) => {
    const sent = typeof body === "object" ? JSON.stringify(body) : body;
    // Idle connections are not reused: workerd may close one just as it is picked.
    const headers = { Connection: "close", ...(init.headers ?? authorized) };
    const response = await fetch(new URL(route, url), { method: "POST", body: sent, ...init, headers });
    return { status: response.status, body: await response.json() };
  };
  return { url, send, log: () => logged.join("\n") };
}

/** Sends an order, and returns a function that resets its connection. */
function sendAndReset({ url }, body) {
  const sending = request(url, { method: "POST", headers: authorized, agent: false }).end(
    JSON.stringify(body),
  );
  return async () => {
    sending.socket.resetAndDestroy();
    await once(sending, "error");
  };
}

const heldKeys = () => listed(store.locks);

test("it sells in two requests, with no compatibility flag, and the Lambda knows the order", async () => {
  expect(config.compatibility_flags).toBeUndefined();
  const answer = await (await startWorker()).send(order("a", { tea: 3 }));
  expect(answer).toEqual({ status: 200, body: { orderId: "a", levels: [{ sku: "tea", stock: 17 }] } });
  expect(proxy.requests).toEqual(["acquire", "commit"]);
  expect(await shop.order(order("a", { tea: 3 }))).toEqual(answer);
  expect(await stockOf(store, "tea")).toEqual([17]);
});

test("it does not tell its caller of the sale of an IAM caller's order with the same id", async () => {
  await shop.order(order(1, { tea: 20 }), { userId: "AIDAANN" });
  const answer = await (await startWorker()).send(order(1, { tea: 20 }));
  expect(answer).toMatchObject({ status: 422, body: { code: "ID_REUSED" } });
});

test("it refuses what the Lambda refuses, in the same words", async () => {
  const { send } = await startWorker();
  for (const items of [{ tea: 0 }, { tea: 0.5 }, { tea: 21 }, { milk: 1 }]) {
    const answer = await send(order(`worker ${JSON.stringify(items)}`, items));
    expect(answer.status).toBeGreaterThanOrEqual(400);
    expect(answer).toEqual(await shop.order(order(`lambda ${JSON.stringify(items)}`, items)));
  }
  expect(await send("{")).toMatchObject({ status: 400, body: { code: "BAD_JSON" } });
  expect((await send(undefined, { method: "GET" })).status).toBe(405);
  expect((await send(order("a", { tea: 1 }), { route: "/restocks" })).status).toBe(404);
});

test("it serves only callers who send the secret", async () => {
  const { send } = await startWorker({ SHOP_SECRET: "open-sesame\n" });
  const statusWith = async (headers) => (await send(order("a", { tea: 1 }), { headers })).status;
  expect(await statusWith({})).toBe(401);
  for (const Authorization of [
    "Bearer",
    "Bearer open",
    "Bearer open-sesame!",
    "open-sesame",
    "Basic open-sesame",
  ]) {
    expect(await statusWith({ Authorization })).toBe(401);
  }
  expect(proxy.requests).toEqual([]);
  expect(await statusWith({ Authorization: "bearer  open-sesame" })).toBe(200);
});

test.each(config.secrets.required)("it serves nobody while %s is blank", async (name) => {
  const { send } = await startWorker({ [name]: " " });
  const body = { code: "NOT_CONFIGURED", message: `The secret ${name} is not set` };
  expect(await send(order("a", { tea: 1 }))).toEqual({ status: 500, body });
});

test("it names a secret that no caller could send, without quoting it", async () => {
  const { send, log } = await startWorker({ SHOP_SECRET: "open sesame!" });
  const answer = await send(order("a", { tea: 1 }), { headers: { Authorization: "Bearer open sesame!" } });
  expect(answer).toMatchObject({ status: 500, body: { code: "NOT_CONFIGURED" } });
  await expect.poll(log).toContain("SHOP_SECRET is no valid bearer token");
  expect(JSON.stringify(answer) + log()).not.toContain("sesame");
});

test.each([
  ["a TCP address", "UPSTASH_REDIS_REST_URL", () => "rediss://default:sesame@127.0.0.1:1"],
  ["a quoted address", "UPSTASH_REDIS_REST_URL", () => `"${proxy.url}"`],
  ["a quoted token", "UPSTASH_REDIS_REST_TOKEN", () => '"sesame"'],
])("it names the secret that holds %s, without quoting it", async (_what, name, value) => {
  const { send, log } = await startWorker({ [name]: value() });
  const answer = await send(order("a", { tea: 1 }));
  expect(answer).toEqual({
    status: 500,
    body: { code: "NOT_CONFIGURED", message: expect.stringContaining(name) },
  });
  await expect.poll(log).toContain(name);
  expect(JSON.stringify(answer) + log()).not.toMatch(/sesame|127\.0\.0\.1/);
});

test("it sells with database secrets that were pasted with spaces around them", async () => {
  const { send } = await startWorker({
    UPSTASH_REDIS_REST_URL: ` ${proxy.url}\r\n`,
    UPSTASH_REDIS_REST_TOKEN: ` ${store.token}\r\n`,
  });
  expect((await send(order("a", { tea: 1 }))).status).toBe(200);
});

test("it logs why an order failed, and keeps that from the customer", async () => {
  await store.redis.set("shop:stock:tea", "many");
  const { send, log } = await startWorker();
  const answer = await send(order("a", { tea: 1 }));
  expect(answer).toMatchObject({ status: 500, body: { code: "INTERNAL_ERROR" } });
  expect(JSON.stringify(answer)).not.toContain("shop:stock");
  await expect.poll(log).toContain('"shop:stock:tea" does not hold a count');
  expect(await heldKeys()).toEqual([]);
});

test("it aborts a request that the store never answers, which frees one of its six connections", async () => {
  const { send } = await startWorker();
  const aborted = new Promise((resolve) =>
    proxy.once("acquire", ({ response }) => response.on("close", resolve)),
  );
  // The order is kept open, because its end would close the connection too.
  proxy.always("commit", async ({ pass }) => {
    await aborted;
    pass();
  });
  expect((await send(order("a", { tea: 1 }))).status).toBe(200);
});

test("it answers 503 when the store refuses the token, and only its log says why", async () => {
  const { send, log } = await startWorker({ UPSTASH_REDIS_REST_TOKEN: "wrong" });
  const answer = await send(order("a", { tea: 1 }));
  expect(answer).toMatchObject({ status: 503, body: { code: "LOCK_UNAVAILABLE" } });
  expect(answer.body.message).not.toContain("WRONGPASS");
  await expect.poll(log).toContain("WRONGPASS");
});

test("a connection that is reset under the lock leaves the order sold once and the lock free", async () => {
  const worker = await startWorker();
  // The first commit never arrives, so only a Worker that outlives its client can sell and release.
  const cutCommit = new Promise((resolve) => proxy.once("commit", ({ reset }) => resolve(reset)));
  const reset = sendAndReset(worker, order("a", { tea: 1 }));
  const failCommit = await cutCommit;
  await reset();
  // A later request's answer shows that workerd has seen the reset.
  await worker.send("{");
  failCommit();

  await expect.poll(heldKeys).toEqual([]);
  expect(await stockOf(store, "tea")).toEqual([19]);
  expect((await worker.send(order("a", { tea: 1 }))).status).toBe(200);
  expect(await stockOf(store, "tea")).toEqual([19]);
});

test("a connection that is reset in the queue leaves no lock, and its resend is sold once", async () => {
  const worker = await startWorker();
  const holder = await store.locks.acquire(tea);
  const reset = sendAndReset(worker, order("a", { tea: 1 }));
  await store.queued(tea, 1);
  await reset();
  await holder.release();

  await expect.poll(heldKeys).toEqual([]);
  expect((await worker.send(order("a", { tea: 1 }))).status).toBe(200);
  expect(await stockOf(store, "tea")).toEqual([19]);
});

test("Workers and Lambdas compete for one SKU, and the books balance", async () => {
  const senders = [(await startWorker()).send, shop.order];
  const answers = await Promise.all(
    Array.from({ length: 30 }, (_, at) => untilAnswered(() => senders[at % 2](order(at, { tea: 1 })))),
  );
  // 15 orders each for 20 units: both sides sold, and no two sales saw the same stock.
  const seen = answers.flatMap(({ body }) => body.levels?.[0].stock ?? []);
  expect(seen.sort((a, b) => a - b)).toEqual(Array.from({ length: 20 }, (_, left) => left));
  expect(answers.filter(({ body }) => body.code === "OUT_OF_STOCK")).toHaveLength(10);
  expect(await stockOf(store, "tea")).toEqual([0]);
});
