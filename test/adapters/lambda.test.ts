import { once } from "node:events";
import httpErrorHandler from "@middy/http-error-handler";
import { deadlineOf, withLock } from "lockstile/lambda";
import { describe, expect, test, vi } from "vitest";
import { gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { httpEvents, isHeld, lambdaContext, middies } from "./support.js";

const store = useStore();
const adapt = (handler, options) => withLock({ locks: store.locks, key: "k", ...options }, handler);

test("declares two parameters, as the Node 24 runtime demands", () => {
  expect(adapt((_event, _context, _third) => {})).toHaveLength(2);
});

test("a handler that ends by returning a fetched Response has released by then", async () => {
  const response = new Response(new ReadableStream());
  expect(await adapt(() => response)({}, lambdaContext())).toBe(response);
  expect(await isHeld(store.locks)).toBe(false);
});

test("serves an async handler to which an older runtime passes a callback", async () => {
  expect(await adapt(async (_event, _context) => "done")({}, lambdaContext(), vi.fn())).toBe("done");
});

test("refuses callback and streaming handlers, which return before their work is done", async () => {
  const work = vi.fn();
  const withCallback = adapt((_event, _context, callback) => work(callback));
  await expect(withCallback({}, lambdaContext(), vi.fn())).rejects.toThrow("locks.run()");
  await expect(adapt(work)({}, { write() {} }, lambdaContext())).rejects.toThrow("locks.run()");
  expect(work).not.toHaveBeenCalled();
});

test("refuses them also when they are called with two arguments, as by the Node 24 runtime", async () => {
  const work = vi.fn();
  const withCallback = adapt((_event, _context, callback) => work(callback));
  await expect(withCallback({}, lambdaContext())).rejects.toThrow("locks.run()");
  // What `awslambda.streamifyResponse` does to a handler.
  const streaming = Object.assign((_event, stream) => work(stream), {
    [Symbol.for("aws.lambda.runtime.handler.streaming")]: "response",
  });
  await expect(adapt(streaming)({}, lambdaContext())).rejects.toThrow("locks.run()");
  expect([work.mock.calls, await isHeld(store.locks)]).toEqual([[], false]);
});

test.each([
  ["Lambda's context", lambdaContext(120_000)],
  ["a durable function's context", { lambdaContext: lambdaContext(120_000) }],
])("deadlineOf %s ends a lease with the invocation", async (_, context) => {
  await store.locks.acquire("k", { ttl: "1h", deadline: deadlineOf(context) });
  const [{ timeLeft }] = (await store.locks.inspect("k")).holders;
  expect(timeLeft).toBeGreaterThan(60_000);
  expect(timeLeft).toBeLessThan(125_000);
});

test("deadlineOf a context with no clock is no deadline, and of no context an error", async () => {
  expect(await store.locks.run("k", { deadline: deadlineOf({}) }, () => "done")).toBe("done");
  expect(() => deadlineOf(undefined)).toThrow("context must be");
});

test("refuses a missing handler", () => {
  expect(() => adapt(undefined)).toThrow("handler");
});

test("releases in the last second too, since it knows that the handler has ended", async () => {
  await adapt((_, context) => {
    context.left = 1;
  })({}, lambdaContext());
  expect(await isHeld(store.locks)).toBe(false);
});

test("a lease that reaches the deadline is never renewed, and a handler that runs on is told", async () => {
  const { locks, requests } = await startProxy(store);
  const handler = adapt((_, { lease }) => once(lease.signal, "abort"), { locks, ttl: "3s" });
  await expect(handler({}, lambdaContext(2000))).rejects.toMatchObject({ code: "LOCK_LOST" });
  expect(requests).toEqual(["acquire", "release"]);
});

describe.each(middies)("inside the handler of $version", ({ middy }) => {
  test("passes Middy's signal on", async () => {
    const handler = middy().handler(adapt(async (_event, _context, { signal }) => signal));
    expect(await handler({}, lambdaContext())).toBeInstanceOf(AbortSignal);
  });

  test("http-error-handler does not quote the key of a lock that the handler found busy", async () => {
    await store.locks.acquire("secret");
    const handler = middy()
      .use(httpErrorHandler({ logger: false }))
      .handler(adapt(() => store.locks.run("secret", { wait: 0 }, vi.fn())));
    expect(await handler(httpEvents.v2(), lambdaContext())).toMatchObject({
      statusCode: 409,
      body: "The lock is held",
    });
  });

  test("has released before an onError throws", async () => {
    let held;
    const handler = middy()
      .onError(async () => {
        held = await isHeld(store.locks);
        throw new Error("other");
      })
      .handler(adapt(() => Promise.reject(new Error("boom"))));
    await expect(handler({}, lambdaContext())).rejects.toThrow("other");
    expect(held).toBe(false);
  });

  test("holds through a custom timeout response with a wide margin, until the work ends", async () => {
    const leave = gate();
    const handler = middy({ timeoutEarlyInMillis: 59_999, timeoutEarlyResponse: () => "late" }).handler(
      adapt(() => leave),
    );
    expect(await handler({}, lambdaContext())).toBe("late");
    await expect.poll(() => isHeld(store.locks)).toBe(true);
    expect(await store.locks.tryAcquire("k")).toBeNull();
    leave.open();
    await expect.poll(() => isHeld(store.locks)).toBe(false);
  });
});
