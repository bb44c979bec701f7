import { test } from "vitest";
import { startCluster } from "./servers.js";
import { scene } from "./support.js";

test("a cluster's node that becomes a primary again holds no call back", {
  timeout: 120_000,
}, async (context) => {
  const { keep, replicatedLocks } = scene(context);
  const cluster = await keep(startCluster({ replicas: true }));
  const shard = cluster.shards[2];
  const { locks, statuses } = await replicatedLocks("ioredis", cluster);
  await shard.failOver("crash");
  await locks.run("a", () => {});
  await shard.restore();
  await shard.failOver("crash");

  statuses.length = 0;
  await locks.run("a", () => {});
  context.expect(statuses).toEqual(["gone"]);
});
