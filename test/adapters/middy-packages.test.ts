import cors from "@middy/http-cors";
import httpErrorHandler from "@middy/http-error-handler";
import jsonBodyParser from "@middy/http-json-body-parser";
import router from "@middy/http-router";
import warmup from "@middy/warmup";
import { withLock } from "lockstile/lambda";
import { lock } from "lockstile/middy";
import { describe, expect, test, vi } from "vitest";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { httpEvents, isHeld, lambdaContext, middies, refusedLocks, useErrorLog } from "./support.js";

const store = useStore();
const logged = useErrorLog();
const allowed = { "Access-Control-Allow-Origin": "https://shop.example" };
const withCors = () => cors({ origins: ["https://shop.example"], disableBeforePreflightResponse: false });
const errorHandler = (logger = false) => httpErrorHandler({ logger });
const ours = (options) => lock({ locks: store.locks, key: "k", wait: 0, ...options });
const ok = async () => ({ statusCode: 200 });

describe.each(middies)("$version", ({ middy }) => {
  describe.each(["first", "last"])("lock %s", (place) => {
    const chain = (middleware, theirs, handler) =>
      middy()
        .use(place === "first" ? [middleware, ...theirs] : [...theirs, middleware])
        .handler(handler);

    /** Also gives the lock's events up to the moment at which the invocation resolved. */
    async function invoke(theirs, handler, event) {
      const events = [];
      const { locks } = await startProxy(store, { locks: { onEvent: ({ type }) => events.push(type) } });
      const response = await chain(ours({ locks }), theirs, handler)(event, lambdaContext());
      return { response, events: [...events] };
    }
    const ifReached = place === "first" ? ["acquired", "released", "ended"] : [];

    describe.each([
      ["cors", () => [withCors()]],
      ["cors and the error handler", () => [withCors(), errorHandler()]],
      ["the error handler and cors", () => [errorHandler(), withCors()]],
    ])("with %s", (_, theirs) => {
      test.each(["v1", "v2"])("a busy %s request gets 409 with its CORS headers", async (version) => {
        await store.locks.acquire("k");
        const answer = await chain(ours(), theirs(), ok)(httpEvents[version](), lambdaContext());
        expect(answer).toMatchObject({ statusCode: 409, headers: { ...allowed, "Retry-After": "1" } });
        expect(JSON.parse(answer.body).code).toBe("LOCK_BUSY");
        expect(await isHeld(store.locks)).toBe(true);
      });

      test("a 503, a 400 and onBusy's answer have their CORS headers", async () => {
        await store.locks.acquire("k");
        for (const [options, statusCode] of [
          [{ locks: await refusedLocks(store) }, 503],
          [{ key: () => undefined }, 400],
          [{ onBusy: () => ({ statusCode: 429 }) }, 429],
        ]) {
          const answer = await chain(ours(options), theirs(), ok)(httpEvents.v2(), lambdaContext());
          expect(answer).toMatchObject({ statusCode, headers: allowed });
        }
      });
    });

    describe("behind an error handler that logs", () => {
      const bodyOnly = { before: (request) => void Object.assign(request, { event: {} }) };
      const answer = (middleware, work, outer = []) =>
        middy()
          .use(outer)
          .use(
            place === "first"
              ? [middleware, errorHandler(console.error)]
              : [errorHandler(console.error), middleware],
          )
          .handler(work)(httpEvents.v2(), lambdaContext());
      const inner = (locks) => () => locks.run("secret", { wait: 0 }, ok);

      test.each([
        ["the middleware's own", (locks) => answer(ours({ locks }), ok)],
        [
          "the middleware's own, on an event that was replaced",
          (locks) => answer(ours({ locks }), ok, [bodyOnly]),
        ],
        ["the handler's", (locks) => answer(ours(), inner(locks))],
        [
          "the handler's, where when skipped the lock",
          (locks) => answer(ours({ when: () => false }), inner(locks)),
        ],
      ])("an outage is a fixed 503 and one log entry when the call is %s", async (_, invoke) => {
        const { statusCode, body } = await invoke(await refusedLocks(store));
        expect(statusCode).toBe(503);
        expect(body).toMatch(
          /^(\{"code":"LOCK_UNAVAILABLE","message":")?The lock store is unavailable("\})?$/,
        );
        expect(logged).toEqual([expect.stringContaining("WRONGPASS")]);
      });

      test("a lock that the handler found busy is named in the log, and not in the answer", async () => {
        await store.locks.acquire("secret");
        expect(await answer(ours(), inner(store.locks))).toMatchObject({
          statusCode: 409,
          body: "The lock is held",
        });
        expect(logged).toEqual([expect.stringContaining("secret")]);
      });
    });

    test("an ordinary answer passes through cors", async () => {
      expect(await invoke([withCors()], ok, httpEvents.v2())).toMatchObject({
        response: { statusCode: 200, headers: allowed },
        events: ["acquired", "released", "ended"],
      });
    });

    test("a CORS preflight leaves no lock", async () => {
      expect(await invoke([withCors()], ok, httpEvents.v2("OPTIONS"))).toMatchObject({
        response: { statusCode: 204, headers: allowed },
        events: ifReached,
      });
    });

    test("a warm-up leaves no lock", async () => {
      expect(await invoke([warmup()], ok, { source: "serverless-plugin-warmup" })).toEqual({
        response: "warmup",
        events: ifReached,
      });
    });

    test.runIf(place === "first")(
      "a warm-up that takes the lock ends as cancelled, not as failed",
      async () => {
        const onEvent = vi.fn();
        const { locks } = await startProxy(store, { locks: { onEvent } });
        await chain(ours({ locks }), [warmup()], ok)({ source: "serverless-plugin-warmup" }, lambdaContext());
        expect(onEvent.mock.lastCall).toMatchObject([{ type: "ended", outcome: "cancelled" }]);
      },
    );

    test("the error handler answers for a handler that throws, after the release", async () => {
      const work = () => Promise.reject(Object.assign(new Error("No such item"), { statusCode: 404 }));
      expect(await invoke([errorHandler()], work, httpEvents.v2())).toMatchObject({
        response: { statusCode: 404, body: "No such item" },
        events: ["acquired", "released", "ended"],
      });
    });

    test("the error handler turns a loss into a bare 500", async () => {
      const work = () => store.locks.forceRelease("k").then(ok);
      const { response } = await invoke([errorHandler()], work, httpEvents.v2());
      expect(response).toEqual({ statusCode: 500, headers: {} });
    });

    test("another middleware's onError hears of a busy lock, so that it can undo its before", async () => {
      await store.locks.acquire("k");
      const heard = [];
      const theirs = { onError: ({ error }) => void heard.push(error.code) };
      const answer = await chain(ours(), [theirs], ok)(httpEvents.v2(), lambdaContext());
      expect([answer.statusCode, heard]).toEqual([409, ["LOCK_BUSY"]]);
    });
  });

  test("behind the body parser, the key comes from the parsed body and bad JSON takes no lock", async () => {
    const { locks, requests } = await startProxy(store);
    const handler = middy()
      .use([errorHandler(), jsonBodyParser(), ours({ locks, key: ({ body }) => body.sku })])
      .handler(() => isHeld(store.locks, "tea"));
    const post = (body) =>
      handler({ ...httpEvents.v2(), headers: { "content-type": "application/json" }, body }, lambdaContext());
    expect(await post("{")).toMatchObject({ statusCode: 422 });
    expect(requests).toEqual([]);
    expect(await post('{"sku":"tea"}')).toBe(true);
  });

  test("with no lock in the chain, a busy locks.run shows the public no key, token or label", async () => {
    await store.locks.acquire("secret", { label: "alice" });
    const handler = middy()
      .use(errorHandler())
      .handler(() => store.locks.run("secret", { wait: 0 }, ok));
    expect(await handler(httpEvents.v2(), lambdaContext())).toMatchObject({
      statusCode: 409,
      body: "The lock is held",
    });
  });

  describe("two locks under one contextKey", () => {
    const inner = () => ours({ key: "inner" });

    test.each([
      ["in one chain", (work) => middy().use([ours(), inner()]).handler(work)],
      [
        "in a chain within a chain",
        (work) => middy().use(ours()).handler(middy().use(inner()).handler(work)),
      ],
      [
        "with withLock inside",
        (work) =>
          middy()
            .use(ours())
            .handler(withLock({ locks: store.locks, key: "inner" }, work)),
      ],
    ])("are refused %s, and leave nothing locked", async (_, make) => {
      const work = vi.fn();
      await expect(make(work)({}, lambdaContext())).rejects.toThrow(/context\.lease.*contextKey/);
      expect([work.mock.calls, await isHeld(store.locks), await isHeld(store.locks, "inner")]).toEqual([
        [],
        false,
        false,
      ]);
    });

    test("are served where when picks one, or where one follows the other", async () => {
      const context = lambdaContext();
      const picked = middy().use([ours({ when: () => false }), inner()]);
      expect(await picked.handler(ok)({}, context)).toEqual({ statusCode: 200 });
      expect(await middy().use(ours()).handler(ok)({}, context)).toEqual({ statusCode: 200 });
    });
  });

  describe("with the router", () => {
    const request = (method, path) => {
      const event = httpEvents.v2(method);
      event.requestContext.http.path = path;
      return { ...event, rawPath: path };
    };

    test("a route locks by its path parameter, and its 409 passes the outer chain", async () => {
      const route = middy()
        .use(ours({ key: ({ pathParameters }) => pathParameters.sku }))
        .handler(ok);
      const handler = middy()
        .use([withCors(), errorHandler()])
        .handler(router([{ method: "POST", path: "/orders/{sku}", handler: route }]));
      await store.locks.acquire("tea");
      const order = (sku) => handler(request("POST", `/orders/${sku}`), lambdaContext());
      expect(await order("tea")).toMatchObject({ statusCode: 409, headers: allowed });
      expect(await order("jam")).toMatchObject({ statusCode: 200, headers: allowed });
      expect(await isHeld(store.locks, "jam")).toBe(false);
    });

    test("a lock around it reaches the route, and is released when there is no route", async () => {
      const route = vi.fn(ok);
      const handler = middy()
        .use([errorHandler(), ours()])
        .handler(router([{ method: "POST", path: "/orders", handler: route }]));
      await handler(request("POST", "/orders"), lambdaContext());
      expect(route.mock.calls[0][1].lease.token).toBeGreaterThan(0);
      expect(await handler(request("POST", "/nowhere"), lambdaContext())).toMatchObject({ statusCode: 404 });
      expect(await isHeld(store.locks)).toBe(false);
    });
  });
});
