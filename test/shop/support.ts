import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { lambdaContext } from "../support/lambda-context.js";

export const order = (orderId, quantities) => ({ orderId, items: itemsOf(quantities) });
export const delivery = (restockId, quantities) => ({ restockId, items: itemsOf(quantities) });
export const claim = (customerId, sku) => ({ customerId, sku });
const itemsOf = (quantities) => Object.entries(quantities).map(([sku, quantity]) => ({ sku, quantity }));

/** An API Gateway event. Text is sent as it is, bytes as base64, and anything else as JSON. */
export function httpEvent(body, method = "POST") {
  const isBase64Encoded = Buffer.isBuffer(body);
  const sent = isBase64Encoded
    ? body.toString("base64")
    : typeof body === "string"
      ? body
      : JSON.stringify(body);
  return { version: "2.0", headers: {}, requestContext: { http: { method } }, isBase64Encoded, body: sent };
}

/** An SQS event whose message ids are their positions. Text is sent as it is, and anything else as JSON. */
export const sqsEvent = (...bodies) => ({
  Records: bodies.map((body, at) => ({
    messageId: `${at}`,
    eventSource: "aws:sqs",
    eventSourceARN: "arn:aws:sqs:us-east-1:000000000000:orders",
    attributes: {},
    body: typeof body === "string" ? body : JSON.stringify(body),
  })),
});

/** Loads the real handlers afresh, as a cold start would, with their database at `url`. */
export async function loadShop({ url, token }) {
  vi.stubEnv("UPSTASH_REDIS_REST_URL", url);
  vi.stubEnv("UPSTASH_REDIS_REST_TOKEN", token);
  vi.resetModules();
  const load = async (name) => {
    const { handler } = await import(`../../functions/lambda/${name}.ts`);
    return (event, context = lambdaContext(29_000)) => handler(event, context);
  };
  const [deductStock, flashSale, restock, getStock] = [
    await load("deduct-stock"),
    await load("flash-sale"),
    await load("restock"),
    await load("get-stock"),
  ];
  const answerOf = ({ statusCode, body }) => ({ status: statusCode, body: JSON.parse(body) });
  /** `iam` is what API Gateway says of the caller. */
  const post = (handler) => async (body, iam) => {
    const event = httpEvent(body);
    return answerOf(
      await handler({ ...event, requestContext: { ...event.requestContext, authorizer: { iam } } }),
    );
  };
  return {
    deductStock,
    flashSale,
    orderQueue: await load("order-queue"),
    stockTake: await load("stock-take"),
    order: post(deductStock),
    claim: post(flashSale),
    restock: post(restock),
    getStock: async (query) =>
      answerOf(await getStock({ ...httpEvent(undefined, "GET"), queryStringParameters: query })),
  };
}

export async function stockOf(store, ...skus) {
  const stored = await store.redis.mget(skus.map((sku) => `shop:stock:${sku}`));
  return stored.map((count) => count && Number(count));
}

/** Sends again while the lock is busy, as a client does. A slow machine can outlast one wait. */
export async function untilAnswered(send) {
  for (let attempt = 0; attempt < 10; attempt++) {
    const answer = await send();
    if (!["LOCK_BUSY", "LOCK_UNAVAILABLE"].includes(answer.body.code)) return answer;
  }
  throw new Error("The lock stayed busy");
}

/** Runs one of the shop's commands in a process group of its own, where AWS is a closed loopback port. */
export function startScript(script, args, env = {}) {
  const child = spawn(process.execPath, ["node_modules/tsx/dist/cli.mjs", script, ...args], {
    detached: true,
    env: {
      PATH: process.env.PATH,
      AWS_ENDPOINT_URL: "http://127.0.0.1:1",
      AWS_ACCESS_KEY_ID: "test",
      AWS_SECRET_ACCESS_KEY: "test",
      AWS_EC2_METADATA_DISABLED: "true",
      ...env,
    },
  });
  onTestFinished(() => {
    if (child.exitCode === null && !child.signalCode) process.kill(-child.pid, "SIGKILL");
  });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (chunk) => {
    stderr += chunk;
  });
  const result = Promise.all([once(child, "close"), text(child.stdout)]);
  return {
    pid: child.pid,
    stderr: () => stderr,
    result: result.then(([[status], stdout]) => ({ status, stdout, stderr })),
  };
}
