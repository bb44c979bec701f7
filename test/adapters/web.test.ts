import { setTimeout as sleep } from "node:timers/promises";
import { Hono } from "hono";
import { createLocks } from "lockstile";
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
    expect(await response.json()).toEqual({ code: "LOCK_BUSY", message: "The lock is held" });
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
    const once = { id: "k", caller: false };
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

    test.each([
      ["ends", (source) => source.end()],
      ["fails", (source) => source.fail(new Error("boom"))],
    ])("a stream that passes 1 MB keeps the lock until it %s, and is not made again", async (_, end) => {
      const source = feed();
      source.send("a".repeat(1_100_000));
      const first = send({ once }, () => new Response(source.stream));
      const reading = (await first).text().catch(() => {});
      expect(await held()).toBe(true);
      end(source);
      await Promise.all([reading, ...first.runs]);
      expect(await held()).toBe(false);
      expect(await (await send({ once }, ok)).json()).toMatchObject({ code: "LOCK_RESULT_MISSING" });
    });

    test("a finished body over 1 MB is released before it is returned", async () => {
      const response = await send({ once }, () => new Response(new Uint8Array(3_000_000)));
      expect([await held(), (await bytesOf(response)).length]).toEqual([false, 3_000_000]);
    });

    test("an endless stream goes on for the first caller until it leaves, and is not made again", async () => {
      const cancel = vi.fn();
      const pull = (controller) => controller.enqueue(new Uint8Array(100_000).fill(97));
      const work = vi.fn(() => new Response(new ReadableStream({ pull, cancel })));
      let size = 0;
      const first = send({ once }, work);
      for await (const chunk of (await first).body) {
        size += chunk.length;
        if (size > 3_000_000) break;
      }
      await first.runs[0];
      expect(await (await send({ once }, work)).json()).toMatchObject({ code: "LOCK_RESULT_MISSING" });
      expect([size, work.mock.calls.length, cancel.mock.calls.length]).toEqual([3_100_000, 1, 1]);
    });
  });

  test('with holdUntil: "return", a streamed body outlives the lock', async () => {
    const response = new Response(feed().stream);
    expect((await send({ holdUntil: "return" }, () => response)).body).toBe(response.body);
    expect(await held()).toBe(false);
  });

  test.each([
    ["text", () => "tea", 3],
    ["5 MB of bytes", () => new Uint8Array(5_000_000), 5_000_000],
    ["a stream that has ended", () => ReadableStream.from([new Uint8Array(2), new Uint8Array(3)]), 5],
  ])("a finished body of %s is released before anybody reads it", async (_, body, size) => {
    const response = await send({}, () => new Response(body()));
    expect([await held(), (await response.arrayBuffer()).byteLength]).toEqual([false, size]);
  });

  describe("a body that is still being produced", () => {
    async function streaming(options, init) {
      const source = feed();
      const respond = (lease) => {
        source.lease = lease;
        return new Response(source.stream, { status: 201, headers: { "X-Shop": "tea" } });
      };
      const sending = send(options, respond, init);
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

    test("is released at its end though its client has read nothing, and is still whole", async () => {
      const { source, response, run } = await streaming();
      for (let part = 0; part < 10; part++) source.send("a".repeat(100_000));
      source.end();
      await run;
      expect([await held(), (await response.text()).length]).toEqual([false, 1_000_000]);
    });

    function chunks(count) {
      const source = { made: 0, cancel: vi.fn() };
      const pull = (controller) =>
        source.made++ < count ? controller.enqueue(new Uint8Array(50_000)) : controller.close();
      source.respond = () => new Response(new ReadableStream({ pull, cancel: source.cancel }));
      return source;
    }

    test("is read 1 MB ahead, and cancelled once it has then gone unread for a ttl", async () => {
      const source = chunks(Infinity);
      const sending = send({ ttl: "2s" }, source.respond);
      const response = await sending;
      expect(await held()).toBe(true);
      await sending.runs[0];
      expect([source.cancel.mock.calls.length, await held()]).toEqual([1, false]);
      // Each stream on the way keeps a chunk of its own.
      expect(source.made * 50_000).toSatisfy((bytes) => bytes > 1_000_000 && bytes < 1_300_000);
      await expect(response.text()).rejects.toThrow("unread");
    });

    test("is not cancelled under a client that reads slowly for longer than a ttl", async () => {
      let count = 0;
      for await (const _ of (await send({ ttl: "3s" }, chunks(80).respond)).body) {
        if (++count <= 40) await sleep(100);
      }
      expect([count, await held()]).toEqual([80, false]);
    });

    describe.each([
      ["cancels the body", ({ response }) => response.body.cancel()],
      ["aborts the request", ({ client }) => client.abort()],
    ])("where a client leaves and the server %s", (_, leave) => {
      async function deserted(options) {
        const client = new AbortController();
        const stream = await streaming(options, { signal: client.signal });
        await leave({ ...stream, client });
        return stream;
      }

      test("the source may finish under the lock", async () => {
        const { source, run } = await deserted({ ttl: "1h" });
        source.send("a");
        expect([await held(), source.lease.signal.aborted]).toEqual([true, false]);
        source.end();
        await run;
        expect([await held(), source.cancelled]).toEqual([false, false]);
      });

      test("a source that has not finished within a ttl is cancelled, and hears of it by its signal", async () => {
        const { source, run } = await deserted({ ttl: "2s" });
        await run;
        expect([source.cancelled, source.lease.signal.reason.code, await held()]).toEqual([
          true,
          "LOCK_LOST",
          false,
        ]);
      });

      test("a source that makes over 1 MB more is cancelled at once", async () => {
        const { source, run } = await deserted({ ttl: "1h" });
        for (let part = 0; part < 12; part++) source.send("a".repeat(100_000));
        await run;
        expect([source.cancelled, await held()]).toEqual([true, false]);
      });
    });

    test.each([
      ["ok", "ends", ({ source }) => source.end()],
      ["failed", "fails", ({ source }) => source.fail(new Error("boom"))],
      ["cancelled", "is given up by its client", ({ response }) => response.body.cancel()],
      ["lost", "ends after a loss", ({ source }) => store.locks.forceRelease("k").then(source.end)],
    ])("the call ends in one event, %s, when its body %s", async (outcome, _, end) => {
      const events = [];
      const locks = createLocks({ redis: store.redis, ttl: "3s", onEvent: (event) => events.push(event) });
      const endings = () => events.filter(({ type }) => type === "ended");
      const stream = await streaming({ locks });
      expect(endings()).toEqual([]);
      await end(stream);
      await stream.run;
      expect(endings()).toMatchObject([{ outcome }]);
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
      await send({ ttl: "2s" }, respond, { signal: client.signal }).runs[0];
      expect([source.cancelled, await held()]).toEqual([true, false]);
    });

    test("a client that leaves later ends a body that its server does not cancel", async () => {
      const client = new AbortController();
      const { source, response, run } = await streaming({ ttl: "2s" }, { signal: client.signal });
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

    test("the answer to HEAD, which nobody reads, leaves no lock", async () => {
      const { source, run } = await streaming({ ttl: "2s" }, { method: "HEAD" });
      await run;
      expect([source.cancelled, await held()]).toEqual([true, false]);
    });

    test.each([
      ["no body", () => new Response(null, { status: 204 })],
      ["a 5xx", () => new Response("failed", { status: 500 })],
    ])("an answer with %s releases at once", async (_, respond) => {
      await send({}, respond);
      expect(await held()).toBe(false);
    });

    test("a body that cannot be read releases", async () => {
      const respond = () => {
        const response = ok();
        response.body.getReader();
        return response;
      };
      await expect(send({}, respond)).rejects.toThrow(TypeError);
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
