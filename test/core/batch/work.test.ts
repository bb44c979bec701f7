// Whose work runs, and what a caller gets of its errors.
import middy from "@middy/core";
import httpErrorHandler from "@middy/http-error-handler";
import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { createLocks, LockBusyError } from "lockstile";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { calling, useBatches } from "./support.js";

const { store, doubling, transaction, together } = useBatches();
const instance = (options) => createLocks({ redis: store.transport ?? store.redis, wait: "1m", ...options });

describe("work that is defined inside a route", () => {
  const bill = (user, options) =>
    instance().transaction({ key: "a", ...options }, (amount, tx) =>
      tx.write(["INCRBY", `owes:${user}`, amount]),
    );

  test("is refused the second time, under any locks, with both mends", () => {
    bill("ann", { name: "bill" });
    expect(() => bill("bob", { name: "bill" })).toThrow(
      /"bill" is defined a second time.*top level.*captures: \[/,
    );
  });

  test("bills each user their own amount once it lists what it captures", async () => {
    const order = (user, amount) => () => bill(user, { name: "bill each", captures: [{ user }] })(amount);
    await together([order("ann", 1), order("bob", 20), order("ann", 300)]);
    expect(await store.redis.mget("owes:ann", "owes:bob")).toEqual(["301", "20"]);
  });

  test.each([
    ["acme"],
    [[() => {}]],
    [[new Map()]],
    [[new Uint8Array(1)]],
    [
      [
        new (class User {
          #id = 1;
          id() {
            return this.#id;
          }
        })(),
      ],
    ],
  ])("is refused with captures that cannot be compared: %s", (captures) => {
    expect(() => bill("ann", { name: "bad captures", captures })).toThrow(/^captures must be/);
  });
});

test("one function may be given to a new locks for each request", async () => {
  const double = (inputs) => inputs.map((input) => [2 * input, inputs.length]);
  const handle = (input) => instance().batch({ name: "top level", key: "a" }, double)(input);
  expect(await together(calling(handle, 1, 2))).toEqual([
    [2, 2],
    [4, 2],
  ]);
});

test("after a deploy that changes the work, old and new holders take turns and serve only their own orders", async () => {
  await store.redis.set("stock", 4);
  const options = { name: "sell", key: "a", read: ["stock"] };
  const old = instance().transaction(options, (_, tx) => {
    const left = Number(tx.value("stock")) - 1;
    return left >= 0 && (tx.set("stock", left) ?? 1);
  });
  const deployed = instance().transaction(options, ({ quantity }, tx) => {
    const left = Number(tx.value("stock")) - quantity;
    return left >= 0 && (tx.set("stock", left) ?? quantity);
  });
  const results = await together([
    ...calling(old, {}),
    ...calling(deployed, { quantity: 3 }, { quantity: 3 }),
  ]);
  expect([results, await store.redis.get("stock")]).toEqual([[1, 3, false], "0"]);
});

test.each([Number.NaN, Infinity, -Infinity])(
  "a quantity of %s is refused before anything is sent",
  async (quantity) => {
    const { locks, requests } = await startProxy(store);
    for (const call of [doubling({}, { locks }), transaction({}, () => "sold", locks)]) {
      const error = await failure(call({ lines: [{ quantity }] }));
      expect([error.code, error.message]).toEqual([
        "LOCK_BAD_KEY",
        expect.stringContaining(`holds ${quantity}`),
      ]);
    }
    expect(requests).toEqual([]);
  },
);

test("an Error inside a result keeps its name and message, also under once", async () => {
  const settle = () =>
    Promise.allSettled([Promise.reject(Object.assign(new RangeError("No card"), { code: 7 }))]);
  const settled = [{ status: "rejected", reason: { name: "RangeError", message: "No card", code: 7 } }];
  expect([await store.locks.once("k", settle), await store.locks.once("k", settle)]).toEqual([
    settled,
    settled,
  ]);
  expect(await doubling({}, { work: async () => [await settle()] })(1)).toEqual(settled);
});

describe("an error of the work is answered as the original would be", () => {
  const shared = new HTTPException(401, {
    res: new Response('{"why":"expired"}', { headers: { "WWW-Authenticate": "Bearer" } }),
  });
  const ERRORS = {
    conflict: () => new HTTPException(409, { message: "Sold out" }),
    withStatus: () =>
      Object.assign(new Error("Too many"), { statusCode: 429, headers: { "Retry-After": "9" } }),
    lock: () => new LockBusyError("The lock is busy"),
    bug: () => new TypeError("No address"),
  };
  const refuse = (kind) => {
    throw kind === "shared" ? shared : ERRORS[kind]();
  };
  const quiet = () => {
    const spy = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => spy.mockRestore());
  };

  async function byHono(act, kind) {
    const response = await new Hono().get("/", () => act(kind)).request("/");
    return [response.status, Object.fromEntries(response.headers), await response.text()];
  }
  const byMiddy = (act, kind) =>
    middy()
      .use(httpErrorHandler({ logger: false }))
      .handler(async () => act(kind))({}, {});

  test.each([
    ["Hono", byHono],
    ["Middy", byMiddy],
  ])("by %s, for the holder and its followers", async (_, answer) => {
    quiet();
    const kinds = ["conflict", ...Object.keys(ERRORS)];
    const direct = await Promise.all(kinds.map((kind) => answer(refuse, kind)));
    const sell = transaction({}, refuse);
    expect(await together(kinds.map((kind) => () => answer(sell, kind)))).toEqual(direct);
  });

  test("where many inputs throw one error with a response", async () => {
    const sell = transaction({}, refuse);
    const answer = [401, expect.objectContaining({ "www-authenticate": "Bearer" }), '{"why":"expired"}'];
    expect(await together([1, 2].map(() => () => byHono(sell, "shared")))).toEqual([answer, answer]);
  });

  test("and a bug's stack names the work", async () => {
    const sell = transaction({}, function shipOrder(order) {
      return order.address.city;
    });
    for (const { stack } of await together(calling(sell, {}, {}))) expect(stack).toMatch(/at shipOrder /);
  });
});

test("sold out ends as declined, while a rejection or a bug ends as failed", async () => {
  const outcomes = [];
  const locks = instance({ onEvent: ({ type, outcome }) => type === "ended" && outcomes.push(outcome) });
  const error = (status) => Object.assign(new Error("No"), { status });
  const sell = transaction({}, (status) => error(status), locks);
  const returns = doubling({ name: "returns" }, { locks, work: () => [error(409)] });
  const rejects = doubling({ name: "rejects" }, { locks, work: () => [Promise.reject(error(409))] });
  for (const call of [() => sell(409), () => sell(502), returns, rejects]) await failure(call());
  expect(outcomes).toEqual(["declined", "failed", "declined", "failed"]);
});
