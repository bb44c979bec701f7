import { createLocks, field, path } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { describe, expect, test } from "vitest";
import { listed } from "../support/locks.js";
import { failure, gate } from "../support/promises.js";
import { countFollowers } from "../support/queue.js";
import {
  holders,
  LIBRARY_NAMES,
  listen,
  open,
  queued,
  queuedInBatches,
  startProgram,
  until,
  useCluster,
} from "./support.js";

/** Their slots are on the first, the second and the third node. */
const TAGS = ["{b}", "{c}", "{a}"];

const cluster = useCluster();
const { onEachNode } = cluster;

async function start(library, clientOptions = {}) {
  const client = await open(library, cluster.url, clientOptions, "connectCluster");
  const under = (prefix) => createLocks({ redis: overTcp(client), prefix, wait: "1m" });
  return { client, under, locks: under("{a}") };
}

describe.each(LIBRARY_NAMES)("with %s", (library) => {
  test.each(["{}", "{}{a}", "}a{"])("the prefix %s is refused at once", async (prefix) => {
    const { under } = await start(library);
    expect(() => under(prefix)).toThrow(/must start a hash tag/);
  });

  test("a read or a write outside the prefix's slot is refused by name, and nothing is written", async () => {
    const { client, locks } = await start(library);
    await expect(locks.acquire("k", { read: ["{a}:x", "stock"] })).rejects.toThrow(/"stock" needs .*\{a\}/);
    const writes = [
      ["SET", "{a}:x", 1],
      ["SET", "{b}:y", 1],
    ];
    await expect(locks.run("k", (lease) => lease.commit(writes))).rejects.toThrow(/"\{b\}:y" needs/);
    const batch = locks.batch({ name: "n", captures: [], key: () => "k" }, () => ({ results: [1], writes }));
    await expect(batch(1)).rejects.toThrow(/"\{b\}:y" needs/);
    const reading = locks.batch(
      { name: "m", captures: [], key: () => "k", read: () => ["stock"] },
      (inputs) => inputs,
    );
    await expect(reading(1)).rejects.toThrow(/"stock" needs/);
    expect([await client.get("{a}:x"), await holders(locks, "k")]).toEqual([null, []]);
  });

  test("each node can have the locks, and list finds them there", async () => {
    const { under } = await start(library);
    for (const [at, tag] of TAGS.entries()) {
      const locks = under(`app:${tag}`);
      await using _lease = await locks.acquire(["{other}", path("shop", at)]);
      expect((await onEachNode((admin) => admin.dbsize())).map(Boolean)).toEqual(
        TAGS.map((_, node) => node <= at),
      );
      expect(new Set(await listed(locks))).toEqual(new Set(["{other}", path("shop", at)]));
      expect(await locks.tryAcquire("shop")).toBeNull();
    }
  });

  test("two clients take turns in order, and read what the last one committed", async () => {
    const both = [(await start(library)).locks, (await start(library)).locks];
    const holder = await both[0].acquire("k");
    const waiters = [];
    for (let at = 0; at < 4; at++) {
      const append = (lease) => lease.commit([["SET", "x{a}", `${lease.value("x{a}") ?? ""}${at}`]]);
      waiters.push(both[at % 2].run("k", { read: ["x{a}"] }, append));
      await queued(both[0], "k", at + 1);
    }
    await holder.release();
    await Promise.all(waiters);
    expect(await cluster.nodes[2].admin.get("x{a}")).toBe("0123");
  });

  test("a hint from any node arrives, over one connection", async () => {
    const { client, locks } = await start(library);
    await locks.inspect("k");
    const listeners = ["one", "two", "three"].map((channel) => listen(overTcp(client), channel));
    await until(() => listeners.every(({ heard }) => heard.length));
    const subscribers = (await onEachNode((admin) => admin.client("LIST"))).join("").match(/ sub=[1-9]\d*/g);
    expect(subscribers).toEqual([" sub=3"]);
    await onEachNode((admin) => admin.publish("two", "hint"));
    await expect.poll(() => listeners[1].heard).toEqual(["open", "hint", "hint", "hint"]);
  });

  test("a batch serves the queue with one commit", async () => {
    const { client, locks } = await start(library);
    await client.set("{a}:stock", "3");
    const sizes = [];
    const sell = locks.batch(
      { name: "sell", captures: [], key: () => "k", read: () => ["{a}:stock"] },
      (orders, lease) => {
        const left = Number(lease.value("{a}:stock"));
        const sold = Math.min(left, orders.length);
        sizes.push(orders.length);
        return { results: orders.map((_, at) => at < sold), writes: [["SET", "{a}:stock", left - sold]] };
      },
    );
    const holder = await locks.acquire("k");
    const calls = [];
    for (let at = 0; at < 5; at++) {
      calls.push(sell(at));
      await queuedInBatches([cluster.nodes[2].admin], locks, "k", at + 1);
    }
    await holder.release();
    expect(await Promise.all(calls)).toEqual([true, true, true, false, false]);
    expect([sizes, await client.get("{a}:stock")]).toEqual([[5], "0"]);
  });

  test.each([
    ["with a tag", "{a}"],
    ["without one", "lockstile"],
  ])("under a prefix %s, a transaction on a field sells each order once", async (_, prefix) => {
    const { admin } = cluster.nodes[2];
    const stock = field("{a}:stock", "tea");
    await admin.hset("{a}:stock", "tea", 3);
    const both = [await start(library), await start(library)].map(({ under }) => under(prefix));
    const options = { name: "sell", captures: [], key: "a", read: [stock] };
    const once = { id: (order) => `{a}:${order}`, caller: false };
    const sellers = both.map((locks) =>
      locks.transaction({ ...options, once }, (order, tx) => {
        const left = Number(tx.value(stock));
        if (!left) return "sold out";
        tx.set(stock, left - 1);
        tx.write(["RPUSH", "{a}:shipped", order]);
        return `unit ${left}`;
      }),
    );
    const holder = await both[0].acquire("a");
    const calls = [];
    for (const [at, order] of ["ann", "bob", "ann", "cat", "dan", "cat"].entries()) {
      calls.push(sellers[at % 2](order));
      await queuedInBatches([admin], both[0], "a", at + 1);
    }
    expect(await countFollowers(admin)).toBeGreaterThan(0);
    await holder.release();

    expect(await Promise.all(calls)).toEqual(["unit 3", "unit 2", "unit 3", "unit 1", "sold out", "unit 1"]);
    expect(await sellers[0]("bob")).toBe("unit 2");
    expect([await admin.hget("{a}:stock", "tea"), await admin.lrange("{a}:shipped", 0, -1)]).toEqual([
      "0",
      ["ann", "bob", "cat"],
    ]);
  });

  test("once answers its waiters and later callers, until the result is forgotten", async () => {
    const { locks } = await start(library);
    const result = gate();
    const calls = [1, 2, 3].map(() => locks.once("k", () => result));
    await queued(locks, "k", 2);
    result.open("first");
    expect([...(await Promise.all(calls)), await locks.once("k", () => "late")]).toEqual(
      Array(4).fill("first"),
    );
    await locks.forget("k");
    expect(await locks.once("k", () => "again")).toBe("again");
  });

  test("reservations, transfers and forced releases work", async () => {
    const { client, locks } = await start(library);
    const seats = locks.reservation(["A1", path("row", 2)], "cart");
    await seats.take({ for: "1m" });
    await seats.extend("2m");
    await seats.run((lease) => lease.commit([["SET", "{a}:paid", 1]]));
    expect([await seats.release(), await client.get("{a}:paid")]).toEqual([true, "1"]);

    const { token } = await locks.adopt(await (await locks.acquire("k")).transfer());
    expect(await locks.forceRelease("k")).toMatchObject([{ token }]);
  });

  test("a commit that needs backups is undone when a command fails, and leaves none behind", async () => {
    const { locks } = await start(library);
    const { admin } = cluster.nodes[2];
    await admin.rpush("{a}:list", "x", "y");
    await admin.expire("{a}:list", 1000);
    await admin.zadd("{a}:scores", 1, "x");
    const writes = [
      ["LPOP", "{a}:list"],
      ["ZUNIONSTORE", "{a}:sum", 2, "{a}:scores", "{a}:scores", "WEIGHTS", 1, 2],
      ["RENAME", "{a}:scores", "{a}:old"],
    ];
    const commit = (commands) => locks.run("k", (lease) => lease.commit(commands));
    const keys = async () =>
      (await admin.keys("*")).filter((key) => !/counter|receipt|cancelled/.test(key)).toSorted();

    const error = await failure(commit([...writes, ["LSET", "{a}:list", 9, "z"]]));
    expect(error).toMatchObject({ code: "LOCK_COMMIT_FAILED", applied: 0 });
    expect([await keys(), await admin.lrange("{a}:list", 0, -1)]).toEqual([
      ["{a}:list", "{a}:scores"],
      ["x", "y"],
    ]);
    expect(await admin.ttl("{a}:list")).toBeGreaterThan(0);

    await commit(writes);
    expect([await keys(), await admin.zscore("{a}:sum", "x")]).toEqual([
      ["{a}:list", "{a}:old", "{a}:sum"],
      "3",
    ]);
  });

  test("a lease survives the move of its slot to another node", async () => {
    const { locks } = await start(library);
    const lease = await locks.acquire("k");
    const [from, to] = [cluster.nodes[2], cluster.nodes[0]];
    await (await cluster.beginMove("{a}", from, to))();
    try {
      expect([await listed(locks), await locks.tryAcquire("k")]).toEqual([["k"], null]);
      await lease.commit([["SET", "{a}:x", 1]], { release: true });
      expect(await to.admin.get("{a}:x")).toBe("1");
    } finally {
      await (await cluster.beginMove("{a}", to, from))();
    }
  });

  test("a process that has waited ends by itself", async () => {
    const program = await startProgram(library, cluster.url, "connectCluster");
    program.next();
    await until(async () => (await onEachNode((admin) => admin.pubsub("CHANNELS"))).flat().length);
    program.next();
    expect(await program.ended).toEqual({ code: 0, output: "holding\n" });
  });

  test("a client for one server is told at once that it has reached a cluster", async () => {
    const locks = createLocks({ redis: overTcp(await open(library, cluster.url)), wait: Infinity });
    expect((await failure(locks.acquire("k"))).reason).toMatch(/use a cluster client/);
  });
});

test("ioredis's automatic pipelines take the locks of all nodes beside other commands", async () => {
  const { client, under } = await start("ioredis", { enableAutoPipelining: true });
  const calls = TAGS.flatMap((tag) => [
    under(tag).run("k", { wait: 0 }, () => "ran"),
    client.set(`${tag}:x`, 1),
  ]);
  expect(await Promise.all(calls)).toEqual(TAGS.flatMap(() => ["ran", "OK"]));
});
