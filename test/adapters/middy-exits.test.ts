import { once } from "node:events";
import httpErrorHandler from "@middy/http-error-handler";
import { lock } from "lockstile/middy";
import { describe, expect, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { isHeld, lambdaContext, middies } from "./support.js";

const store = useStore();
const held = (key) => isHeld(store.locks, key);
const boom = new Error("boom");
const other = () => new Error("other");
const succeed = async () => "handled";
const fail = async () => Promise.reject(boom);

/** What another middleware can do from a hook. */
const moves = {
  "does nothing": () => {},
  "returns a value": () => "early",
  "resolves to null": async () => null,
  "sets the response": (request) => {
    request.response = "set";
  },
  "sets an undefined early response": (request) => {
    request.earlyResponse = undefined;
  },
  "sets and returns both responses": (request) => {
    request.earlyResponse = "early";
    request.response = "early";
    return "early";
  },
  throws: () => {
    throw other();
  },
};

const outcome = (promise) =>
  promise.then(
    (value) => ({ value }),
    (error) => ({ error: error.message ?? error }),
  );

describe.each(middies)("$version", ({ middy }) => {
  describe.each(["first", "last"])("lock %s", (place) => {
    const chain = (ours, theirs, plugin) =>
      middy(plugin).use(place === "first" ? [ours, theirs] : [theirs, ours]);

    /** The events tell what had happened when the invocation settled: asking the store would be too late. */
    async function watched(options) {
      const events = [];
      const proxy = await startProxy(store, { locks: { onEvent: ({ type }) => events.push(type) } });
      return { ...proxy, events, middleware: lock({ locks: proxy.locks, key: "k", ...options }) };
    }

    const cases = ["before", "after", "onError"].flatMap((hook) =>
      Object.keys(moves).flatMap((move) =>
        [succeed, fail].map((handler) => ({
          hook,
          move,
          handler,
          ends: handler === fail ? "throws" : "returns",
        })),
      ),
    );

    test.each(cases)("the handler $ends and another $hook $move", async ({ hook, move, handler }) => {
      const theirs = { [hook]: moves[move] };
      const unlocked = await outcome(middy().use(theirs).handler(handler)({}, lambdaContext()));
      const { middleware, events } = await watched();

      expect(await outcome(chain(middleware, theirs).handler(handler)({}, lambdaContext()))).toEqual(
        unlocked,
      );

      const endsChain = hook === "before" && move !== "does nothing" && move !== "sets the response";
      const expected = place === "last" && endsChain ? [] : ["acquired", "released", "ended"];
      // The one exit that no hook can hold up.
      if (place === "last" || hook !== "onError" || move !== "throws" || handler !== fail) {
        expect(events).toEqual(expected);
      } else await expect.poll(() => events).toEqual(expected);
      expect(await held()).toBe(false);
    });

    test.each([
      ["rethrows", (request) => Promise.reject(request.error)],
      ["throws an error of its own", () => Promise.reject(other())],
    ])("the release is sent when another onError %s", async (_, onError) => {
      const { middleware, events } = await watched();
      await failure(chain(middleware, { onError }).handler(fail)({}, lambdaContext()));
      await expect.poll(() => events).toEqual(["acquired", "released", "ended"]);
    });

    test("a handler that throws before its first await is released", async () => {
      const { middleware, events } = await watched();
      const handler = chain(middleware, { before() {} }).handler(() => {
        throw boom;
      });
      expect(await failure(handler({}, lambdaContext()))).toBe(boom);
      expect(events).toEqual(["acquired", "released", "ended"]);
    });

    test("a loss is reported though another after answers early", async () => {
      const handler = chain(lock({ locks: store.locks, key: "k" }), { after: () => "early" }).handler(() =>
        store.locks.forceRelease("k"),
      );
      await expect(handler({}, lambdaContext())).rejects.toMatchObject({ code: "LOCK_LOST" });
    });

    test.each([
      ["an after throws", { after: moves.throws }, succeed],
      ["an after answers 5xx", { after: () => ({ statusCode: 500 }) }, succeed],
      ["an onError answers 200", { onError: () => ({ statusCode: 200 }) }, fail],
      ["a before answers in the handler's place", { before: () => "warm" }, succeed],
    ])("minHold is given back when %s", async (_, theirs, work) => {
      const middleware = lock({ locks: store.locks, key: "k", minHold: "10m" });
      await outcome(chain(middleware, theirs).handler(work)({}, lambdaContext()));
      expect(await held()).toBe(false);
    });

    test("minHold is kept when an after answers early for finished work", async () => {
      const middleware = lock({ locks: store.locks, key: "k", minHold: "10m" });
      await chain(middleware, { after: () => "early" }).handler(succeed)({}, lambdaContext());
      expect(await held()).toBe(true);
    });

    test("the requestEnd plugin hook sees the plain response", async () => {
      let seen;
      const requestEnd = (request) => {
        seen = request.response;
      };
      const middleware = lock({ locks: store.locks, key: "k" });
      await chain(middleware, { after: () => "early" }, { requestEnd }).handler(succeed)({}, lambdaContext());
      expect(seen).toBe("early");
    });

    describe.each([
      ["does nothing", { after() {} }],
      ["answers early", { after: (request) => request.response, onError: () => "caught" }],
      ["replaces the error", httpErrorHandler({ logger: false })],
      ["throws", { after: moves.throws, onError: moves.throws }],
    ])("when another middleware %s", (_, theirs) => {
      test.each([
        ["the default early timeout", 5, {}],
        ["the default early timeout with a wide margin", 5000, { timeoutEarlyInMillis: 5000 }],
        ["a custom early response", 5, { timeoutEarlyResponse: () => ({ statusCode: 408 }) }],
        ["a custom early error", 900, { timeoutEarlyInMillis: 900, timeoutEarlyResponse: moves.throws }],
      ])("%s does not hand the lock on under the running handler", async (_, left, plugin) => {
        let lease;
        const endless = async (_, context) => {
          lease = context.lease;
          context.left = left;
          await gate();
        };
        const unlocked = await outcome(middy(plugin).use(theirs).handler(endless)({}, lambdaContext()));
        const { middleware, requests } = await watched();

        expect(
          await outcome(chain(middleware, theirs, plugin).handler(endless)({}, lambdaContext())),
        ).toEqual(unlocked);
        expect(lease.signal.reason).toMatchObject({ code: "LOCK_LOST" });
        await expect(lease.commit([["SET", "late", 1]])).rejects.toMatchObject({ code: "LOCK_LOST" });
        expect(await held()).toBe(true);
        expect(requests).toEqual(["acquire"]);
      });
    });
  });

  const endingAt = (left, work = succeed, options = {}) =>
    middy({ timeoutEarlyInMillis: 0 })
      .use(lock({ locks: store.locks, key: "k", ...options }))
      .handler(async (_, context) => {
        context.left = left;
        return work(context.lease);
      });

  test.each([
    [60_000, 999, true],
    [60_000, 1001, false],
    [3000, 749, true],
    [3000, 751, false],
  ])("of %i ms, a result with %i ms left stands, and the lease runs out: %s", async (total, left, stays) => {
    expect(await endingAt(left)({}, lambdaContext(total))).toBe("handled");
    expect(await held()).toBe(stays);
  });

  test.each([
    ["a throw", fail, false],
    ["a 5xx", async () => ({ statusCode: 500 }), false],
    ["a result", succeed, true],
  ])("%s in the last second keeps the lease, and only a result keeps minHold", async (_, work, keeps) => {
    await outcome(endingAt(999, work, { minHold: "1h" })({}, lambdaContext(60_000)));
    const [{ timeLeft }] = (await store.locks.inspect("k")).holders;
    expect(timeLeft > 60_000).toBe(keeps);
  });

  describe("a lease that is lost", () => {
    const expiring = (options) => lock({ locks: store.locks, key: "k", maxHold: "1s", ...options });
    const untilLost = async ({ lease }) => void (lease.signal.aborted || (await once(lease.signal, "abort")));

    test.each([
      ["alone", () => [expiring()]],
      ["before a second lock", () => [expiring(), lock({ locks: store.locks, key: "b", contextKey: "b" })]],
    ])(
      "in a later before, %s, keeps the handler from starting, and onError hears of it",
      async (_, locks) => {
        const [work, heard] = [vi.fn(), []];
        const handler = middy()
          .onError(({ error }) => void heard.push(error.code))
          .use(locks())
          .before(({ context }) => untilLost(context))
          .handler(work);
        await expect(handler({}, lambdaContext())).rejects.toMatchObject({ code: "LOCK_LOST" });
        expect([work.mock.calls, heard, await held("b")]).toEqual([[], ["LOCK_LOST"], false]);
      },
    );

    test("in a later before does not disturb that hook's own answer", async () => {
      const handler = middy()
        .use(expiring())
        .before(({ context }) => untilLost(context).then(() => "early"));
      expect(await handler({}, lambdaContext())).toBe("early");
    });

    test("under the handler skips no other middleware's after", async () => {
      const after = vi.fn();
      const handler = middy()
        .use([expiring(), lock({ locks: store.locks, key: "b", contextKey: "b" }), { after }, { after }])
        .handler((_, context) => untilLost(context));
      await expect(handler({}, lambdaContext())).rejects.toMatchObject({ code: "LOCK_LOST" });
      expect([after.mock.calls.length, await held("b")]).toEqual([2, false]);
    });
  });

  test("a known loss is reported even in the last second", async () => {
    const handler = endingAt(500, async (lease) => {
      await store.locks.forceRelease("k");
      await lease.commit([["SET", "a", 1]]).catch(() => {});
    });
    await expect(handler({}, lambdaContext())).rejects.toMatchObject({ code: "LOCK_LOST" });
  });

  test("a timed-out function's lock frees itself for the retry", async () => {
    const handler = middy()
      .use(lock({ locks: store.locks, key: "k", ttl: "10m" }))
      .handler(async (_, context) => {
        context.left = 0;
        await gate();
      });
    await expect(handler({}, lambdaContext(3000))).rejects.toMatchObject({ name: "TimeoutError" });
    await expect.poll(held).toBe(false);
  });

  test("an error handler that replaces the error leaves the lock to the hooks that follow it", async () => {
    const undo = { onError: ({ context }) => context.lease.commit([["SET", "undone", "yes"]]) };
    const handler = middy()
      .use([lock({ locks: store.locks, key: "k" }), undo, httpErrorHandler({ logger: false })])
      .handler(fail);
    expect(await handler({}, lambdaContext())).toMatchObject({ statusCode: 500 });
    expect(await store.redis.get("undone")).toBe("yes");
    expect(await held()).toBe(false);
  });

  describe("two locks in one chain", () => {
    async function both(theirs, work) {
      const released = [];
      const onEvent = ({ type, keys }) => type === "released" && released.push(...keys);
      const { locks } = await startProxy(store, { locks: { onEvent } });
      const handler = middy()
        .use([
          lock({ locks, key: "outer", contextKey: "outer" }),
          lock({ locks, key: "inner", wait: 0 }),
          theirs,
        ])
        .handler(work);
      return { ...(await outcome(handler({}, lambdaContext()))), released: [...released] };
    }

    test.each([
      ["before", succeed],
      ["after", succeed],
      ["onError", fail],
    ])("are released, inner first, when a later %s answers early", async (hook, work) => {
      expect(await both({ [hook]: () => "early" }, work)).toEqual({
        value: "early",
        released: ["inner", "outer"],
      });
    });

    test("give each its own lease", async () => {
      const { value } = await both({ before() {} }, (_, { outer, lease }) => lease.token > outer.token);
      expect(value).toBe(true);
    });

    test("release the outer when the inner is busy", async () => {
      await store.locks.acquire("inner");
      expect(await both({ before() {} }, succeed)).toEqual({
        error: expect.stringMatching(/held/),
        released: ["outer"],
      });
    });

    test("release the outer and report the inner's loss after an early answer", async () => {
      const { error, released } = await both({ after: () => "early" }, () =>
        store.locks.forceRelease("inner"),
      );
      expect(error).toMatch(/lost/);
      expect(released).toContain("outer");
    });
  });

  test("overlapping invocations of one handler release only their own lock", async () => {
    const gates = { a: gate(), b: gate() };
    const entered = vi.fn();
    const handler = middy()
      .use(lock({ locks: store.locks, key: ({ key }) => key, wait: 0 }))
      .handler(async ({ key }, { lease }) => {
        entered();
        await gates[key];
        await lease.commit([["SET", key, "done"]]);
      });
    const [a, b] = ["a", "b"].map((key) => handler({ key }, lambdaContext()));
    await expect.poll(() => entered.mock.calls.length).toBe(2);
    await expect(handler({ key: "a" }, lambdaContext())).rejects.toMatchObject({ code: "LOCK_BUSY" });
    gates.b.open();
    await b;
    expect([await held("a"), await held("b")]).toEqual([true, false]);
    gates.a.open();
    await a;
    expect(await held("a")).toBe(false);
  });
});
