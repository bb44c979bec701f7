import { format } from "node:util";
import middy7 from "@middy/core";
import middy6 from "middy6";
import { beforeEach, vi } from "vitest";
import { startProxy } from "../support/proxy.js";

export const middies = [
  { version: "Middy 6", middy: middy6 },
  { version: "Middy 7", middy: middy7 },
];

/** Lambda's context, with a clock that only the test moves. */
export function lambdaContext(left = 60_000) {
  const context = {
    functionName: "shop",
    awsRequestId: "r-1",
    left,
    getRemainingTimeInMillis: () => context.left,
  };
  return context;
}

export const isHeld = async (locks, key = "k") => (await locks.inspect(key)).holders.length > 0;

/** Collects what each test of a file writes with `console.error`, as text. */
export function useErrorLog() {
  const lines = [];
  beforeEach(() => {
    lines.length = 0;
    const spy = vi.spyOn(console, "error").mockImplementation((...args) => lines.push(format(...args)));
    return () => spy.mockRestore();
  });
  return lines;
}

/** Locks whose store refuses every request with "WRONGPASS". */
export async function refusedLocks(store, options) {
  const proxy = await startProxy(store, { locks: options });
  proxy.always("*", ({ answer }) => answer(401, { error: "WRONGPASS invalid token" }));
  return proxy.locks;
}

/** A web stream that the test feeds. */
export function feed() {
  const source = { cancelled: false };
  source.stream = new ReadableStream({
    start(controller) {
      source.send = (text) => controller.enqueue(new TextEncoder().encode(text));
      source.end = () => controller.close();
      source.fail = (error) => controller.error(error);
    },
    cancel() {
      source.cancelled = true;
    },
  });
  return source;
}

const headers = { origin: "https://shop.example" };
const v2 = (method) => ({
  version: "2.0",
  rawPath: "/orders",
  headers,
  requestContext: { http: { method, path: "/orders" } },
});

export const httpEvents = {
  v1: (httpMethod = "POST") => ({
    httpMethod,
    path: "/orders",
    headers,
    multiValueHeaders: { origin: [headers.origin] },
    requestContext: { stage: "prod", httpMethod },
  }),
  v2: (method = "POST") => ({ ...v2(method), routeKey: `${method} /orders` }),
  functionUrl: (method = "POST") => ({ ...v2(method), routeKey: "$default" }),
  alb: (httpMethod = "POST") => ({
    httpMethod,
    path: "/orders",
    headers,
    requestContext: { elb: { targetGroupArn: "arn" } },
  }),
};

export const sqsRecord = (messageId, body, group) => ({
  messageId,
  body: JSON.stringify(body),
  eventSource: "aws:sqs",
  eventSourceARN: `arn:aws:sqs:eu-west-1:000000000000:orders${group ? ".fifo" : ""}`,
  attributes: group ? { MessageGroupId: group } : {},
});
