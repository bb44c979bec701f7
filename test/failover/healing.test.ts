// The library's own connection is replaced, whatever the client's does.
import { describe, test } from "vitest";
import { isFree } from "../support/locks.js";
import { eventually, startNode, startPair, startSentinelGroup } from "./servers.js";
import { scene } from "./support.js";

describe.concurrent.each(["ioredis", "node-redis", "ioredis 6", "node-redis 6"])("with %s", (way) => {
  test("an idle socket that was dropped without a reset costs no call", async (context) => {
    const { keep, locksOn } = scene(context);
    const node = await keep(startNode());
    const { locks } = await locksOn(way, node, { wait: undefined });
    await locks.run("a", () => {});
    node.hop.silence();
    context.expect(await locks.run("a", () => "served")).toBe("served");
  });

  test("the address moves, and the old primary stays up as a replica", async (context) => {
    const { keep, locksOn } = scene(context);
    const pair = await keep(startPair());
    // So that READONLY is all that tells of the move.
    const { locks } = await locksOn(way, pair, { replicas: 0, wait: "10s" });
    await locks.run("a", () => {});
    await pair.failOver("planned");
    await pair.restore();
    await locks.run("b", (lease) => lease.commit([["SET", "sold", 1]]));
    context.expect(await pair.primary.admin.get("sold")).toBe("1");
  });

  test("holders hear on reconnecting that Redis has restarted empty", async (context) => {
    const { keep, locksOn } = scene(context);
    const node = await keep(startNode());
    const { locks } = await locksOn(way, node);
    const { signal } = await locks.acquire("a", { ttl: "1h" });
    await node.crash();
    await node.recover();
    await context.expect.poll(() => signal.reason?.message).toMatch(/no longer has it/);
  });

  test("Sentinel's switch is followed while the old primary still takes writes", async (context) => {
    const { keep, locksOn } = scene(context);
    const group = await keep(startSentinelGroup());
    const { locks, redis } = await locksOn(way, group, { replicas: 0 });
    await isFree(locks, "a");
    let hasLeft = false;
    redis.onBreak(() => {
      hasLeft = true;
    });
    // Sentinel can then neither demote it nor drop its clients.
    await group.primary.admin.acl("SETUSER", "default", "-slaveof", "-replicaof", "-client|kill");
    await group.failOver("planned");
    await eventually("the connection is given up", () => hasLeft);
    await locks.run("b", (lease) => lease.commit([["SET", "sold", 1]]));
    context
      .expect([await group.primary.admin.get("sold"), (await group.replica.admin.role())[0]])
      .toEqual(["1", "master"]);
  });
});
