import { describe, expect, onTestFinished, test } from "vitest";
import { oneTo, watch } from "./watch.js";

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
        const answers = oneTo(3).map(async () => contentOf(await send(`answer-once?kind=${kind}`)));
        expect(await Promise.all(answers)).toEqual(Array(3).fill(await unlocked(kind)));
        expect(await app.notes()).toEqual(["ran"]);
        await app.noStreamOpen();
      },
    );

    describe('with holdUntil: "body"', () => {
      test("holds the lock while the body streams, and has released at its end", async () => {
        const response = await send("stream");
        expect(await app.holders("k")).toBe(1);
        await app.finish();
        expect(await response.text()).toBe("first,last");
        expect(await app.holders("k")).toBe(0);
      });

      test("aborts the lease and releases when the client leaves in mid-stream", async () => {
        const request = send("stream");
        await (await request).body.getReader().read();
        await collectGarbage();
        request.leave();
        await app.noted("aborted");
        await app.freed("k");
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

/** A body that is held is sent as a stream, so in chunks and with no length. */
const FRAMING = ["date", "content-length", "transfer-encoding"];

async function contentOf(response) {
  const headers = [...response.headers].filter(([name]) => !FRAMING.includes(name));
  return { status: response.status, headers, body: Buffer.from(await response.arrayBuffer()) };
}
