// The forms of answer that only some platforms have, under `once`.
import cors from "@middy/http-cors";
import httpErrorHandler from "@middy/http-error-handler";
import jsonBodyParser from "@middy/http-json-body-parser";
import warmup from "@middy/warmup";
import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { locked } from "lockstile/decorator";
import * as edge from "lockstile/edge";
import * as hono from "lockstile/hono";
import { withLock } from "lockstile/lambda";
import { lock } from "lockstile/middy";
import { describe, expect, test, vi } from "vitest";
import { failure } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { httpEvents, lambdaContext, middies, useErrorLog } from "./support.js";

const store = useStore();
useErrorLog();
const options = (once) => ({ locks: store.locks, key: "k", once: { id: "k", caller: false, ...once } });
const REPLAYED = { "Idempotent-Replayed": "true" };
const post = (body) => new Request("http://127.0.0.1/", { method: "POST", body });
const decorate = (work) => locked(options())(work, { kind: "method", name: "sell" });

/** The outcomes of three calls in a row, returned or thrown. */
async function thrice(call) {
  const outcomes = [];
  for (const _ of [1, 2, 3]) outcomes.push(await (async () => call())().catch((thrown) => ({ thrown })));
  return outcomes;
}

test("Middy's lock() refuses once, and shows the form that works", () => {
  expect(() => lock(options())).toThrow("middy().use(…).handler(withLock(");
  expect(() => lock({ ...options(), once: false })).not.toThrow();
});

describe.each(middies)("withLock in $version", ({ middy }) => {
  const json = (body, headers) => ({
    ...httpEvents.v2(),
    headers: { "content-type": "application/json", ...headers },
    body,
  });

  test.each([
    ["an HTTP answer", (user) => ({ statusCode: 201, body: user }), ({ body }) => body],
    ["a bare result", (user) => user, (user) => user],
  ])(
    "every hook runs for a replay of %s: no hash gets out, and no stranger gets in",
    async (_, respond, userIn) => {
      const work = vi.fn(async () => respond({ name: "ann", hash: "secret" }));
      const hideHash = { after: ({ response }) => void delete userIn(response).hash };
      const login = { before: ({ event }) => (event.headers.user ? undefined : { statusCode: 401 }) };
      const handler = middy().use([hideHash, login]).handler(withLock(options(), work));
      const send = (user) => handler(json("{}", { user }), lambdaContext());
      expect([userIn(await send("ann")), userIn(await send("ann"))]).toEqual(Array(2).fill({ name: "ann" }));
      expect([await send(undefined), work.mock.calls.length]).toEqual([{ statusCode: 401 }, 1]);
    },
  );

  test("a replay and a 422 have their CORS headers, and a warm-up is not stored", async () => {
    const handler = middy()
      .use([warmup(), cors({ origin: "*" }), httpErrorHandler()])
      .handler(withLock(options(), async () => ({ statusCode: 201, body: "made" })));
    await handler({ source: "serverless-plugin-warmup" }, lambdaContext());
    const headers = { "Access-Control-Allow-Origin": "*" };
    const send = (body) => handler(json(body), lambdaContext());
    expect([await send("1"), await send("1"), await send("2")]).toMatchObject([
      { statusCode: 201, body: "made", headers },
      { statusCode: 201, body: "made", headers: { ...headers, ...REPLAYED } },
      { statusCode: 422, headers },
    ]);
  });

  test.each([undefined, (event) => event.body])(
    "behind the JSON parser, with the fingerprint %s, a body is compared in any order of fields",
    async (fingerprint) => {
      const charge = vi.fn(async () => ({ statusCode: 201 }));
      const handler = middy()
        .use(jsonBodyParser())
        .handler(withLock(options({ fingerprint }), charge));
      const send = async (body) => (await handler(json(body), lambdaContext())).statusCode;
      const statuses = [
        await send('{"a":1,"b":2}'),
        await send('{ "b":2, "a":1 }'),
        await send('{"a":9,"b":2}'),
      ];
      expect([statuses, charge.mock.calls.length]).toEqual([[201, 201, 422], 1]);
    },
  );

  test("a 201 at 2.4 s of a 3 s timeout is stored, and the card is charged once", async () => {
    const charge = vi.fn(async (_, context) => {
      context.left = 600;
      return { statusCode: 201 };
    });
    // Middy's own timer goes by the real clock, which a slow machine would let run out.
    const handler = middy({ timeoutEarlyInMillis: 0 }).handler(withLock(options(), charge));
    const answers = await thrice(() => handler(json("{}"), lambdaContext(3000)));
    expect([answers.map(({ statusCode }) => statusCode), charge.mock.calls.length]).toEqual([
      [201, 201, 201],
      1,
    ]);
  });

  test("http-error-handler makes the same answer of a 409 that was thrown after a commit, and of its replay", async () => {
    async function sell(_, { lease }) {
      await lease.commit([["INCR", "tries"]]);
      throw Object.assign(new Error("Sold out"), { statusCode: 409, headers: { "Set-Cookie": "a=1" } });
    }
    const handler = middy()
      .use(httpErrorHandler({ logger: false }))
      .handler(withLock(options(), sell));
    const [first, repeat] = await thrice(() => handler(json("{}"), lambdaContext()));
    const { "Set-Cookie": cookie, ...headers } = first.headers;
    expect([first.statusCode, first.body, cookie]).toEqual([409, "Sold out", "a=1"]);
    expect([repeat, await store.redis.get("tries")]).toEqual([
      { ...first, headers: { ...headers, ...REPLAYED } },
      "1",
    ]);
  });
});

describe("Lambda's results", () => {
  function answersTo(event, result) {
    const handler = withLock(options(), vi.fn().mockReturnValueOnce(result));
    return thrice(() => handler(event, lambdaContext()));
  }

  test("cookies, in each of their three forms, go to the first caller alone", async () => {
    const plain = { statusCode: 201, body: "AA==", isBase64Encoded: true };
    const first = {
      ...plain,
      headers: { Location: "/1", "set-Cookie": "a=1" },
      multiValueHeaders: { Link: ["x"], "Set-Cookie": ["b=2"] },
      cookies: ["c=3"],
    };
    const repeat = { ...plain, headers: { Location: "/1", ...REPLAYED }, multiValueHeaders: { Link: ["x"] } };
    expect(await answersTo(httpEvents.v2(), first)).toStrictEqual([first, repeat, repeat]);
  });

  test.each([
    { cookies: 12, body: { destroy: true } },
    { statusCode: 4010, cookies: 12 },
  ])("%o is no HTTP answer, and is replayed as it is", async (order) =>
    expect(await answersTo(httpEvents.v2(), order)).toEqual([order, order, order]),
  );

  test("a load balancer gets the replay's header in the form that it reads", async () => {
    const [, repeat] = await answersTo({ ...httpEvents.alb(), multiValueHeaders: {} }, { statusCode: 200 });
    expect(repeat).toEqual({ statusCode: 200, multiValueHeaders: { "Idempotent-Replayed": ["true"] } });
  });

  test("a stream past the limit reaches the first caller whole", async () => {
    const body = new Blob(Array(30).fill("a".repeat(100_000))).stream();
    const handler = withLock(options(), () => ({ statusCode: 200, body }));
    const first = await handler(httpEvents.functionUrl(), lambdaContext());
    expect((await new Response(first.body).text()).length).toBe(3_000_000);
    const repeat = await handler(httpEvents.functionUrl(), lambdaContext());
    expect([repeat.statusCode, JSON.parse(repeat.body).code]).toEqual([500, "LOCK_RESULT_MISSING"]);
  });
});

describe("an answer that is thrown", () => {
  const nextError = (digest) => Object.assign(new Error(digest.split(";")[0]), { digest });
  const redirect = nextError("NEXT_REDIRECT;replace;/thanks?a=1;b=2;307;");
  const throwing = (thrown) => vi.fn(() => Promise.reject(thrown));
  const summary = ({ status, headers }) => [
    status,
    headers.get("Location"),
    headers.get("Idempotent-Replayed"),
  ];

  test.each([
    ["Next's redirect()", redirect],
    ["a Response", new Response(null, { status: 307, headers: { Location: "/thanks?a=1;b=2" } })],
    ["a status and a location", { status: 307, location: "/thanks?a=1;b=2" }],
  ])("%s after an order: three submits make one order, and all are redirected", async (_, thrown) => {
    const order = throwing(thrown);
    const handler = edge.withLock(options(), order);
    const [first, ...repeats] = await thrice(() => handler(post()));
    expect(first.thrown).toBe(thrown);
    expect(repeats.map(summary)).toEqual(Array(2).fill([307, "/thanks?a=1;b=2", "true"]));
    expect(order).toHaveBeenCalledOnce();
  });

  test("a method's redirect() is thrown again for each repeat, in the form that Next knows", async () => {
    const order = throwing(redirect);
    const outcomes = await thrice(decorate(order));
    expect([outcomes.map(({ thrown }) => thrown.digest), order.mock.calls.length]).toEqual([
      Array(3).fill(redirect.digest),
      1,
    ]);
  });

  test("Next's notFound() leaves no trace", async () => {
    const work = vi
      .fn(() => new Response("found"))
      .mockRejectedValueOnce(nextError("NEXT_HTTP_ERROR_FALLBACK;404"));
    const handler = edge.withLock(options(), work);
    await failure(handler(post("tae")));
    expect(await (await handler(post("tea"))).text()).toBe("found");
  });

  test("an HTTP client's error with a status under 400 is a failure", async () => {
    const work = throwing(Object.assign(new Error("Moved"), { status: 302, location: "/login" }));
    await thrice(() => edge.withLock(options(), work)(post()));
    expect(work).toHaveBeenCalledTimes(3);
  });

  describe("on Hono", () => {
    const appOf = (work) => new Hono().post("/", hono.lock(options()), work);

    test("an HTTPException that redirects is replayed", async () => {
      const res = new Response("see", { headers: { Location: "/thanks" } });
      const order = throwing(new HTTPException(303, { res }));
      const app = appOf(order);
      const answers = await thrice(() => app.fetch(post()));
      expect(answers.map(summary)).toEqual(
        [null, "true", "true"].map((replayed) => [303, "/thanks", replayed]),
      );
      expect([await answers[0].text(), await answers[1].text(), order.mock.calls.length]).toEqual([
        "see",
        "see",
        1,
      ]);
    });

    test("an error that onError answers with 400 can be mended", async () => {
      const work = vi.fn((c) => c.text("made")).mockRejectedValueOnce(new Error("invalid"));
      const app = appOf(work).onError((_, c) => c.text("invalid", 400));
      expect([(await app.fetch(post("-1"))).status, (await app.fetch(post("5"))).status]).toEqual([400, 200]);
    });

    test("an error that onError answers with 200 is not stored", async () => {
      const work = vi
        .fn((c) => c.text(`attempt ${c.var.lease.attempt}`))
        .mockRejectedValueOnce(new Error("boom"));
      const app = appOf(work).onError((_, c) => c.text("sorry"));
      const texts = await thrice(async () => (await app.fetch(post())).text());
      expect(texts).toEqual(["sorry", "attempt 2", "attempt 2"]);
    });
  });
});

test("800 kB of binary reach the first caller, and the work does not run again", async () => {
  const bytes = Buffer.alloc(800_000, 0xfe);
  const work = vi.fn(() => new Response(bytes));
  const [first, repeat] = await thrice(() => edge.withLock(options(), work)(post()));
  expect(Buffer.from(await first.arrayBuffer()).equals(bytes)).toBe(true);
  expect([repeat.status, (await repeat.json()).code, work.mock.calls.length]).toEqual([
    500,
    "LOCK_RESULT_MISSING",
    1,
  ]);
});

test("a method with plain arguments has neither its 503 nor its cookie replayed", async () => {
  const made = { statusCode: 201, headers: { "Set-Cookie": "session=1" } };
  const sell = decorate(vi.fn().mockResolvedValueOnce({ statusCode: 503 }).mockResolvedValueOnce(made));
  expect(await thrice(sell)).toEqual([{ statusCode: 503 }, made, { statusCode: 201, headers: REPLAYED }]);
});
