// Without a tag in the prefix, each lock lives in the slot of its own key.
import { createLocks, path } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { describe, expect, test } from "vitest";
import { slotOf } from "../../src/tcp/slot.js";
import { startHop } from "../failover/servers.js";
import { isFree, listed } from "../support/locks.js";
import { failure } from "../support/promises.js";
import { holders, open, queuedInBatches, useCluster } from "./support.js";

/** Their slots are on the first, the second and the third node. */
const KEYS = ["b", "c", "a"];

const cluster = useCluster();
const { onEachNode } = cluster;

async function start(library, clientOptions = {}) {
  const client = await open(library, cluster.url, clientOptions, "connectCluster");
  return { client, locks: createLocks({ redis: overTcp(client), wait: "1m" }) };
}

test("a key is sent to the slot that Redis gives it", async () => {
  const keys = ["", "tea", "stock:{tea}", "{}{a}", "a{{b}}", "}{", "{é😀}", "x{a\r\n}", "\0"];
  const slots = await Promise.all(keys.map((key) => cluster.nodes[0].admin.cluster("KEYSLOT", key)));
  expect(keys.map(slotOf)).toEqual(slots);
});

test("6,000 keys put under 45% of the scripts on any of three primaries", async () => {
  const { locks } = await start("ioredis");
  await onEachNode((admin) => admin.config("RESETSTAT"));
  const buyer = async (_, first) => {
    for (let sku = first; sku < 6000; sku += 50) await locks.run(`sku-${sku}`, () => {});
  };
  await Promise.all(Array.from({ length: 50 }, buyer));
  const reports = await onEachNode((admin) => admin.info("commandstats"));
  const scripts = reports.map((report) => Number(/cmdstat_evalsha:calls=(\d+)/.exec(report)?.[1] ?? 0));
  const all = scripts.reduce((sum, count) => sum + count);
  expect(all).toBeGreaterThan(11_000);
  expect(Math.max(...scripts) / all).toBeLessThan(0.45);
});

describe.each(["ioredis", "node-redis 6"])("with %s", (library) => {
  test("a lock lives beside its data, and all that it leaves expires", async () => {
    const { client, locks } = await start(library);
    const sell = (key) =>
      locks.run(key, { read: [`stock:{${key}}`] }, (lease) =>
        lease.commit([["SET", `stock:{${key}}`, Number(lease.values[0]) - 1]]),
      );
    await Promise.all([...KEYS, ...KEYS, ...KEYS].map(sell));
    for (const [at, key] of KEYS.entries()) {
      const { admin } = cluster.nodes[at];
      const own = await admin.keys("lockstile:*");
      expect(own).toContain(`lockstile:{${key}}:lock-counter`);
      expect(own.filter((name) => !name.startsWith(`lockstile:{${key}}:`))).toEqual([]);
      expect(Math.min(...(await Promise.all(own.map((name) => admin.pttl(name)))))).toBeGreaterThan(0);
      expect(await client.get(`stock:{${key}}`)).toBe("-3");
    }
  });

  test.each(["}", "{", "a}b{", "{}", "{}{a}", '"{a}"', "é\r\n*"])(
    "the key %j excludes itself, and is listed",
    async (key) => {
      const { locks } = await start(library);
      await using _lease = await locks.acquire(key);
      expect([await isFree(locks, key), await listed(locks)]).toEqual([false, [key]]);
    },
  );

  test("keys of one call in different slots are refused, with the tag to add", async () => {
    const { locks } = await start(library);
    await expect(locks.acquire(["a", "b"])).rejects.toThrow(/different slots.*\{a\}/);
    await expect(locks.acquire("a", { read: ["stock"] })).rejects.toThrow(/"stock" needs the lock's .*\{a\}/);
    await expect(locks.run("a", (lease) => lease.commit([["SET", "{b}", 1]]))).rejects.toThrow(/\{a\}/);
    await expect(locks.once("a", { id: "order-1" }, () => 1)).rejects.toThrow(/different slots/);
    await using _both = await locks.acquire(["{a}:1", "{a}:2"]);
    expect(await isFree(locks, "{a}:2")).toBe(false);
  });

  test("a path excludes its ancestors, and inspect and forceRelease find it", async () => {
    const { locks } = await start(library);
    for (const root of KEYS) {
      const { token } = await locks.acquire(path(root, "{other}", 1), { label: "leaf" });
      expect([await isFree(locks, root), await isFree(locks, path(root, "sibling"))]).toEqual([false, true]);
      expect((await locks.inspect(root)).blockedBy).toMatchObject([{ token, label: "leaf" }]);
      expect(await locks.forceRelease(path(root, "{other}", 1))).toMatchObject([{ token }]);
      expect(await isFree(locks, root)).toBe(true);
    }
  });

  test("list goes through all primaries, page by page", async () => {
    const { locks } = await start(library);
    for (const [at, tag] of KEYS.entries()) {
      await cluster.nodes[at].admin.mset(Array.from({ length: 2000 }, (_, n) => [`{${tag}}:${n}`, 1]).flat());
    }
    const keys = Array.from({ length: 60 }, (_, at) => `key ${at}`);
    const leases = await Promise.all(keys.map((key) => locks.acquire(key)));
    expect((await listed(locks)).toSorted()).toEqual(keys.toSorted());
    await Promise.all(leases.map((lease) => lease.release()));
  });

  test("once with an id runs each order once, until it is forgotten", async () => {
    const { locks } = await start(library);
    let runs = 0;
    const order = (key) => locks.once(key, { id: `{${key}}:order-1` }, () => ++runs);
    const results = await Promise.all([...KEYS, ...KEYS].map(order));
    expect([runs, results.slice(3)]).toEqual([3, results.slice(0, 3)]);
    expect([await locks.forget("{c}:order-1"), await order("c")]).toEqual([true, 4]);
  });

  test("a batch and a transaction serve the queue of each key", async () => {
    const { client, locks } = await start(library);
    const count = locks.batch({ name: "count", captures: [], key: (key) => key }, (keys) =>
      keys.map(() => keys.length),
    );
    const sell = locks.transaction(
      { name: "sell", captures: [], key: (key) => key, read: (key) => [`{${key}}:n`] },
      (key, tx) => {
        const sold = Number(tx.value(`{${key}}:n`)) + 1;
        tx.set(`{${key}}:n`, sold);
        return sold;
      },
    );
    for (const key of KEYS) {
      const holder = await locks.acquire(key);
      const calls = [count, count, count, sell, sell, sell].map((call) => call(key));
      await queuedInBatches(
        cluster.nodes.map(({ admin }) => admin),
        locks,
        key,
        6,
      );
      await holder.release();
      expect((await Promise.all(calls)).toSorted()).toEqual([1, 2, 3, 3, 3, 3]);
      expect(await client.get(`{${key}}:n`)).toBe("3");
    }
  });

  test("a reservation and a transfer work on each node", async () => {
    const { client, locks } = await start(library);
    for (const show of KEYS) {
      const seats = locks.reservation([path(show, "A1"), path(show, "A2")], "cart");
      await seats.take({ for: "1m" });
      expect((await failure(locks.reservation(path(show, "A2"), "rival").take({ for: "1m" }))).code).toBe(
        "LOCK_BUSY",
      );
      await seats.extend("2m");
      await seats.run((lease) => lease.commit([["SET", `{${show}}:paid`, 1]]));
      expect([await seats.release(), await client.get(`{${show}}:paid`)]).toEqual([true, "1"]);
      await using adopted = await locks.adopt(await (await locks.acquire(show)).transfer());
      expect(await holders(locks, show)).toMatchObject([{ token: adopted.token }]);
    }
  });

  test("while a slot moves, other slots go on, and its own calls retry for their wait and name the move", async () => {
    const { locks } = await start(library);
    const [from, to] = [cluster.nodes[2], cluster.nodes[0]];
    await locks.run("a", () => {});
    const finish = await cluster.beginMove("{a}", from, to);
    const patient = Array.from({ length: 100 }, (_, at) => locks.run(path("a", at), () => "served"));
    const hasty = failure(locks.run("a", { wait: 300 }, () => {}));
    try {
      // "d" is another slot of the same node.
      for (const key of ["b", "c", "d"]) expect(await isFree(locks, key)).toBe(true);
      expect(await hasty).toMatchObject({
        code: "LOCK_UNAVAILABLE",
        reason: expect.stringMatching(/being moved/),
      });
    } finally {
      await finish();
    }
    expect(new Set(await Promise.all(patient))).toEqual(new Set(["served"]));
    await (await cluster.beginMove("{a}", to, from))();
  });

  test("the client's map of addresses is followed", async ({ onTestFinished }) => {
    const node = cluster.nodes[2];
    const detour = await startHop(node.hop.target);
    onTestFinished(detour.close);
    const map = { [`127.0.0.1:${node.port}`]: { host: "127.0.0.1", port: detour.port } };
    const { locks } = await start(library, { natMap: map, nodeAddressMap: map });
    expect(await isFree(locks, "a")).toBe(true);
    detour.close();
    expect(await failure(locks.tryAcquire("a"))).toMatchObject({ reason: "ECONNREFUSED" });
  });
});
