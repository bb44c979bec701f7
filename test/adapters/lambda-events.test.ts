import { withLock } from "lockstile/lambda";
import { lock } from "lockstile/middy";
import { describe, expect, test, vi } from "vitest";
import { INTERNALS } from "../../src/core/internals.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import {
  httpEvents,
  isHeld,
  lambdaContext,
  middies,
  refusedLocks,
  sqsRecord,
  useErrorLog,
} from "./support.js";

const store = useStore();
useErrorLog();

const wrappers = [
  ...middies.map(({ version, middy }) => ({
    name: version,
    wrap: (options, handler) => middy().use(lock(options)).handler(handler),
  })),
  { name: "withLock", wrap: withLock },
];

const storeDown = async () => ({ locks: await refusedLocks(store) });

/** `arrange` gives the options under which the lock is not taken. */
const refusals = [
  { code: "LOCK_BUSY", statusCode: 409, arrange: () => store.locks.acquire("k").then(() => ({ wait: 0 })) },
  { code: "LOCK_UNAVAILABLE", statusCode: 503, arrange: storeDown },
  { code: "LOCK_BAD_KEY", statusCode: 400, arrange: () => ({ key: (event) => event?.sku }) },
];

const otherEvents = {
  SQS: { Records: [sqsRecord("m", {})] },
  EventBridge: { source: "aws.events", "detail-type": "Scheduled Event", detail: {} },
  "a direct call with fields like a request's": { httpMethod: "POST", headers: {}, body: "{}" },
  "a direct call with null": null,
  "a direct call with text": "text",
  WebSocket: { requestContext: { routeKey: "$default", eventType: "MESSAGE", connectionId: "c" } },
  "a v1 authorizer": { ...httpEvents.v1(), type: "REQUEST", methodArn: "arn" },
  "a v2 authorizer": { ...httpEvents.v2(), type: "REQUEST", routeArn: "arn" },
  "a Lambda destination": { version: "1.0", requestContext: { requestId: "r", condition: "Success" } },
};

describe.each(wrappers)("$name", ({ wrap }) => {
  const adapt = (options, work) => wrap({ locks: store.locks, key: "k", ...options }, work);

  describe.each(refusals)("$code", ({ code, statusCode, arrange }) => {
    const headers = { "Content-Type": "application/json", ...(statusCode > 400 && { "Retry-After": "1" }) };
    const lists = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value]]));

    test.each([
      ["API Gateway v1", httpEvents.v1(), {}],
      ["API Gateway v2", httpEvents.v2(), {}],
      ["a function URL", httpEvents.functionUrl(), {}],
      ["a load balancer", httpEvents.alb(), { isBase64Encoded: false }],
      [
        "a load balancer with multi-value headers",
        { ...httpEvents.alb(), headers: undefined, multiValueHeaders: {} },
        { isBase64Encoded: false, multiValueHeaders: lists },
      ],
    ])("is an answer for %s", async (_, event, extra) => {
      const work = vi.fn();
      const { body, ...answer } = await adapt(await arrange(), work)(event, lambdaContext());
      expect(answer).toEqual({ statusCode, headers, ...extra });
      expect(JSON.parse(body)).toEqual({ code, message: expect.stringMatching(/lock/) });
      expect(work).not.toHaveBeenCalled();
    });

    test("is a throw for every other event", async () => {
      const work = vi.fn();
      const handler = adapt(await arrange(), work);
      for (const [name, event] of Object.entries(otherEvents)) {
        await expect(handler(event, lambdaContext()), name).rejects.toMatchObject({ code });
      }
      expect(work).not.toHaveBeenCalled();
    });
  });

  describe("onBusy", () => {
    test.each([
      [undefined, "a schedule", otherEvents.EventBridge],
      [undefined, "HTTP", httpEvents.v2()],
      [null, "a schedule", otherEvents.EventBridge],
      [false, "a schedule", otherEvents.EventBridge],
      [{ statusCode: 429 }, "HTTP", httpEvents.v1()],
    ])("answers %o to %s, and the handler does not run", async (answer, _, event) => {
      await store.locks.acquire("k");
      const [onBusy, work] = [vi.fn(() => answer), vi.fn()];
      expect(await adapt({ wait: 0, onBusy }, work)(event, lambdaContext())).toBe(answer);
      expect(onBusy.mock.calls).toEqual([[expect.objectContaining({ code: "LOCK_BUSY" }), event]]);
      expect(work).not.toHaveBeenCalled();
      expect(await isHeld(store.locks)).toBe(true);
    });

    test("may throw, even for HTTP", async () => {
      await store.locks.acquire("k");
      const handler = adapt({ wait: 0, onBusy: (error) => Promise.reject(error) }, vi.fn());
      await expect(handler(httpEvents.v2(), lambdaContext())).rejects.toMatchObject({ code: "LOCK_BUSY" });
    });
  });

  describe("Lambda's clock", () => {
    const holder = async () => (await store.locks.inspect("k")).holders[0];

    test("the lease ends a second after the invocation, whatever the ttl", async () => {
      const { timeLeft } = await adapt({ ttl: "1h" }, holder)({}, lambdaContext(120_000));
      expect(timeLeft).toBeGreaterThan(60_000);
      // The lease is counted from when its request arrives.
      expect(timeLeft).toBeLessThan(125_000);
    });

    test("a shorter ttl stands", async () => {
      const { timeLeft } = await adapt({}, holder)({}, lambdaContext(900_000));
      expect(timeLeft).toBeLessThanOrEqual(30_000);
    });

    test("a wait that is longer than the invocation ends as busy, and leaves the queue", async () => {
      await store.locks.acquire("k");
      const handler = adapt({ wait: "1h" }, vi.fn());
      await expect(handler({}, lambdaContext(2000))).rejects.toMatchObject({ code: "LOCK_BUSY" });
      expect((await store.locks.inspect("k")).waiters).toEqual([]);
    });

    test("the wait is limited to half of the time left", async () => {
      const take = vi.fn(store.locks[INTERNALS].beginRun);
      await adapt({ locks: { [INTERNALS]: { beginRun: take } } }, vi.fn())({}, lambdaContext(50_000));
      expect(take.mock.calls[0][2]).toEqual({ maxWait: 25_000 });
    });

    test.each([0, -20])("with %i ms left nothing is sent and no work starts", async (left) => {
      const { locks, requests } = await startProxy(store);
      const work = vi.fn();
      const handler = adapt({ locks, onBusy: work }, work);
      await expect(handler({}, lambdaContext(left))).rejects.toMatchObject({ code: "LOCK_UNAVAILABLE" });
      expect([...requests, ...work.mock.calls]).toEqual([]);
    });

    test.each([{}, undefined])("the context %o, which has no clock, sets no deadline", async (context) => {
      const { timeLeft, label } = await adapt({ ttl: "1h" }, holder)({}, context);
      expect(timeLeft).toBeGreaterThan(3_000_000);
      expect(label).toBe("");
    });

    test("the label names the function and the request", async () => {
      expect(await adapt({}, holder)({}, lambdaContext())).toMatchObject({ label: "shop r-1" });
    });

    test("a retry with the same request id is another owner", async () => {
      const retry = adapt({ wait: 0 }, vi.fn());
      const first = adapt({}, () => retry({}, lambdaContext()).catch(({ code }) => code));
      expect(await first({}, lambdaContext())).toBe("LOCK_BUSY");
    });
  });

  test.each([
    ["1.x", { lambdaContext: lambdaContext() }],
    ["2.x", { [Symbol.for("@aws/durable-execution-sdk-js/durable-context")]: true }],
  ])(
    "a durable function of SDK %s is refused, even over HTTP, and told to lock inside a step",
    async (_, context) => {
      const { locks, requests } = await startProxy(store);
      const work = vi.fn();
      await expect(adapt({ locks }, work)(httpEvents.v2(), context)).rejects.toThrow(/inside one step/);
      expect([...requests, ...work.mock.calls]).toEqual([]);
    },
  );

  test("the key function and the handler get Lambda's own event and context", async () => {
    const [key, work] = [vi.fn(() => "k"), vi.fn()];
    const [event, context] = [{}, lambdaContext()];
    await adapt({ key }, work)(event, context);
    for (const [seenEvent, seenContext] of [key.mock.calls[0], work.mock.calls[0]]) {
      expect(seenEvent).toBe(event);
      expect(seenContext).toBe(context);
    }
  });
});
