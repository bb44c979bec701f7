import { PassThrough, Readable, Writable } from "node:stream";
import { executionModeStreamifyResponse } from "@middy/core/StreamifyResponse";
import { withLock } from "lockstile/lambda";
import { lock } from "lockstile/middy";
import { describe, expect, test, vi } from "vitest";
import { gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { feed, httpEvents, isHeld, lambdaContext, middies } from "./support.js";

// The global that Lambda's runtime provides.
vi.stubGlobal("awslambda", {
  streamifyResponse: (handler) => handler,
  HttpResponseStream: { from: (stream, prelude) => Object.assign(stream, { prelude }) },
});

const store = useStore();
const held = () => isHeld(store.locks);

describe.each(middies)("$version", ({ version, middy }) => {
  const plugin =
    version === "Middy 6" ? { streamifyResponse: true } : { executionMode: executionModeStreamifyResponse };

  function invoke(options, work, { outer = [], inner = [], wrapped = false } = {}) {
    const client = new Writable({
      write(chunk, _, done) {
        client.text += chunk;
        done();
      },
    });
    client.text = "";
    const common = { locks: store.locks, key: "k" };
    const handle = async (_, { lease }) => work(lease);
    const handler =
      options?.once || wrapped
        ? middy(plugin).handler(withLock({ ...common, ...options }, handle))
        : middy(plugin)
            .use([...outer, lock({ ...common, ...options }), ...inner])
            .handler(handle);
    const ended = handler(httpEvents.functionUrl(), client, lambdaContext());
    // The test may look at the outcome only after other steps.
    ended.catch(() => {});
    return { client, ended, received: (text) => expect.poll(() => client.text).toBe(text) };
  }

  describe.each([
    ["a web stream", (stream) => stream],
    ["a Node stream as the body", (stream) => ({ statusCode: 200, body: Readable.fromWeb(stream) })],
  ])("%s", (_, respond) => {
    async function streaming(options, chain) {
      const source = feed();
      const invocation = invoke(options, () => respond(source.stream), chain);
      source.send("a");
      await invocation.received("a");
      return { source, ...invocation };
    }

    test("is written after the release with holdUntil: 'return'", async () => {
      const { source, ended } = await streaming({ holdUntil: "return" });
      expect(await held()).toBe(false);
      source.end();
      await ended;
    });

    test.each([
      ["the only middleware", {}],
      ["withLock around the handler", { wrapped: true }],
      ["outside an after that answers early", { inner: [{ after: ({ response }) => response }] }],
      ["inside an after that answers early", { outer: [{ after: ({ response }) => response }] }],
    ])("keeps the lock, as %s, and has released when the invocation ends", async (_, chain) => {
      const events = [];
      const { locks } = await startProxy(store, { locks: { onEvent: ({ type }) => events.push(type) } });
      const { source, client, ended } = await streaming({ locks }, chain);
      expect(await held()).toBe(true);
      source.send("b");
      source.end();
      await ended;
      expect([client.text, events]).toEqual(["ab", ["acquired", "released", "ended"]]);
    });

    test("is read under the lock by withLock with once, and replayed", async () => {
      const source = feed();
      const first = invoke({ once: { id: "k", caller: false } }, () => respond(source.stream));
      await expect.poll(() => source.stream.locked).toBe(true);
      source.send("tea ");
      expect(await held()).toBe(true);
      source.send("茶");
      source.end();
      await first.ended;
      const repeat = invoke({ once: { id: "k", caller: false } }, () => "again");
      await repeat.ended;
      expect([first.client.text, repeat.client.text, await held()]).toEqual(["tea 茶", "tea 茶", false]);
      expect(repeat.client.prelude?.statusCode).toBe(first.client.prelude?.statusCode);
    });

    test("that fails releases, even under minHold", async () => {
      const { source, ended } = await streaming({ minHold: "10m" });
      source.fail(new Error("boom"));
      await expect(ended).rejects.toThrow("boom");
      expect(await held()).toBe(false);
    });

    test("is cancelled, and the lock released, when the client goes", async () => {
      const { source, client, ended } = await streaming();
      client.destroy(new Error("gone"));
      // A pipeline notices at its next write.
      source.send("b");
      await expect(ended).rejects.toThrow();
      await expect.poll(held).toBe(false);
      expect(source.cancelled).toBe(true);
    });

    test("ends in an error when the lease was lost under it", async () => {
      const { source, ended } = await streaming();
      await store.locks.forceRelease("k");
      source.end();
      await expect(ended).rejects.toMatchObject({ code: "LOCK_LOST" });
    });

    test("is cancelled, and the lock released, when an outer after throws", async () => {
      const source = feed();
      const outer = [{ after: () => Promise.reject(new Error("boom")) }];
      await expect(invoke({}, () => respond(source.stream), { outer }).ended).rejects.toThrow("boom");
      expect([source.cancelled, await held()]).toEqual([true, false]);
    });
  });

  test("a generator's step that is under way ends before the lock is released for a client that went", async () => {
    const [resume, cleaned] = [gate(), gate()];
    const events = [];
    const { locks } = await startProxy(store, { locks: { onEvent: ({ type }) => events.push(type) } });
    async function* rows(lease) {
      try {
        yield "a";
        await resume;
        await lease.commit([["SET", "row", "c"]]);
        yield "c";
      } finally {
        cleaned.open();
      }
    }
    let body;
    const { client, received } = invoke({ locks }, (lease) => {
      body = Readable.from(rows(lease));
      return body;
    });
    await received("a");
    client.destroy(new Error("gone"));
    await expect.poll(() => body.destroyed).toBe(true);
    resume.open();
    await cleaned;
    expect(await store.redis.get("row")).toBe("c");
    await expect.poll(() => events).toEqual(["acquired", "released", "ended"]);
  });

  test("a middleware further out still gets a Node stream where the handler gave one", async () => {
    const outer = [
      {
        after: (request) =>
          void Object.assign(request, { response: request.response.pipe(new PassThrough()) }),
      },
    ];
    const { client, ended } = invoke({}, () => Readable.from(["a", "b"]), { outer });
    await ended;
    expect([client.text, await held()]).toEqual(["ab", false]);
  });

  test("a stream under once keeps the lock past 1 MB", async () => {
    const source = feed();
    source.send("a".repeat(1_100_000));
    const { client, ended } = invoke({ once: { id: "k", caller: false } }, () => source.stream);
    await expect.poll(() => client.text.length).toBe(1_100_000);
    expect(await held()).toBe(true);
    source.end();
    await ended;
    expect(await held()).toBe(false);
  });

  test("a text body is released at once", async () => {
    const { client, ended } = invoke({}, () => ({ statusCode: 200, body: "text" }));
    await ended;
    expect([client.text, await held()]).toEqual(["text", false]);
  });

  test("a busy lock is a streamed 409", async () => {
    await store.locks.acquire("k");
    const { client, ended } = invoke({ wait: 0 }, vi.fn());
    await ended;
    expect(client.prelude).toMatchObject({ statusCode: 409, headers: { "Retry-After": "1" } });
    expect(JSON.parse(client.text).code).toBe("LOCK_BUSY");
  });
});
