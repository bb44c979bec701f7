// A server that evicts, or is full.
import { describe, test } from "vitest";
import { isFree } from "../support/locks.js";
import { failure } from "../support/promises.js";
import { startNode, startPair } from "./servers.js";
import { scene, timesRun } from "./support.js";

const ENTRY = "x".repeat(20_000);

/** Twice as much as the server has room for. */
const cacheTraffic = ({ admin }) =>
  Promise.all(
    Array.from({ length: 800 }, (_, at) => admin.set(`cache:${at}`, ENTRY, "EX", 3600).catch(() => {})),
  );

describe.concurrent.each(["ioredis", "node-redis"])("under volatile-lru, %s", (way) => {
  async function start(context) {
    const { keep, locksOn } = scene(context);
    const node = await keep(startNode({ maxmemory: "8mb", "maxmemory-policy": "volatile-lru" }));
    return { node, locksWith: async (options) => (await locksOn(way, node, options)).locks };
  }

  test("grants nothing once cache traffic has filled the server, and names eviction", async (context) => {
    const { node, locksWith } = await start(context);
    const [first, second] = [await locksWith(), await locksWith()];
    await first.acquire("held");
    await cacheTraffic(node);

    let runs = 0;
    const sell = second.transaction({ name: "sell", key: () => "hot", captures: [] }, () => runs++);
    const calls = [
      second.run("held", () => runs++),
      second.once("order", () => runs++),
      second.reservation("seat", "cart").take({ for: "1m" }),
      sell({}),
    ];
    for (const error of await Promise.all(calls.map(failure))) {
      context.expect(error).toMatchObject({
        code: "LOCK_UNAVAILABLE",
        reason: context.expect.stringMatching(/evicts.*allowEviction/),
      });
    }
    context.expect([runs, await isFree(await locksWith({ allowEviction: true }), "seat")]).toEqual([0, true]);

    await node.admin.flushall();
    await context.expect.poll(() => isFree(second, "held").catch(() => false)).toBe(true);
  });
});

describe.concurrent.each(["REST", "ioredis", "node-redis"])("on a full server, %s", (way) => {
  async function start(context) {
    const { keep, replicatedLocks } = scene(context);
    const pair = await keep(startPair());
    const fill = () => pair.primary.admin.config("SET", "maxmemory", "1");
    return { node: pair.primary, fill, ...(await replicatedLocks(way, pair, { timeout: "20s" })) };
  }

  test("a commit is applied 0 at once, and its lock is released", async (context) => {
    const { node, locks, fill } = await start(context);
    const lease = await locks.acquire("b");
    await fill();
    await node.admin.config("RESETSTAT");
    const error = await failure(
      lease.commit([
        ["INCR", "sold"],
        ["RPUSH", "orders", 1],
      ]),
    );
    context.expect(error).toMatchObject({ applied: 0, message: context.expect.stringMatching(/OOM/) });
    context.expect(await timesRun(node, "evalsha")).toBeLessThanOrEqual(2);
    await lease.release();
    context
      .expect([await node.admin.exists("sold", "orders"), (await locks.inspect("b")).holders])
      .toEqual([0, []]);
  });

  test("a stored result is replayed, a holder keeps its lease, and new work is refused by name", async (context) => {
    const { locks, fill } = await start(context);
    await locks.once("paid", () => "receipt");
    const lease = await locks.acquire("b");
    await fill();
    context.expect(await locks.once("paid", () => "again")).toBe("receipt");
    await using adopted = await locks.adopt(await lease.transfer());
    context.expect(adopted.token).toBe(lease.token);
    context.expect((await failure(locks.once("new", () => "ran"))).reason).toMatch(/OOM/);
  });
});
