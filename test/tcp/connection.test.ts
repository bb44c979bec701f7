// The connection drops or falls silent, and is opened anew.
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { describe, expect, onTestFinished, test } from "vitest";
import { scripts } from "../../src/core/lua.generated.js";
import { failure } from "../support/promises.js";
import { startRedisServer } from "../support/redis-server.js";
import { LIBRARIES } from "./clients.js";
import { startRelay } from "./relay.js";
import { holders, LIBRARY_NAMES, open, queued, until, useRedis } from "./support.js";

const redis = useRedis();
const scriptNamed = (name) => new RegExp(scripts[name].sha);

async function start(library, options = {}, clientOptions = {}) {
  // Loaded up front, so that a swallowed request is one that would have run.
  await Promise.all(Object.values(scripts).map(({ text }) => redis.admin.script("LOAD", text)));
  const relay = await startRelay(redis.url);
  const client = await open(library, relay.url, clientOptions);
  await client.ping();
  const events = [];
  const locks = createLocks({ redis: overTcp(client), onEvent: ({ type }) => events.push(type), ...options });
  async function comeBack() {
    relay.comeBack();
    await until(() => client.isReady ?? client.status === "ready");
    await client.ping();
  }
  return { relay, client, locks, events, comeBack };
}

describe.each(LIBRARY_NAMES)("with %s", (library) => {
  test("a lock stays held while its connection is down, and is renewed after it", async () => {
    const { relay, locks, events, comeBack } = await start(library);
    const lease = await locks.acquire("a", { ttl: "6s" });
    relay.goDown();
    expect(await redis.rest.tryAcquire("a")).toBeNull();
    await comeBack();
    await expect.poll(() => events).toContain("renewed");
    await lease.commit([["SET", "x", 1]], { release: true });
    expect([lease.signal.aborted, await holders(redis.rest, "a")]).toEqual([false, []]);
  });

  test("an outage longer than the lease aborts the signal, and the late requests spare the next holder", async () => {
    const { relay, locks, comeBack } = await start(library);
    const lease = await locks.acquire("a", { ttl: "1s" });
    relay.goDown();
    const commit = failure(lease.commit([["SET", "x", "stale"]], { release: true }));
    await using next = await redis.rest.acquire("a");
    expect(lease.signal.reason?.code).toBe("LOCK_LOST");

    await comeBack();
    expect((await commit).code).toBe("LOCK_LOST");
    expect([await redis.admin.get("x"), await holders(redis.rest, "a")]).toMatchObject([
      null,
      [{ token: next.token }],
    ]);
  });

  test.each([
    ["acquire", true],
    ["acquire", false],
    ["commit", true],
    ["commit", false],
  ])("a drop at the %s (delivered: %s) changes no outcome", async (script, delivers) => {
    const { relay, locks } = await start(library, { wait: "1m" });
    const dropped = relay.swallow(scriptNamed(script), { delivers }).then(() => relay.cut());
    await locks.run("a", (lease) => lease.commit([["INCR", "x"]], { release: true }));
    await dropped;
    expect([await redis.admin.get("x"), await holders(redis.rest, "a")]).toEqual(["1", []]);
  });

  test("a waiter keeps its place across a drop", async () => {
    const { relay, locks } = await start(library, { wait: "1m" });
    const holder = await redis.rest.acquire("a");
    const served = [];
    const waiters = [locks.run("a", () => served.push("dropped"))];
    await queued(redis.rest, "a", 1);
    waiters.push(redis.rest.run("a", () => served.push("steady")));
    await queued(redis.rest, "a", 2);
    relay.cut();
    await holder.release();
    await Promise.all(waiters);
    expect(served).toEqual(["dropped", "steady"]);
  });

  test("a release during an outage frees the lock when the connection is back", async () => {
    const { relay, locks, comeBack } = await start(library, { timeout: 200 });
    const lease = await locks.acquire("a", { ttl: "10m" });
    relay.goDown();
    await lease.release();
    expect(await holders(redis.rest, "a")).toHaveLength(1);
    await comeBack();
    await expect.poll(() => holders(redis.rest, "a")).toEqual([]);
  });

  test("an acquire that failed holds nothing when the network delivers it late", async () => {
    const { relay, locks } = await start(library, { timeout: 200, ttl: "10m", wait: "1m" });
    await locks.run("warm-up", () => {});
    const swallowed = relay.swallow(scriptNamed("acquire"), { delivers: false });
    relay.treatArrivals("drop");
    expect((await failure(locks.tryAcquire("a"))).code).toBe("LOCK_UNAVAILABLE");
    await (await swallowed)();
    expect(await holders(redis.rest, "a")).toHaveLength(1);
    relay.comeBack();
    await expect.poll(() => holders(redis.rest, "a")).toEqual([]);
  });

  test("the library's connections end with the client", async () => {
    const { relay, client, locks } = await start(library);
    await locks.run("a", () => {});
    expect(relay.count()).toBe(2);
    LIBRARIES[library].close(client);
    await expect.poll(relay.count).toBe(0);
  });

  test("a restart that loses the data is a lost lease, and the next lock has a higher token", async () => {
    let server = await startRedisServer();
    onTestFinished(() => server.stop());
    const locks = createLocks({ redis: overTcp(await open(library, server.url)), wait: "1m" });
    const lease = await locks.acquire("a");
    await server.stop("SIGKILL");
    server = await startRedisServer({ port: server.port });
    await using next = await locks.acquire("a");
    expect(next.token).toBeGreaterThan(lease.token);
    expect((await failure(lease.commit([["SET", "x", 1]]))).code).toBe("LOCK_LOST");
  });
});
