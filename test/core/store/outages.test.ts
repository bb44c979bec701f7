import { inspect } from "node:util";
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { freePort } from "../../support/redis-server.js";
import { useStore } from "../../support/store.js";
import { TCP_LIBRARY } from "../../support/tcp.js";
import { hang, lockKeys, loseReply, serverError } from "../support.js";

const store = useStore();
const everything = (error) => inspect(error, { depth: 9, showHidden: true });

test("the caller holds the lock when the grant's reply is lost", async () => {
  const proxy = await startProxy(store);
  proxy.once("acquire", loseReply);
  await using lease = await proxy.locks.tryAcquire("a");
  expect(await store.locks.inspect("a")).toMatchObject({ holders: [{ token: lease.token }], waiters: [] });
});

test("a resent release is no loss, and spares the next holder", async () => {
  const proxy = await startProxy(store);
  let next;
  proxy.once("release", async ({ apply, reset }) => {
    await apply();
    next = await store.locks.acquire("a");
    reset();
  });
  expect(await proxy.locks.run("a", () => "sold")).toBe("sold");
  await next.commit([], { release: true });
});

test("every call works after the script cache is flushed", async () => {
  const flush = () => store.redis.scriptFlush();
  await flush();
  const lease = await store.locks.acquire("a");
  await flush();
  await lease.commit([["INCR", "x"]]);
  await flush();
  await lease.release();
  expect([await store.redis.get("x"), await store.locks.inspect("a")]).toEqual([
    "1",
    { holders: [], waiters: [], blockedBy: [] },
  ]);
});

test("NOSCRIPT inside a key does not pass for a flushed cache", async () => {
  const proxy = await startProxy(store);
  proxy.always("acquire", ({ answer }) => answer(401, { error: "WRONGPASS invalid token" }));
  await failure(proxy.locks.acquire("NOSCRIPT"));
  expect(proxy.requests.filter((name) => name === "acquire")).toHaveLength(1);
});

test.each([
  ["a 500", serverError, /ERR internal/],
  ["a 429", ({ answer }) => answer(429, { error: "ERR max requests limit exceeded" }), /max requests limit/],
  [
    "a page of HTML",
    ({ answer }) => answer(502, "<html>my-key</html>"),
    TCP_LIBRARY ? /^ECONNRESET$/ : /parse response/,
  ],
  ["a made-up result", ({ answer }) => answer(200, { result: "OK" }), /unexpected reply/],
  ["silence", hang, /no reply within 300 ms/],
])("%s is unavailable, never busy, and the error names the cause alone", async (_, spoil, cause) => {
  const proxy = await startProxy(store, { locks: { timeout: spoil === hang ? 300 : 1000 } });
  proxy.always("*", spoil);
  const error = await failure(proxy.locks.tryAcquire("my-key"));
  expect(error).toMatchObject({ code: "LOCK_UNAVAILABLE", statusCode: 503, headers: { "Retry-After": "1" } });
  expect([error.message, error.reason]).toEqual([
    "The lock store is unavailable",
    expect.stringMatching(cause),
  ]);
  expect(error.cause).toBeInstanceOf(Error);
  expect(everything(error)).not.toMatch(/my-key|EVAL|lockstile:/);
});

test("a wrong token is refused without waiting, and never shown", async () => {
  const locks = createLocks({ redis: new Redis({ url: store.url, token: "s3cret" }), wait: Infinity });
  const error = await failure(locks.acquire("a"));
  expect(error.reason).toMatch(/WRONGPASS|Unauthorized/);
  expect(everything(error)).not.toContain("s3cret");
});

test.each([
  ["a token that is no valid header", () => ({ url: store.url, token: "s3cret\nmore" })],
  ["a URL with a password", () => ({ url: store.url.replace("//", "//me:s3cret@"), token: "t" })],
])("%s is not shown", async (_, config) => {
  const locks = createLocks({ redis: new Redis({ ...config(), retry: false }), timeout: 200 });
  const error = await failure(locks.tryAcquire("a"));
  expect(error.code).toBe("LOCK_UNAVAILABLE");
  expect(everything(error)).not.toContain("s3cret");
});

test("a closed port is named", async () => {
  const redis = new Redis({ url: `http://127.0.0.1:${await freePort()}`, token: "t", retry: false });
  expect((await failure(createLocks({ redis }).tryAcquire("a"))).reason).toMatch(/ECONNREFUSED/);
});

test("a client whose own signal has aborted grants nothing", async () => {
  const redis = new Redis({ url: store.url, token: store.token, signal: AbortSignal.abort("held") });
  expect((await failure(createLocks({ redis, timeout: 200 }).tryAcquire("a"))).code).toBe("LOCK_UNAVAILABLE");
});

test("a store that fails while a caller waits is unavailable, not busy", async () => {
  await using _holder = await store.locks.acquire("a");
  const proxy = await startProxy(store);
  proxy.once("acquire", ({ pass }) => pass());
  proxy.always("acquire", serverError);
  expect((await failure(proxy.locks.acquire("a", { wait: 500 }))).code).toBe("LOCK_UNAVAILABLE");
});

test("an outage shorter than the wait is ridden out", async () => {
  const proxy = await startProxy(store);
  for (let count = 0; count < 6; count++) proxy.once("acquire", serverError);
  expect(await proxy.locks.run("a", { wait: "1m" }, () => "sold")).toBe("sold");
});

test("a grant whose replies never came is taken back", async () => {
  const proxy = await startProxy(store);
  proxy.always("acquire", async (fault) => {
    await fault.apply();
    serverError(fault);
  });
  await failure(proxy.locks.tryAcquire("a"));
  await expect.poll(async () => (await store.locks.inspect("a")).holders).toEqual([]);
  for (const key of await lockKeys(store)) expect(await store.redis.pttl(key)).toBeGreaterThan(0);
});
