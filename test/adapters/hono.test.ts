import { Hono } from "hono";
import { every } from "hono/combine";
import { cors } from "hono/cors";
import { HTTPException } from "hono/http-exception";
import { streamText } from "hono/streaming";
import { timeout } from "hono/timeout";
import { lock } from "lockstile/hono";
import { describe, expect, test, vi } from "vitest";
import { gate } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { isHeld, refusedLocks, useErrorLog } from "./support.js";

const store = useStore();
const logged = useErrorLog();
const held = (key) => isHeld(store.locks, key);
const ours = (options) => lock({ locks: store.locks, key: "k", wait: 0, ...options });
const cacheable = (c, next) => {
  c.header("Cache-Control", "public");
  return next();
};

test("a route locks by its parameter, on a runtime with no execution context", async () => {
  const app = new Hono().get("/:sku", ours({ key: (c) => c.req.param("sku") }), async (c) =>
    c.json((await store.locks.inspect("tea")).holders[0].token === c.var.lease.token),
  );
  expect(await (await app.request("/tea")).json()).toBe(true);
  expect(await held("tea")).toBe(false);
});

test("a refusal keeps the headers of earlier middleware", async () => {
  await store.locks.acquire("k");
  const tag = (c, next) => {
    c.header("X-Request-Id", "r-1");
    return next();
  };
  const response = await new Hono().use(tag, cors(), ours()).request("/");
  expect(response.status).toBe(409);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "access-control-allow-origin": "*",
    "x-request-id": "r-1",
    "content-type": "application/json",
    "retry-after": "1",
  });
});

test("onBusy's header takes the place of an earlier middleware's default", async () => {
  await store.locks.acquire("k");
  const onBusy = () => new Response("later", { status: 429, headers: { "Cache-Control": "no-store" } });
  const { status, headers } = await new Hono().use(cacheable, ours({ onBusy })).request("/");
  expect([status, headers.get("Cache-Control")]).toEqual([429, "no-store"]);
});

test("a thrown HTTPException is the answer, and counts as failed work", async () => {
  const app = new Hono().use(ours({ minHold: "10m" })).get("/", () => {
    throw new HTTPException(403);
  });
  expect([(await app.request("/")).status, await held()]).toEqual([403, false]);
});

test("a thrown value that is no Error releases too", async () => {
  const app = new Hono().use(ours()).get("/", () => Promise.reject("text"));
  await expect(app.request("/")).rejects.toBe("text");
  expect(await held()).toBe(false);
});

test("a path with no route is a 404, and releases", async () => {
  expect([(await new Hono().use(ours()).request("/nowhere")).status, await held()]).toEqual([404, false]);
});

test("a loss goes to the app's error handler, whose answer replaces the route's", async () => {
  const app = new Hono()
    .use(ours())
    .get("/", async (c) => c.json(await store.locks.forceRelease("k")))
    .onError((error, c) => c.text(error.code, 500));
  const response = await app.request("/");
  expect([response.status, await response.text()]).toEqual([500, "LOCK_LOST"]);
});

test("of two locks on a route, the outer is released when the inner is busy", async () => {
  await store.locks.acquire("inner");
  const app = new Hono().use(ours(), ours({ key: "inner" }));
  expect([(await app.request("/")).status, await held()]).toEqual([409, false]);
});

test("the lock covers the work of streamText, and each cookie is kept once", async () => {
  const resume = gate();
  const app = new Hono().get("/", ours(), (c) => {
    c.header("Set-Cookie", "a=1", { append: true });
    c.header("Set-Cookie", "b=2", { append: true });
    return streamText(c, async (stream) => {
      await resume;
      await c.var.lease.commit([["SET", "done", "yes"]]);
      await stream.write("committed");
    });
  });
  const response = await app.request("/");
  expect([response.headers.getSetCookie(), await held()]).toEqual([["a=1", "b=2"], true]);
  resume.open();
  expect([await response.text(), await held()]).toEqual(["committed", false]);
});

describe("streamText that does the protected work", () => {
  function shop(pause) {
    const seen = { inside: 0, most: 0 };
    const app = new Hono().get("/", ours({ wait: "50s" }), (c) =>
      streamText(c, async (stream) => {
        seen.most = Math.max(seen.most, ++seen.inside);
        const count = Number(await store.redis.get("count")) + 1;
        await stream.write("order ");
        await pause;
        await store.redis.set("count", count);
        await stream.write(`${count}`);
        seen.inside--;
      }),
    );
    return { app, seen };
  }

  test("runs for one of five requests at a time, though no client reads until all are answered", async () => {
    const { app, seen } = shop();
    const responses = await Promise.all(Array.from({ length: 5 }, () => app.request("/")));
    const texts = await Promise.all(responses.map((response) => response.text()));
    expect([texts.sort(), seen.most]).toEqual([[1, 2, 3, 4, 5].map((count) => `order ${count}`), 1]);
  });

  test("is not joined by the next request when its client hangs up", async () => {
    const pause = gate();
    const { app, seen } = shop(pause);
    await (await app.request("/")).body.cancel();
    const next = app.request("/");
    await store.queued("k", 1);
    pause.open();
    expect([await (await next).text(), seen.most]).toEqual(["order 2", 1]);
  });
});

describe("a lock's error that a plain handler throws", () => {
  async function answer(work) {
    const response = await new Hono().get("/", work).request("/");
    return [response.status, response.headers.get("Retry-After"), await response.json()];
  }

  test("is a 409 for a busy lock, with no key in it and nothing logged", async () => {
    await store.locks.acquire("secret");
    expect(await answer(() => store.locks.run("secret", { wait: 0 }, vi.fn()))).toEqual([
      409,
      "1",
      { code: "LOCK_BUSY", message: "The lock is held" },
    ]);
    expect(logged).toEqual([]);
  });

  test("is a 410 for a reservation that is over", async () => {
    expect(await answer(() => store.locks.reservation("seat", "order-1").run(vi.fn()))).toMatchObject([
      410,
      null,
      { code: "LOCK_LOST" },
    ]);
    expect(logged).toEqual([]);
  });

  test("is a logged 500 for a failed commit, without the store's words", async () => {
    await store.redis.set("text", "a");
    expect(await answer(() => store.locks.run("k", (lease) => lease.commit([["INCR", "text"]])))).toEqual([
      500,
      null,
      { code: "LOCK_COMMIT_FAILED", message: "Internal Server Error" },
    ]);
    expect(logged).toEqual([expect.stringContaining("Command 1 failed")]);
  });
});

describe("hono/timeout", () => {
  /** Resolves once the timeout has answered for a handler that goes on until `resume` opens. */
  async function timeOut(...middleware) {
    const [entered, resume] = [gate(), gate()];
    const app = new Hono().use(...middleware).get("/", async (c) => {
      entered.open(c.var.lease);
      await resume;
      return c.text("late");
    });
    const { status } = await app.request("/");
    return { app, status, lease: await entered, resume };
  }

  test.each([
    ["its own 504", 504, () => [ours(), timeout(1)]],
    ["a custom 408", 408, () => [ours(), timeout(1, new HTTPException(408))]],
    ["every()", 504, () => [every(ours(), timeout(1))]],
    ["once", 504, () => [ours({ once: { id: "k", caller: false } }), timeout(1)]],
    [
      "once and a custom 408",
      408,
      () => [ours({ once: { id: "k", caller: false } }), timeout(1, new HTTPException(408))],
    ],
  ])(
    "inside the lock, with %s, aborts the signal and lets no second handler in",
    async (_, expected, chain) => {
      const { app, status, lease } = await timeOut(...chain());
      expect([status, lease.signal.reason?.code]).toEqual([expected, "LOCK_LOST"]);
      await expect(lease.commit([["SET", "late", 1]])).rejects.toMatchObject({ code: "LOCK_LOST" });
      expect((await app.request("/")).status).toBe(409);
    },
  );

  test("inside the lock, leaves a lease that runs out", async () => {
    await timeOut(ours({ ttl: "1500ms" }), timeout(1));
    await expect.poll(held).toBe(false);
  });

  test("inside the lock, with another status, still aborts the signal", async () => {
    const { status, lease } = await timeOut(ours(), timeout(1, new HTTPException(503)));
    expect([status, lease.signal.aborted]).toEqual([503, true]);
  });

  test("outside the lock, leaves it to the handler until that ends", async () => {
    const { status, lease, resume } = await timeOut(timeout(1), ours({ ttl: "1h" }));
    expect([status, lease.signal.aborted, await held()]).toEqual([504, false, true]);
    resume.open();
    await expect.poll(held).toBe(false);
  });

  test("that does not fire changes nothing, also for a handler that throws", async () => {
    const app = new Hono().use(ours(), timeout(60_000)).get("/", () => {
      throw new HTTPException(403);
    });
    expect([(await app.request("/")).status, await held()]).toEqual([403, false]);
  });
});

test("the app's error handler hears of a throw once", async () => {
  const onError = vi.fn((_, c) => c.text("failed", 500));
  await new Hono()
    .use(ours())
    .get("/", () => Promise.reject(new Error("boom")))
    .onError(onError)
    .request("/");
  expect(onError).toHaveBeenCalledOnce();
});

test("an outage in a call that the handler makes is logged once, and hidden from the caller", async () => {
  const locks = await refusedLocks(store);
  const app = new Hono().use(ours()).get("/", () => locks.run("other", vi.fn()));
  const response = await app.request("/");
  expect([response.status, (await response.json()).message]).toEqual([503, "The lock store is unavailable"]);
  expect(logged).toEqual([expect.stringContaining("WRONGPASS")]);
});

describe("once", () => {
  test("a replay has the headers that earlier middleware sets for it, and not those of the first request", async () => {
    const session = (c, next) => {
      c.header("Set-Cookie", `user=${c.req.header("Origin")}`);
      return next();
    };
    const work = vi.fn((c) => c.text("made", 201, { Location: "/1" }));
    const app = new Hono()
      .use(cors({ origin: ["a", "b"] }), session, ours({ once: { id: "k", caller: false } }))
      .get("/", work);
    for (const [origin, allowed] of [
      ["a", "a"],
      ["b", "b"],
      ["c", null],
    ]) {
      const response = await app.request("/", { headers: { Origin: origin } });
      const names = ["Access-Control-Allow-Origin", "Set-Cookie", "Location", "Vary"];
      expect([
        response.status,
        await response.text(),
        ...names.map((name) => response.headers.get(name)),
      ]).toEqual([201, "made", allowed, `user=${origin}`, "/1", "Origin"]);
    }
    expect(work).toHaveBeenCalledOnce();
  });

  test("a replay keeps the handler's header in the place of an earlier middleware's default", async () => {
    const work = vi.fn((c) => c.text("yours", 200, { "Cache-Control": "private" }));
    const app = new Hono().use(cacheable, ours({ once: { id: "k", caller: false } })).get("/", work);
    const answers = [await app.request("/"), await app.request("/")];
    expect(answers.map(({ headers }) => headers.get("Cache-Control"))).toEqual(["private", "private"]);
    expect(work).toHaveBeenCalledOnce();
  });

  test("the 409 of a second lock is not stored", async () => {
    const inner = await store.locks.acquire("inner");
    const app = new Hono()
      .use(ours({ once: { id: "k", caller: false } }), ours({ key: "inner" }))
      .get("/", (c) => c.text("done"));
    expect((await app.request("/")).status).toBe(409);
    await inner.release();
    expect(await (await app.request("/")).text()).toBe("done");
  });

  test("what streamText wrote is replayed in one piece", async () => {
    const work = vi.fn((c) =>
      streamText(c, async (stream) => void (await (await stream.write("a")).write("b"))),
    );
    const app = new Hono().use(ours({ once: { id: "k", caller: false } })).get("/", work);
    expect(await (await app.request("/")).text()).toBe("ab");
    const replay = await app.request("/");
    expect([await replay.text(), replay.headers.has("Transfer-Encoding")]).toEqual(["ab", false]);
    expect(work).toHaveBeenCalledOnce();
  });
});
