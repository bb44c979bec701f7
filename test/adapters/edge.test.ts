import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { LockLostError } from "lockstile";
import { leaseOf, toResponse, withLock } from "lockstile/edge";
import { describe, expect, test, vi } from "vitest";
import { useStore } from "../support/store.js";
import { isHeld, refusedLocks, useErrorLog } from "./support.js";

const store = useStore();
const logged = useErrorLog();
const adapt = (options, handler) => withLock({ locks: store.locks, key: "k", ...options }, handler);
const post = (body) => new Request("http://127.0.0.1/", { method: "POST", body });

test("the handler gets its this and its very arguments, and its very response is returned", async () => {
  const response = new Response();
  const handler = vi.fn(() => response);
  const worker = { fetch: adapt({}, handler) };
  const args = [post("tea"), null, { params: {} }];
  expect(await worker.fetch(...args)).toBe(response);
  expect(handler.mock.contexts[0]).toBe(worker);
  expect(handler.mock.calls[0].map((arg, at) => arg === args[at])).toEqual([true, true, true]);
});

test("a thrown Response, as some frameworks redirect with, passes through", async () => {
  const redirect = Response.redirect("http://127.0.0.1/login");
  await expect(adapt({}, () => Promise.reject(redirect))(post())).rejects.toBe(redirect);
  expect(await isHeld(store.locks)).toBe(false);
});

test("a thrown redirect is a success, which keeps its minHold", async () => {
  const redirect = Object.assign(new Error("NEXT_REDIRECT"), {
    digest: "NEXT_REDIRECT;replace;/thanks;307;",
  });
  const handler = adapt({ minHold: "10m" }, () => Promise.reject(redirect));
  await expect(handler(post())).rejects.toBe(redirect);
  expect((await handler(post())).status).toBe(409);
});

test("another library's error with one of our codes passes through", async () => {
  const foreign = Object.assign(new Error("row is locked"), { code: "LOCK_BUSY" });
  await expect(Promise.reject(foreign).catch(toResponse)).rejects.toBe(foreign);
  await expect(adapt({ key: () => Promise.reject(foreign) }, vi.fn())(post())).rejects.toBe(foreign);
});

test("a handler may return nothing", async () => {
  expect(await adapt({}, () => {})(post())).toBeUndefined();
  expect(await isHeld(store.locks)).toBe(false);
});

describe("the key function reads the body, and the handler reads it again", () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");

  test.each([
    ["text()", (request) => request.text()],
    ["json()", (request) => request.json()],
    ["blob()", async (request) => (await request.blob()).text()],
    ["arrayBuffer()", async (request) => new TextDecoder().decode(await request.arrayBuffer())],
    ["body", (request) => new Response(request.body).text()],
    ["clone()", (request) => request.clone().text()],
  ])("through %s, also after a garbage collection", async (_, read) => {
    const handler = adapt({ key: read, label: (request) => request.text() }, async (request) => {
      const { holders } = await store.locks.inspect(42);
      collectGarbage();
      await nextTurn();
      await store.redis.ping();
      return Response.json([holders[0].label, await request.text()]);
    });
    expect(await (await handler(post("42"))).json()).toEqual(["42", "42"]);
  });

  test("through formData()", async () => {
    const skuOf = async (request) => (await request.formData()).get("sku");
    const handler = adapt({ key: skuOf }, async (request) =>
      Response.json(await isHeld(store.locks, await skuOf(request))),
    );
    expect(await (await handler(post(new URLSearchParams({ sku: "tea" })))).json()).toBe(true);
  });
});

test("a key function sees what a subclass adds, and one that leaves the body alone causes no copy", async () => {
  class NextRequest extends Request {
    #url = new URL(this.url);
    get nextUrl() {
      return this.#url;
    }
  }
  const request = new NextRequest("http://127.0.0.1/tea", { headers: { Shop: "1" } });
  const clone = vi.spyOn(request, "clone");
  const key = ({ nextUrl, headers }) => headers.get("Shop") + nextUrl.pathname;
  const response = await adapt({ key }, async () => Response.json(await isHeld(store.locks, "1/tea")))(
    request,
  );
  expect(await response.json()).toBe(true);
  expect(clone).not.toHaveBeenCalled();
});

test("leaseOf gives each overlapping request its own lease", async () => {
  const handler = adapt({ key: (request) => request.text() }, async (request) => {
    const { holders } = await store.locks.inspect(await request.text());
    return Response.json(holders[0].token === leaseOf(request).token);
  });
  const answers = await Promise.all(["a", "b", "c"].map(async (key) => (await handler(post(key))).json()));
  expect(answers).toEqual([true, true, true]);
});

test("leaseOf of a second copy of the library finds the lease", async () => {
  vi.resetModules();
  const copy = await import("lockstile/edge");
  expect(copy.leaseOf).not.toBe(leaseOf);
  const handler = adapt({}, (request) => Response.json(copy.leaseOf(request) === leaseOf(request)));
  expect(await (await handler(post())).json()).toBe(true);
});

test("toResponse logs an outage once, and tells the caller nothing of it", async () => {
  const response = await (await refusedLocks(store)).run("k", vi.fn()).catch(toResponse);
  expect([response.status, await response.json()]).toEqual([
    503,
    { code: "LOCK_UNAVAILABLE", message: "The lock store is unavailable" },
  ]);
  expect(logged).toEqual([expect.stringContaining("WRONGPASS")]);
});

test("a generator is refused, since it returns before its work is done", () => {
  expect(() => adapt({}, async function* () {})).toThrow("generator");
});

test("leaseOf throws for a request that holds no lock", async () => {
  expect(() => leaseOf(post())).toThrow("withLock");
  await expect(adapt({ when: () => false }, leaseOf)(post())).rejects.toThrow("skipped by when");
});

test("toResponse answers for a lock's errors, hides a 500's message and throws the rest again", async () => {
  await store.locks.acquire("k");
  const busy = await store.locks.run("k", { wait: 0 }, vi.fn()).catch(toResponse);
  expect([busy.status, busy.headers.get("Retry-After")]).toEqual([409, "1"]);
  const lost = toResponse(new LockLostError("details"));
  expect([lost.status, await lost.json()]).toEqual([
    500,
    { code: "LOCK_LOST", message: "Internal Server Error" },
  ]);
  const other = Object.assign(new Error("other"), { code: "LOCK_TIMEOUT" });
  await expect(Promise.reject(other).catch(toResponse)).rejects.toBe(other);
});
