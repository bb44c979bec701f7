import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { Redis as UpstashRedis } from "@upstash/redis";
import { Cluster, Redis } from "ioredis";
import { createLocks, path } from "lockstile";
import { overTcp } from "lockstile/tcp";
import * as nodeRedis5 from "redis";
import { createClient, createClientPool, createCluster, createSentinel, RESP_TYPES } from "redis6";
import { describe, expect, onTestFinished, test } from "vitest";
import { listed } from "../support/locks.js";
import { failure, gate } from "../support/promises.js";
import { LIBRARIES } from "./clients.js";
import { LIBRARY_NAMES, open, queued, queuedInBatches, useRedis } from "./support.js";

const redis = useRedis();
const nowhere = { host: "127.0.0.1", port: 1 };

describe("what is refused before anything is sent", () => {
  test.each([
    ["nothing", () => undefined],
    ["a URL", () => "redis://127.0.0.1:1"],
    ["the REST client", () => new UpstashRedis({ url: "http://127.0.0.1:1", token: "t" })],
    ["a pool", () => createClientPool({ socket: nowhere })],
  ])("%s is no client for overTcp", (_, make) => {
    expect(() => overTcp(make())).toThrow(/overTcp takes ioredis's/);
  });

  test("a forgotten await is named", () => {
    expect(() => overTcp(Promise.resolve(createClient({ socket: nowhere })))).toThrow(/Await the client/);
  });

  test.each([
    ["ioredis", () => new Redis({ ...nowhere, lazyConnect: true, keyPrefix: "app:" })],
    ["an ioredis cluster", () => new Cluster([nowhere], { lazyConnect: true, keyPrefix: "app:" })],
    ["its nodes", () => new Cluster([nowhere], { lazyConnect: true, redisOptions: { keyPrefix: "app:" } })],
    ["node-redis", () => createClient({ socket: nowhere, keyPrefix: "app:" })],
    ["a node-redis cluster", () => createCluster({ rootNodes: [{ socket: nowhere }], keyPrefix: "app:" })],
  ])("a keyPrefix on %s is refused", (_, make) => {
    expect(() => overTcp(make())).toThrow(/without keyPrefix.*prefix option/);
  });

  test.each(LIBRARY_NAMES)("a bare client of %s is pointed to overTcp", async (library) => {
    const client = await open(library, redis.url);
    expect(() => createLocks({ redis: client })).toThrow(/overTcp/);
  });

  test("overTcp and createLocks do not connect a client", () => {
    const client = new Redis(redis.url, { lazyConnect: true });
    createLocks({ redis: overTcp(client) });
    expect(client.status).toBe("wait");
  });
});

test.each([
  ["ioredis", { lazyConnect: true }],
  ["ioredis", { enableAutoPipelining: true, stringNumbers: true }],
  ["ioredis", { enableOfflineQueue: false }],
  ["ioredis", { db: 3 }],
  ["node-redis", { RESP: 3, clientSideCache: { ttl: 0 } }],
  ["node-redis", { RESP: 2, database: 3 }],
  ["node-redis", { commandOptions: { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } } }],
])("%s works with the settings %j", async (library, settings) => {
  const locks = createLocks({ redis: overTcp(await open(library, redis.url, settings)), wait: "1m" });
  const lease = await locks.acquire("é", { label: "✓" });
  const waiter = locks.run("é", { read: ["x", "none"] }, ({ values }) => values);
  await expect.poll(() => redis.admin.pubsub("CHANNELS")).toHaveLength(1);
  expect([await listed(locks), (await locks.inspect("é")).holders]).toMatchObject([["é"], [{ label: "✓" }]]);
  await lease.commit([["SET", "x", "12 €\r\n"]], { release: true });
  expect(await waiter).toEqual(["12 €\r\n", null]);
});

describe.each(LIBRARY_NAMES)("with %s", (library) => {
  const connect = async (options = {}, url = redis.url) =>
    createLocks({ redis: overTcp(await open(library, url)), wait: "1m", ...options });

  test("REST and TCP callers take turns on one key, in arrival order", async () => {
    const tcp = await connect();
    const holder = await redis.rest.acquire("a");
    const served = [];
    const waiters = [];
    for (const [at, locks] of [tcp, redis.rest, redis.rest, tcp, tcp, redis.rest].entries()) {
      waiters.push(locks.run(at % 2 ? "a" : ["a", path("b", at)], () => served.push(at)));
      await queued(tcp, "a", at + 1);
    }
    await holder.release();
    await Promise.all(waiters);
    expect(served).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test("REST and TCP callers lose no update, on a key of any text", async () => {
    const tcp = await connect();
    let count = 0;
    async function increment() {
      const seen = count;
      await sleep(1);
      count = seen + 1;
    }
    const caller = async (locks) => {
      for (let turn = 0; turn < 10; turn++) await locks.run('{é}\r\n"😀\0', increment);
    };
    await Promise.all([tcp, redis.rest, tcp, redis.rest].map(caller));
    expect(count).toBe(40);
  });

  test("a lease, a result and a reservation pass between REST and TCP", async () => {
    const tcp = await connect();
    for (const [at, [from, to]] of [
      [tcp, redis.rest],
      [redis.rest, tcp],
    ].entries()) {
      const lease = await from.acquire(`lease ${at}`);
      await using adopted = await to.adopt(await lease.transfer());
      expect(adopted.token).toBe(lease.token);

      await from.once(`once ${at}`, () => ({ first: "é" }));
      expect(await to.once(`once ${at}`, () => "second")).toEqual({ first: "é" });

      const { token } = await from.reservation(`seat ${at}`, "cart").take({ for: "1m" });
      expect(await to.reservation(`seat ${at}`, "cart").run((step) => step.token)).toBeGreaterThan(token);
    }
  });

  test("a batch takes along callers of both", async () => {
    const tcp = await connect();
    const batches = [];
    const double = (locks) =>
      locks.batch({ name: "double", captures: [], key: () => "a" }, (inputs) => {
        batches.push(inputs);
        return inputs.map((input) => input * 2);
      });
    const holder = await tcp.acquire("a");
    const calls = [];
    for (const [at, locks] of [tcp, redis.rest, tcp, redis.rest].entries()) {
      calls.push(double(locks)(at));
      await queuedInBatches([redis.admin], tcp, "a", at + 1);
    }
    await holder.release();
    expect([await Promise.all(calls), batches]).toEqual([[0, 2, 4, 6], [[0, 1, 2, 3]]]);
  });

  test("the locks are in the database that the client has selected", async () => {
    const client = await open(library, redis.url);
    await client.select(5);
    await createLocks({ redis: overTcp(client) }).run("a", (lease) => lease.commit([["SET", "x", "here"]]));
    expect([await client.get("x"), await redis.admin.dbsize()]).toEqual(["here", 0]);
  });

  test("a blocking command on the client holds up no lock", async () => {
    const client = await open(library, redis.url);
    const popped = client.blpop?.("jobs", 0) ?? client.blPop("jobs", 0);
    await createLocks({ redis: overTcp(client) }).run("a", (lease) =>
      lease.commit([["RPUSH", "jobs", "one"]]),
    );
    expect(Object.values(await popped)).toEqual(["jobs", "one"]);
  });

  test("list takes a prefix literally, and pages through a large database", async () => {
    await redis.admin.mset(Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`data:${at}`, 1])));
    const [starred, other] = [await connect({ prefix: "a[b]*" }), await connect({ prefix: "abc" })];
    const keys = Array.from({ length: 40 }, (_, at) => `key ${at}`);
    await using _mine = await starred.acquire(keys);
    await using _theirs = await other.acquire("other");
    expect((await listed(starred)).toSorted()).toEqual(keys.toSorted());
  });

  test("a closed client fails a waiter at once, and says so", async () => {
    await using _holder = await redis.rest.acquire("a");
    const client = await open(library, redis.url);
    const waiter = failure(createLocks({ redis: overTcp(client) }).acquire("a", { wait: Infinity }));
    await queued(redis.rest, "a", 1);
    LIBRARIES[library].close(client);
    expect(await waiter).toMatchObject({
      code: "LOCK_UNAVAILABLE",
      reason: expect.stringMatching(/client is closed/),
    });
  });

  test("a user who may not run scripts is refused at once, and the error shows no secret", async () => {
    const url = await addUser("+@all", "-@scripting");
    const error = await failure(
      (await connect({ wait: Infinity }, url)).acquire("my-key", { label: "my-label" }),
    );
    expect(error).toMatchObject({ code: "LOCK_UNAVAILABLE", reason: expect.stringMatching(/^NOPERM/) });
    expect(inspect(error, { depth: 9, showHidden: true })).not.toMatch(/s3cret|my-label|lockstile:/);
  });

  test("a user who may use no channel still gets the lock in turn", async () => {
    const locks = await connect({}, await addUser("+@all", "resetchannels"));
    const done = gate();
    const holder = locks.run("a", () => done);
    const waiter = locks.run("a", () => "served");
    await expect.poll(async () => (await redis.admin.acl("LOG")).flat()).toContain("channel");
    done.open();
    await holder;
    expect(await waiter).toBe("served");
  });
});

async function addUser(...rules) {
  await redis.admin.acl("SETUSER", "limited", "reset", "on", ">s3cret", "~*", ...rules);
  onTestFinished(() => redis.admin.acl("LOG", "RESET"));
  return redis.url.replace("//", "//limited:s3cret@");
}

test("a wrong password is named at once, and never shown", async () => {
  const client = await open("ioredis", redis.url.replace("//", "//nobody:s3cret@"));
  const error = await failure(createLocks({ redis: overTcp(client) }).acquire("a", { wait: Infinity }));
  expect(error.reason).toMatch(/^WRONGPASS/);
  expect(inspect(error, { depth: 9, showHidden: true })).not.toContain("s3cret");
});

test.each([
  ["client", () => createClient({ url: redis.url })],
  ["cluster", () => createCluster({ rootNodes: [{ url: redis.url }] })],
  ["sentinel", () => createSentinel({ name: "a", sentinelRootNodes: [nowhere] })],
])("a node-redis %s that was never connected is named at once", async (_, make) => {
  const locks = createLocks({ redis: overTcp(make()), prefix: "{a}", wait: Infinity });
  expect((await failure(locks.acquire("a"))).reason).toMatch(/never connected/);
});

test("the timeout of node-redis 5, which has no message, is named", async () => {
  const transport = overTcp(await open("node-redis", redis.url));
  expect(transport.explain(new nodeRedis5.TimeoutError())).toEqual({ reason: "TimeoutError", final: false });
});
