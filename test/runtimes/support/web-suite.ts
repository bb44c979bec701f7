import { describe, expect, onTestFinished, test } from "vitest";
import { oneTo, watch } from "./watch.js";

const REPLAYED = "idempotent-replayed";

/** A request whose client can leave. It always does at the end of the test. */
export function post(url, init = {}) {
  const controller = new AbortController();
  const leave = () => controller.abort();
  onTestFinished(leave);
  const response = fetch(url, { method: "POST", redirect: "manual", signal: controller.signal, ...init });
  response.catch(() => {});
  return Object.assign(response, { leave });
}

/** What the edge and Hono adapters must do on every runtime. `server()` is the one that serves apps/web.js. */
export function describeWebAdapters(store, server) {
  const app = watch(store);

  /** Some runtimes forget how to abort a fetch once its objects are collected. */
  async function collectGarbage() {
    expect((await post(`${server().url}/unlocked/collect`)).status).toBe(200);
  }

  const unlocked = async (kind) => contentOf(await post(`${server().url}/unlocked/answer?kind=${kind}`));

  test("Hono's streamText works for one of five requests at a time", async () => {
    const texts = oneTo(5).map(async () => (await post(`${server().url}/hono/text`)).text());
    expect((await Promise.all(texts)).sort()).toEqual(oneTo(5).map((count) => `order ${count}`));
  });

  describe.each(["edge", "hono"])("the %s adapter", (adapter) => {
    const send = (route, init) => post(`${server().url}/${adapter}/${route}`, init);

    test("serves ten requests in turn, and leaves no stream open", async () => {
      const lease = await store.locks.acquire("k");
      const counts = oneTo(10).map(async () => (await send("count")).json());
      await store.queued("k", 10);
      await app.someStreamOpen();
      await collectGarbage();
      await lease.release();
      expect((await Promise.all(counts)).sort((a, b) => a - b)).toEqual(oneTo(10));
      expect(await app.holders("k")).toBe(0);
      await app.noStreamOpen();
    });

    test("answers 409 while the lock is held", async () => {
      const response = await store.locks.run("k", () => send("hasty"));
      expect([response.status, response.headers.get("Retry-After")]).toEqual([409, "1"]);
      expect(await response.json()).toMatchObject({ code: "LOCK_BUSY" });
    });

    test("lets the key and the handler both read the body", async () => {
      const response = send("echo", { body: '{"sku":"book"}' });
      expect(await (await response).json()).toEqual({ sku: "book" });
      await store.locks.run("book", async () => {
        const waiting = send("echo", { body: '{"sku":"book"}' });
        await store.queued("book", 1);
        waiting.leave();
        await store.queued("book", 0);
      });
    });

    test("takes a client that leaves out of the queue, and closes its stream", async () => {
      await store.locks.run("k", async () => {
        const request = send("work");
        await app.someStreamOpen();
        await collectGarbage();
        request.leave();
        await store.queued("k", 0);
        await app.noStreamOpen();
      });
      expect(await app.notes()).toEqual([]);
    });

    test("keeps the lock for work whose client has left, and releases it afterwards", async () => {
      const request = send("work");
      await app.noted("working");
      request.leave();
      await app.noted("client left");
      expect(await app.holders("k")).toBe(1);
      await app.finish();
      await app.freed("k");
      expect(await store.redis.get("done")).toBe("yes");
    });

    // Not "bytes": Bun does not reveal whether an untyped body was a string, so valid UTF-8 is replayed as text.
    test.each(["text", "json", "binary", "blob", "empty"])(
      "with once, runs one of three requests and gives all the answer that it has without the lock: %s",
      async (kind) => {
        const responses = await Promise.all(oneTo(3).map(() => send(`answer-once?kind=${kind}`)));
        expect(responses.filter(({ headers }) => headers.has(REPLAYED))).toHaveLength(2);
        expect(await Promise.all(responses.map(contentOf))).toEqual(Array(3).fill(await unlocked(kind)));
        expect(await app.notes()).toEqual(["ran"]);
        await app.noStreamOpen();
      },
    );

    describe("with a body", () => {
      test("holds the lock while the body streams, and has released at its end", async () => {
        const response = await send("stream");
        expect(await app.holders("k")).toBe(1);
        await app.finish();
        expect(await response.text()).toBe("first,last");
        expect(await app.holders("k")).toBe(0);
      });

      test("aborts the lease and releases a ttl after the client has left in mid-stream", async () => {
        const request = send("brief-stream");
        await (await request).body.getReader().read();
        await collectGarbage();
        request.leave();
        await app.noted("aborted");
        await app.freed("k");
      });

      test("gives the lock up when the client stops reading, and the body then fails", async () => {
        const loggedBefore = server().output;
        const response = await send("flood");
        expect(await app.holders("k")).toBe(1);
        await app.freed("k");
        await expect(response.arrayBuffer()).rejects.toThrow();
        await expect.poll(() => server().output.slice(loggedBefore.length)).toContain("went unread");
        // A later answer shows that the entry is complete. It is expected, unlike any other.
        await collectGarbage();
        server().output = loggedBefore;
      });

      test.each(["text", "json", "bytes"])(
        "keeps the Content-Length of a finished body: %s",
        async (kind) => {
          const responses = [
            await send(`answer?kind=${kind}`),
            await post(`${server().url}/unlocked/answer?kind=${kind}`),
          ];
          const [locked, plain] = responses.map(({ headers }) => headers.get("Content-Length"));
          expect(locked).toBe(plain);
        },
      );

      test("has released a large finished body before the client reads it", async () => {
        const response = await send("answer?kind=large");
        expect(await app.holders("k")).toBe(0);
        expect((await response.arrayBuffer()).byteLength).toBe(20_000_000);
      });

      test("releases when the client has left before the handler returns", async () => {
        const request = send("late-stream");
        await app.noted("working");
        request.leave();
        await app.noted("client left");
        await app.finish();
        await app.freed("k");
      });

      test.each(["text", "json", "bytes", "binary", "blob", "form", "empty", "cookies"])(
        "sends the same status, headers and body as without the lock: %s",
        async (kind) => {
          expect(await contentOf(await send(`answer?kind=${kind}`))).toEqual(await unlocked(kind));
          expect(await app.holders("k")).toBe(0);
        },
      );
    });
  });
}

/** These differ from one answer to the next, or with how its body was made. */
const VARYING = [REPLAYED, "date", "content-length", "transfer-encoding"];

async function contentOf(response) {
  const headers = [...response.headers].filter(([name]) => !VARYING.includes(name));
  return { status: response.status, headers, body: Buffer.from(await response.arrayBuffer()) };
}
