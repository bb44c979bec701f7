import { Hono } from "hono";
import * as edge from "lockstile/edge";
import * as hono from "lockstile/hono";
import { describe, expect, test, vi } from "vitest";
import { gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { feed, isHeld, useErrorLog } from "./support.js";

const store = useStore();
useErrorLog();
const held = () => isHeld(store.locks);
const ok = () => new Response("ok");

/** Both give `(request, env, context) => Promise<Response>` for a handler of the lease. */
const adapters = [
  {
    name: "edge",
    wrap: (options, work) => edge.withLock(options, (request) => work(edge.leaseOf(request))),
    envOf: (_request, env) => env,
  },
  {
    name: "Hono",
    wrap(options, work) {
      const app = new Hono().use(hono.lock(options)).all("/", (c) => work(c.var.lease));
      return async (...args) => app.onError((error) => Promise.reject(error)).fetch(...args);
    },
    envOf: (c) => c.env,
  },
];

describe.each(adapters)("$name", ({ wrap, envOf }) => {
  const adapt = (options, work) => wrap({ locks: store.locks, key: "k", ...options }, work);

  /** `runs` is what the platform was asked to wait for. */
  function send(options, work, init, env = {}) {
    const context = {
      runs: [],
      waitUntil(run) {
        this.runs.push(run);
      },
    };
    const response = adapt(options, work)(new Request("http://127.0.0.1/", init), env, context);
    return Object.assign(response, { runs: context.runs });
  }

  test("locks may come from each request's environment", async () => {
    const locks = async (...args) => envOf(...args).locks;
    const response = await send(
      { locks },
      async () => Response.json(await held()),
      {},
      { locks: store.locks },
    );
    expect(await response.json()).toBe(true);
  });

  test("a refusal is a small JSON answer", async () => {
    await store.locks.acquire("k");
    const response = await send({ wait: 0 }, ok);
    expect(Object.fromEntries(response.headers)).toEqual({
      "content-type": "application/json",
      "retry-after": "1",
    });
    expect(await response.json()).toEqual({ code: "LOCK_BUSY", message: "The lock is held by someone else" });
  });

  test("onBusy gets the handler's arguments", async () => {
    await store.locks.acquire("k");
    const onBusy = (_, ...args) => new Response(envOf(...args).text, { status: 429 });
    const response = await send({ wait: 0, onBusy }, ok, {}, { text: "later" });
    expect([response.status, await response.text()]).toEqual([429, "later"]);
  });

  describe("waitUntil", () => {
    test("gets the run before anything else happens, and the run lasts until the release", async () => {
      const { locks, requests } = await startProxy(store);
      const waitUntil = vi.fn();
      const key = () => `after ${waitUntil.mock.calls.length}`;
      const response = send({ locks, key, waitUntil }, async () =>
        Response.json(await isHeld(store.locks, "after 1")),
      );
      await expect.poll(() => waitUntil.mock.calls.length).toBe(1);
      await waitUntil.mock.calls[0][0];
      expect(requests).toEqual(["acquire", "release"]);
      expect([await (await response).json(), response.runs]).toEqual([true, []]);
    });

    test("is found on the platform's context, and its run does not reject", async () => {
      const response = send({}, () => Promise.reject(new Error("boom")));
      await expect(response).rejects.toThrow("boom");
      expect(await Promise.all(response.runs)).toEqual([undefined]);
    });
  });

  describe("a client that disconnects", () => {
    test("before it is served causes no request", async () => {
      const { locks, requests } = await startProxy(store);
      expect((await send({ locks }, ok, { signal: AbortSignal.abort() })).status).toBe(499);
      expect(requests).toEqual([]);
    });

    test("in the queue leaves it, and its work never runs", async () => {
      await store.locks.acquire("k");
      const [client, work] = [new AbortController(), vi.fn(ok)];
      const response = send({ wait: "1m" }, work, { signal: client.signal });
      await store.queued("k", 1);
      client.abort();
      expect((await response).status).toBe(499);
      await store.queued("k", 0);
      expect(work).not.toHaveBeenCalled();
    });

    test("under the work does not free the lock until the work ends", async () => {
      const client = new AbortController();
      const work = async (lease) => {
        client.abort();
        await lease.commit([["SET", "done", "yes"]]);
        return Response.json([await held(), lease.signal.aborted]);
      };
      expect(await (await send({}, work, { signal: client.signal })).json()).toEqual([true, false]);
      expect(await held()).toBe(false);
    });
  });

  test("a handler that never returns has five minutes, whatever the ttl", async () => {
    const holder = async () => Response.json((await store.locks.inspect("k")).holders[0]);
    const { timeLeft } = await (await send({ ttl: "1h" }, holder)).json();
    expect(timeLeft).toBeGreaterThan(240_000);
    expect(timeLeft).toBeLessThan(305_000);
  });

  describe("once", () => {
    const once = { caller: false };
    const bytesOf = async (response) => Buffer.from(await response.arrayBuffer());
    const twice = async (respond, options) => {
      const work = vi.fn(respond);
      const responses = [await send({ once, ...options }, work), await send({ once, ...options }, work)];
      return Object.assign(responses, { runs: work.mock.calls.length });
    };

    test.each([
      ["every byte", Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))],
      ["text with a byte order mark", Buffer.from("\uFEFFtea \u0000 茶")],
      ["nothing", Buffer.alloc(0)],
      ["700 kB that are not text", Buffer.alloc(700_000, 0xfe)],
    ])("replays the status, the headers and a body of %s", async (_, bytes) => {
      const init = { status: 201, statusText: "Made", headers: { Location: "/orders/1" } };
      const responses = await twice(() => new Response(bytes, init));
      expect(responses.runs).toBe(1);
      for (const response of responses) {
        expect([response.status, response.statusText, [...response.headers]]).toEqual([
          201,
          "Made",
          [
            ...(response === responses[1] ? [["idempotent-replayed", "true"]] : []),
            ["location", "/orders/1"],
          ],
        ]);
        expect((await bytesOf(response)).equals(bytes)).toBe(true);
      }
    });

    test.each([
      [204, () => new Response(null, { status: 204 })],
      [303, () => Response.redirect("http://127.0.0.1/done", 303)],
    ])("replays a %i, which has no body", async (status, respond) => {
      const responses = await twice(respond);
      expect([responses.runs, ...responses.map((each) => [each.status, each.body])]).toEqual([
        1,
        [status, null],
        [status, null],
      ]);
    });

    test("cookies go to the first caller alone, and never to the store", async () => {
      const headers = [
        ["Set-Cookie", "session=secret"],
        ["Set-Cookie", "b=2"],
      ];
      const responses = await twice(() => new Response("ok", { headers }));
      expect(responses.map((each) => each.headers.getSetCookie())).toEqual([["session=secret", "b=2"], []]);
      const [result] = await store.redis.keys("*result*");
      expect(await store.redis.get(result)).not.toContain("secret");
    });

    test("an answer that says to try again is not stored", async () => {
      const limited = () => new Response(null, { status: 429, headers: { "Retry-After": "1" } });
      expect((await twice(limited)).runs).toBe(2);
      const accepted = () => new Response(null, { status: 202, headers: { "Retry-After": "1" } });
      expect((await twice(accepted)).runs).toBe(1);
    });

    test.each(["return", "body"])(
      "with holdUntil %s, a stream is read under the lock, and stored though its client has left",
      async (holdUntil) => {
        const [source, client] = [feed(), new AbortController()];
        const first = send({ once, holdUntil }, () => new Response(source.stream), {
          signal: client.signal,
        });
        await expect.poll(() => source.stream.locked).toBe(true);
        source.send("a");
        client.abort();
        expect(await held()).toBe(true);
        source.send("b");
        source.end();
        await first;
        expect(await (await send({ once, holdUntil }, ok)).text()).toBe("ab");
      },
    );

    test("a stream that fails is not stored", async () => {
      const source = feed();
      source.fail(new Error("boom"));
      await expect(send({ once }, () => new Response(source.stream))).rejects.toThrow("boom");
      expect(await (await send({ once }, ok)).text()).toBe("ok");
    });

    test("a stream that stalls is cancelled at maxHold, and its start is not stored", async () => {
      const source = feed();
      source.send("a");
      const stalled = send({ once, maxHold: "1s" }, () => new Response(source.stream));
      await expect(stalled).rejects.toMatchObject({ code: "LOCK_LOST" });
      expect([source.cancelled, await (await send({ once }, ok)).text()]).toEqual([true, "ok"]);
    });

    test("an endless stream goes on for the first caller until it leaves, and is not made again", async () => {
      const cancel = vi.fn();
      const pull = (controller) => controller.enqueue(new Uint8Array(100_000).fill(97));
      const work = vi.fn(() => new Response(new ReadableStream({ pull, cancel })));
      let size = 0;
      for await (const chunk of (await send({ once }, work)).body) {
        size += chunk.length;
        if (size > 3_000_000) break;
      }
      expect(await (await send({ once }, work)).json()).toMatchObject({ code: "LOCK_RESULT_MISSING" });
      expect([size, work.mock.calls.length, cancel.mock.calls.length]).toEqual([3_100_000, 1, 1]);
    });
  });

  test("a streamed body outlives the lock by default", async () => {
    const response = new Response(feed().stream);
    expect((await send({}, () => response)).body).toBe(response.body);
    expect(await held()).toBe(false);
  });

  describe('holdUntil: "body"', () => {
    async function streaming(options, init) {
      const source = feed();
      const respond = () => new Response(source.stream, { status: 201, headers: { "X-Shop": "tea" } });
      const sending = send({ holdUntil: "body", ...options }, respond, init);
      return { source, response: await sending, run: sending.runs[0] };
    }

    test("keeps the answer as it is, and the lock and the run until the body ends", async () => {
      const { source, response, run } = await streaming();
      const runEnded = vi.fn();
      run.then(runEnded);
      expect([response.status, response.headers.get("X-Shop")]).toEqual([201, "tea"]);
      const text = response.text();
      source.send("a");
      expect(await held()).toBe(true);
      expect(runEnded).not.toHaveBeenCalled();
      source.send("b");
      source.end();
      expect(await text).toBe("ab");
      expect(await held()).toBe(false);
      await run;
    });

    test("does not end the body until the release is answered", async () => {
      const proxy = await startProxy(store);
      const releasing = gate();
      proxy.once("release", ({ pass }) => releasing.open(pass));
      const { source, response } = await streaming({ locks: proxy.locks });
      const bodyEnded = vi.fn();
      const text = response.text().then(bodyEnded);
      source.end();
      const pass = await releasing;
      expect(bodyEnded).not.toHaveBeenCalled();
      pass();
      await text;
    });

    test("a cancelled body cancels its source and releases", async () => {
      const { source, response, run } = await streaming();
      await response.body.cancel();
      await run;
      expect([source.cancelled, await held()]).toEqual([true, false]);
    });

    test("work that ignores the cancel hears of it by its signal", async () => {
      let signal;
      const response = await send({ holdUntil: "body" }, (lease) => {
        signal = lease.signal;
        return new Response(new ReadableStream());
      });
      await response.body.cancel();
      expect([signal.reason?.code, await held()]).toEqual(["LOCK_LOST", false]);
    });

    test("a body that fails releases, even under minHold", async () => {
      const { source, response } = await streaming({ minHold: "10m" });
      source.fail(new Error("boom"));
      await expect(response.text()).rejects.toThrow("boom");
      expect(await held()).toBe(false);
    });

    test("a body whose lease was lost ends in that error", async () => {
      const { source, response } = await streaming();
      await store.locks.forceRelease("k");
      source.end();
      await expect(response.text()).rejects.toMatchObject({ code: "LOCK_LOST" });
    });

    test("a body that nobody reads or cancels is stopped at maxHold", async () => {
      const { source, response, run } = await streaming({ maxHold: "1500ms" });
      await run;
      expect([source.cancelled, await held()]).toEqual([true, false]);
      await expect(response.text()).rejects.toMatchObject({ code: "LOCK_LOST" });
    });

    test("a client that left before the handler returned leaves no lock", async () => {
      const [source, client] = [feed(), new AbortController()];
      const respond = () => {
        client.abort();
        return new Response(source.stream);
      };
      await send({ holdUntil: "body" }, respond, { signal: client.signal });
      expect([source.cancelled, await held()]).toEqual([true, false]);
    });

    test("a client that leaves later ends a body that its server does not cancel", async () => {
      const client = new AbortController();
      const { source, response, run } = await streaming({}, { signal: client.signal });
      client.abort();
      await run;
      expect([source.cancelled, await held()]).toEqual([true, false]);
      await expect(response.text()).rejects.toMatchObject({ name: "AbortError" });
    });

    test("a signal that aborts after the body has ended, as on Deno, leaves minHold alone", async () => {
      const client = new AbortController();
      const { locks, requests } = await startProxy(store);
      const { source, response, run } = await streaming({ locks, minHold: "10m" }, { signal: client.signal });
      source.end();
      await response.text();
      client.abort();
      await run;
      expect([await held(), requests]).toEqual([true, ["acquire", "release"]]);
    });

    test("the answer to HEAD releases at once", async () => {
      const { source, response } = await streaming({}, { method: "HEAD" });
      expect([response.body, source.cancelled, await held()]).toEqual([null, true, false]);
    });

    test.each([
      ["no body", () => new Response(null, { status: 204 })],
      ["a 5xx", () => new Response("failed", { status: 500 })],
    ])("an answer with %s releases at once", async (_, respond) => {
      await send({ holdUntil: "body" }, respond);
      expect(await held()).toBe(false);
    });

    test("a body that cannot be read releases", async () => {
      const respond = () => {
        const response = ok();
        response.body.getReader();
        return response;
      };
      await expect(send({ holdUntil: "body" }, respond)).rejects.toThrow(TypeError);
      expect(await held()).toBe(false);
    });
  });

  test.each([
    [{ holdUntil: "end" }, "holdUntil"],
    [{ holdUntil: "body", maxHold: 30 }, "maxHold"],
    [{ waitUntil: {} }, "waitUntil"],
  ])("refuses %o when it is made", (options, name) => {
    expect(() => adapt(options, ok)).toThrow(name);
  });
});
