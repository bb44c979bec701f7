import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { httpEvent } from "../shop/support.js";
import { useStore } from "../support/store.js";
import { startInstance } from "./support/lambda.js";
import { APPS } from "./support/programs.js";
import { oneTo, PATIENCE, watch } from "./support/watch.js";

const store = useStore();
const app = watch(store);
const instanceOf = (handler) => startInstance(store, join(APPS, "lambda"), handler);

const SHORT = { timeout: 6000 };
/** Less than the default ttl, so only a lease that was cut to the invocation's timeout ends within it. */
const BEFORE_TTL = { wait: "25s" };

describe.each([
  ["Middy's lock", "handlers.withMiddy"],
  ["withLock", "handlers.plain"],
])("%s", (_, handler) => {
  test("makes four instances take turns, cold and thawed, and none is frozen with a lock or a stream", async () => {
    const instances = await Promise.all(oneTo(4).map(() => instanceOf(handler)));
    const counts = [];
    for (const _round of oneTo(3)) {
      const lease = await store.locks.acquire("k");
      const invocations = instances.map((instance) => instance.invoke({ step: "count" }));
      await store.queued("k", 4);
      await app.someStreamOpen();
      await lease.release();
      counts.push(...(await Promise.all(invocations)).map(({ response }) => response));
      expect(await store.locks.inspect("k")).toMatchObject({ holders: [], waiters: [] });
      await app.noStreamOpen();
    }
    expect(counts.sort((a, b) => a - b)).toEqual(oneTo(12));
    expect(instances.map((instance) => instance.log())).toEqual(["", "", "", ""]);
  });

  test("labels the lock with the function and the request", async () => {
    const invocation = (await instanceOf(handler)).invoke({ step: "slow" });
    await app.noted("working");
    expect((await store.locks.inspect("k")).holders).toMatchObject([
      { label: `under-test ${invocation.id}` },
    ]);
  });

  test("has released before the freeze when the handler throws", async () => {
    const { error } = await (await instanceOf(handler)).invoke({ step: "throw" });
    expect(error.errorMessage).toBe("The card was declined");
    expect(await app.holders("k")).toBe(0);
  });

  test("gives up waiting before the timeout: 409 for HTTP, and an error for other events", async () => {
    const instance = await instanceOf(handler);
    await store.locks.run("k", async () => {
      expect((await instance.invoke(httpEvent({}), SHORT)).response.statusCode).toBe(409);
      expect((await instance.invoke({}, SHORT)).error.errorType).toBe("LockBusyError");
      expect((await store.locks.inspect("k")).waiters).toEqual([]);
    });
  });

  test("holds the lock until a stuck instance is killed at its timeout, and not for the whole ttl", async () => {
    const [stuck, next] = [await instanceOf(handler), await instanceOf(handler)];
    const invocation = stuck.invoke({ step: "block" }, SHORT);
    await expect.poll(() => app.holders("k")).toBe(1);
    const [{ token }] = (await store.locks.inspect("k")).holders;
    expect(await store.locks.run("k", BEFORE_TTL, () => stuck.killed)).toBe(true);
    expect(await invocation).toEqual({ timedOut: true });
    expect((await next.invoke({ step: "token" })).response).toBeGreaterThan(token);
  });
});

test("work that Middy's timeout left behind cannot commit when the instance is thawed", async () => {
  const instance = await instanceOf("handlers.timesOutEarly");
  expect((await instance.invoke({}, SHORT)).error.errorType).toBe("TimeoutError");
  await store.locks.run("k", BEFORE_TTL, app.finish);
  expect(await instance.invoke({ awaitsLast: true })).toEqual({ response: "LOCK_LOST" });
  expect(await store.redis.get("done")).toBe(null);
});

test("a lease that is kept through a freeze runs out, and its commit is refused", async () => {
  const instance = await instanceOf("handlers.keepsLease");
  expect(await instance.invoke()).toEqual({ response: "kept" });
  const { error } = await store.locks.run("k", { wait: PATIENCE }, () => instance.invoke());
  expect(error.errorType).toBe("LockLostError");
  expect(await store.redis.get("done")).toBe(null);
});

test("a CommonJS handler loads and locks", async () => {
  const instance = await instanceOf("common.handler");
  const [first, second] = [await instance.invoke(), await instance.invoke()];
  expect(second.response).toBeGreaterThan(first.response);
});

test.each(["callback", "streaming"])("withLock refuses a %s handler before it runs", async (kind) => {
  const { error } = await (await instanceOf(`refused.${kind}`)).invoke();
  expect(error).toMatchObject({ errorType: "TypeError", errorMessage: expect.stringContaining("locks.run") });
  expect(await app.notes()).toEqual([]);
});

describe("Middy's response streaming", () => {
  /** Its trailers would hold an error. */
  const STREAMED = { streamed: {} };

  async function streaming(handler, event, options) {
    const invocation = (await instanceOf(handler)).invoke(event, options);
    await expect.poll(invocation.received).toMatch(/first,$/);
    return { invocation };
  }

  describe.each(["web", "node"])("with a %s stream", (kind) => {
    test("holds the lock while the body streams, and has released before the freeze", async () => {
      const { invocation } = await streaming("handlers.streamsHeld", { kind });
      expect(await app.holders("k")).toBe(1);
      await app.finish();
      expect(await invocation).toEqual(STREAMED);
      expect(invocation.received()).toBe(`{"statusCode":200}${"\0".repeat(8)}first,last`);
      expect(await app.holders("k")).toBe(0);
    });

    test("has released before a body that fails ends the process, as it does without a lock", async () => {
      for (const handler of ["handlers.streamsHeld", "handlers.streamsUnlocked"]) {
        await store.redis.del("finish");
        const { invocation } = await streaming(handler, { kind, fails: true });
        await app.finish();
        expect((await invocation).crashed.output).toContain("The source broke");
        expect(await app.holders("k")).toBe(0);
      }
    });
  });

  test("frees the lock after a kill in mid-stream, and not for the whole ttl", async () => {
    const { invocation } = await streaming("handlers.streamsHeld", {}, SHORT);
    expect(await invocation).toEqual({ timedOut: true });
    await expect(store.locks.run("k", BEFORE_TTL, () => "taken")).resolves.toBe("taken");
  });

  test("releases before the body with holdUntil: 'return'", async () => {
    await streaming("handlers.streamsFree");
    expect(await app.holders("k")).toBe(0);
  });

  test("streams a 409 while the lock is held", async () => {
    const instance = await instanceOf("handlers.streamsHeld");
    await store.locks.run("k", async () => {
      const invocation = instance.invoke(httpEvent({}));
      expect(await invocation).toEqual(STREAMED);
      expect(invocation.received()).toMatch(/^{"statusCode":409.*LOCK_BUSY/);
    });
  });
});
