import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { unzipSync } from "fflate";
import { path } from "lockstile";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { delivery, httpEvent, order, stockOf, untilAnswered } from "../shop/support.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { startInstance } from "./support/lambda.js";
import { complete, stage } from "./support/programs.js";
import { oneTo, watch } from "./support/watch.js";

const store = useStore();
const app = watch(store);
/** The zip's files, far from any node_modules. */
const root = mkdtempSync(join(tmpdir(), "lockstile-task-"));
let functions;

beforeAll(async () => {
  const cwd = stage("functions", "scripts", "serverless.yml");
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(resolve("node_modules/serverless"), join(cwd, "node_modules/serverless"));
  const env = { UPSTASH_REDIS_REST_URL: "https://127.0.0.1:1", UPSTASH_REDIS_REST_TOKEN: "unused" };
  await complete(["node", "--import=tsx", "scripts/deploy.ts", "--package", "out"], { cwd, env });

  const read = (name) => readFileSync(join(cwd, "out", name));
  for (const [name, bytes] of Object.entries(unzipSync(read("lockstile-shop.zip")))) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), bytes);
  }
  functions = Object.values(JSON.parse(read("cloudformation-template-update-stack.json")).Resources)
    .filter(({ Type }) => Type === "AWS::Lambda::Function")
    .map(({ Properties }) => Properties);
});
afterAll(() => rmSync(root, { recursive: true }));

/** An instance of a function as the template describes it. */
async function instanceOf(name, database = store) {
  const { Handler, Timeout } = functions.find(({ FunctionName }) => FunctionName.endsWith(`-${name}`));
  const instance = await startInstance(database, root, Handler);
  async function invoke(event) {
    const outcome = await instance.invoke(event, { timeout: Timeout * 1000 });
    if (!("response" in outcome)) throw new Error(`${name}: ${JSON.stringify(outcome)}\n${instance.log()}`);
    return outcome.response;
  }
  async function request(event) {
    const { statusCode, body } = await invoke(event);
    return { status: statusCode, body: JSON.parse(body) };
  }
  return { invoke, request, post: (body) => untilAnswered(() => request(httpEvent(body))) };
}

/** Each instance takes the next body when it is free. Resolves to the answers, in the order of the bodies. */
async function spread(instances, bodies) {
  const queue = bodies.entries();
  const answers = [];
  const work = async (instance) => {
    for (const [at, body] of queue) answers[at] = await instance.post(body);
  };
  await Promise.all(instances.map(work));
  return answers;
}

const instancesOf = (name, count, database) =>
  Promise.all(oneTo(count).map(() => instanceOf(name, database)));
const stocksLeft = (answers) =>
  answers.flatMap(({ body }) => body.levels?.[0].stock ?? []).sort((a, b) => a - b);
const refusals = (answers) => answers.flatMap(({ body }) => body.code ?? []);

beforeEach(async () => {
  const { status } = await (await instanceOf("restock")).post(delivery("first", { tea: 20 }));
  expect(status).toBe(200);
});

test("the zip is for this runtime, and was built from the installed package", () => {
  expect(new Set(functions.map(({ Runtime }) => Runtime))).toEqual(new Set(["nodejs24.x"]));
  const bundle = readFileSync(join(root, "functions/lambda/deduct-stock.mjs"), "utf8");
  expect(bundle).toContain("node_modules/lockstile/dist/core/");
});

test("four instances of deduct-stock sell each of 20 units once to 30 orders", async () => {
  const orders = oneTo(30).map((id) => order(id, { tea: 1 }));
  const answers = await spread(await instancesOf("deduct-stock", 4), orders);
  expect(stocksLeft(answers)).toEqual([0, ...oneTo(19)]);
  expect(refusals(answers)).toEqual(Array(10).fill("OUT_OF_STOCK"));
  const query = { ...httpEvent(undefined, "GET"), queryStringParameters: { sku: "tea" } };
  expect((await (await instanceOf("get-stock")).request(query)).body).toEqual({ sku: "tea", stock: 0 });
  expect(await store.locks.list().next()).toMatchObject({ done: true });
  await app.noStreamOpen();
});

test("order-queue fails only the bad record, and deducts a redelivered order once", async () => {
  const bodies = [order("a", { tea: 2 }), "no order", order("b", { tea: 3 })];
  const Records = bodies.map((body, at) => ({
    messageId: `m${at}`,
    body: JSON.stringify(body),
    eventSource: "aws:sqs",
    eventSourceARN: "arn:aws:sqs:us-east-1:000000000000:orders",
    attributes: {},
  }));
  const { invoke } = await instanceOf("order-queue");
  for (const _delivery of oneTo(2)) {
    expect(await invoke({ Records })).toEqual({ batchItemFailures: [{ itemIdentifier: "m1" }] });
    expect(await stockOf(store, "tea")).toEqual([15]);
  }
});

test("stock-take runs once for two instances that get the same tick", async () => {
  const [first, second] = await instancesOf("stock-take", 2);
  const tick = { "detail-type": "Scheduled Event", time: "2027-01-02T03:00:00Z", detail: {} };
  const count = await first.invoke(tick);
  expect(count).toMatchObject({ skus: 1, units: 20 });
  expect(await second.invoke(tick)).toEqual(count);
});

const claim = (customerId) => ({ customerId: `c${customerId}`, sku: "tea" });

test("one instance of flash-sale serves the claims that wait in five others, in a single turn", async () => {
  const proxy = await startProxy(store);
  const instances = await instancesOf("flash-sale", 6, { url: proxy.url, token: store.token });
  const key = path("warehouse", "tea");
  const lease = await store.locks.acquire(key);
  const answers = instances.map((instance, at) => instance.request(httpEvent(claim(at))));
  await store.queued(key, 6);
  await lease.release();
  expect(stocksLeft(await Promise.all(answers))).toEqual([14, 15, 16, 17, 18, 19]);
  expect(proxy.requests.filter((name) => name === "commit")).toHaveLength(1);
  await app.noStreamOpen();
});

test("flash-sale and deduct-stock share the stock, and a customer who repeats gets the first answer", async () => {
  const [sellers, cashiers] = [await instancesOf("flash-sale", 4), await instancesOf("deduct-stock", 2)];
  const claims = oneTo(24).map(claim);
  const orders = oneTo(6).map((id) => order(id, { tea: 1 }));
  const [claimed, ordered] = await Promise.all([spread(sellers, claims), spread(cashiers, orders)]);
  expect(stocksLeft([...claimed, ...ordered])).toEqual([0, ...oneTo(19)]);
  expect(refusals([...claimed, ...ordered])).toEqual(Array(10).fill("OUT_OF_STOCK"));
  expect(await spread(sellers, claims)).toEqual(claimed);
  expect(await stockOf(store, "tea")).toEqual([0]);
  expect(await store.locks.list().next()).toMatchObject({ done: true });
  await app.noStreamOpen();
});
