// What callers are told while the replica has not confirmed.
import { createLocks } from "lockstile";
import { describe, test } from "vitest";
import { createContext } from "../../src/core/lock/context.js";
import { isFree } from "../support/locks.js";
import { failure, gate } from "../support/promises.js";
import { eventually, startPair } from "./servers.js";
import { loadScripts, scene, timesRun } from "./support.js";

const waiters = async (locks, key) => (await locks.inspect(key)).waiters;

describe.concurrent.each(["REST", "ioredis"])("over %s", (way) => {
  async function start(context, lag = 0) {
    const { keep, replicatedLocks, locksOn } = scene(context);
    const pair = await keep(startPair({ lag }));
    await loadScripts(pair.primary);
    return { pair, locksOn, ...(await replicatedLocks(way, pair)), expect: context.expect };
  }

  test("an order is two scripts and two WAITs, and the replica has it when the caller is told", async (context) => {
    const { pair, redis, expect } = await start(context, 50);
    const locks = createLocks({ redis, timeout: "20s" });
    await pair.primary.admin.config("RESETSTAT");
    await locks.run("a", (lease) => lease.commit([["SET", "sold", 1]], { release: true }));
    expect(await pair.replica.admin.get("sold")).toBe("1");
    expect([await timesRun(pair.primary, "evalsha"), await timesRun(pair.primary, "wait")]).toEqual([2, 2]);
  });

  test("with replicas set, nothing unconfirmed is ever told, and what may have landed is unknown", async (context) => {
    const { pair, redis, expect } = await start(context);
    const locks = createLocks({ redis, replicas: 1, timeout: "1s", wait: "4s", onEvent() {} });
    const lease = await locks.acquire("held", { wait: "40s" });
    await locks.once("done", { wait: "40s" }, () => "result");
    await pair.replica.crash();

    let runs = 0;
    const sell = locks.transaction({ name: "sell", key: () => "hot", captures: [] }, () => runs++);
    const [commit, batch, ...others] = await Promise.all(
      [
        lease.commit([["INCR", "sold"]]),
        sell({}),
        locks.run("free", () => runs++),
        locks.reservation("seat", "cart").take({ for: "1m" }),
        locks.once("done", () => runs++),
      ].map(failure),
    );
    expect([commit.applied, batch.applied, runs]).toEqual(["unknown", "unknown", 0]);
    expect(await pair.primary.admin.get("sold")).toBe("1");
    for (const error of others) expect(error.reason).toMatch(/0 of 1 replicas confirmed|no reply/);
    expect(others.map(({ reason }) => reason).join()).toMatch(/0 of 1 replicas confirmed/);
  });

  test("a grant that nobody expected is confirmed before the work starts", async (context) => {
    const { pair, locks, expect } = await start(context, 150);
    // No hint tells of a holder who has died.
    await locks.acquire("b", { maxHold: "2s" });
    const onReplica = await locks.run("b", { label: "heir" }, () =>
      pair.replica.admin.get('lockstile:lock:["b"]'),
    );
    expect(onReplica).toMatch(/\th\t.*"heir"/);
  });

  test("when the replica dies, calls are held back for 3 s and go on in their order, until it is back", async (context) => {
    const { pair, locks, statuses, expect } = await start(context);
    const holder = await locks.acquire("b");
    const served = [];
    const calls = [];
    for (const name of ["first", "second", "third"]) {
      calls.push(locks.run("b", () => served.push(name)));
      await eventually("it waits", async () => (await waiters(locks, "b")).length === calls.length);
    }
    const began = Date.now();
    await pair.replica.crash();
    await Promise.all([holder.release(), ...calls]);
    expect(Date.now() - began).toBeGreaterThanOrEqual(3000);
    expect([served, statuses.slice(-2)]).toEqual([
      ["first", "second", "third"],
      ["stalled", "gone"],
    ]);

    await pair.restore();
    await eventually(
      "the replica is found again",
      async () => (await isFree(locks, "b")) && statuses.at(-1) === "confirming",
    );
  });

  test("a key whose release the replica never had is free once the store is back", async (context) => {
    const { pair, locks, expect } = await start(context);
    const lease = await locks.acquire("b", { ttl: "10m" });
    pair.primary.hop.isCutOff = true;
    const releasing = lease.release();
    await eventually(
      "the primary has it",
      async () => !(await pair.primary.admin.exists('lockstile:lock:["b"]')),
    );
    expect(await pair.replica.admin.exists('lockstile:lock:["b"]')).toBe(1);
    await pair.failOver("crash");
    await releasing;
    expect(await locks.run("b", () => "free")).toBe("free");
  });

  test("a large answer outlasts the time for which its caller is held back", async (context) => {
    const { pair, locks, redis, locksOn, expect } = await start(context);
    const long = "x".repeat(2000);
    const mayEnd = gate();
    let size = 0;
    const define = (on) =>
      on.batch({ name: "long", key: () => "b", ttl: "30s", captures: [] }, async (inputs) => {
        size = inputs.length;
        await mayEnd;
        return inputs.map(() => long);
      });
    const holder = await locks.acquire("b");
    const serving = define((await locksOn(way, pair, { replicas: 0 })).locks)(1);
    await eventually("one waits", async () => (await waiters(locks, "b")).length === 1);
    const following = define(createLocks({ redis, wait: "40s", onEvent() {} }))(2);
    await eventually("two wait", async () => (await pair.primary.admin.keys("lockstile:inbox:*")).length);
    await holder.release();
    await eventually("both are taken", () => size === 2);
    await pair.replica.crash();
    mayEnd.open();
    expect(await Promise.all([serving, following])).toEqual([long, long]);
  });

  // From Redis 7.2 a WAIT behind a script that wrote nothing would be answered at once. Redis 7.0 hides that.
  test("a script that writes nothing is still confirmed by a write on its connection", async (context) => {
    const { pair, redis, expect } = await start(context);
    const { admin } = pair.primary;
    await admin.config("SET", "repl-ping-replica-period", "3600");
    const monitor = await pair.replica.admin.monitor();
    context.onTestFinished(() => monitor.disconnect());
    const replicated = [];
    monitor.on("monitor", (_time, words) => replicated.push(words.join(" ")));
    const keys = await admin.dbsize();
    const readsOnly = { text: 'return { "done" }', sha: "0".repeat(40), statuses: ["done"], sources: [] };
    await createContext({ redis }).store.run(readsOnly, {
      preloaded: {},
      declared: { scratch: ["a"] },
      args: {},
    });
    await expect.poll(() => replicated.join()).toMatch(way === "REST" ? /publish/i : /set \S+:wait/i);
    expect(await admin.dbsize()).toBe(keys);
  });
});

test.concurrent("over TCP, callers who ask together share their WAITs", async (context) => {
  const { keep, replicatedLocks } = scene(context);
  const pair = await keep(startPair({ lag: 200 }));
  await loadScripts(pair.primary);
  const { locks } = await replicatedLocks("ioredis", pair);
  await pair.primary.admin.config("RESETSTAT");
  await Promise.all(Array.from({ length: 40 }, (_, at) => locks.run(`key ${at}`, () => {})));
  context.expect(await timesRun(pair.primary, "wait")).toBeLessThan(40);
});

test.concurrent("the local server's WAIT holds up no other request", async (context) => {
  const { keep, connect } = scene(context);
  const pair = await keep(startPair());
  const redis = await connect("REST", pair);
  pair.primary.hop.isCutOff = true;
  await redis.set("a", "written");
  const waiting = redis.exec(["WAIT", 1, 0]).catch(() => "cut short");
  await eventually("it waits", async () => (await pair.primary.admin.info()).includes("blocked_clients:1"));
  context.expect(await Promise.race([waiting, redis.get("a")])).toBe("written");
  context.expect(await pair.primary.admin.info()).toContain("blocked_clients:1");
});

test.concurrent("over TCP, calls are refused for as long as the server lists a replica", async (context) => {
  const { keep, replicatedLocks } = scene(context);
  const pair = await keep(startPair());
  const { locks, statuses } = await replicatedLocks("node-redis", pair);
  pair.primary.hop.isCutOff = true;
  const error = await failure(locks.acquire("b", { wait: "6s" }));
  context.expect([error.code, statuses.at(-1)]).toEqual(["LOCK_UNAVAILABLE", "stalled"]);
  await pair.primary.recover();
  context.expect(await locks.run("c", () => "served")).toBe("served");
});

test.concurrent("a user who may not run INFO finds the replica by WAIT", async (context) => {
  const { keep, replicatedLocks } = scene(context);
  const pair = await keep(startPair({ lag: 200 }));
  await pair.primary.admin.acl("SETUSER", "app", "on", "nopass", "~*", "&*", "+@all", "-info");
  const { locks } = await replicatedLocks("node-redis", { url: pair.url.replace("//", "//app:any@") });
  await locks.run("b", (lease) => lease.commit([["SET", "sold", 1]], { release: true }));
  context.expect(await pair.replica.admin.get("sold")).toBe("1");
});
