// A sale goes on through a failover, on default settings but for a longer wait.
import { test } from "vitest";
import { startCluster, startPair, startSentinelGroup } from "./servers.js";
import { NO_FAULTS, scene, sellThrough, WAYS } from "./support.js";

const HOWS = ["crash", "planned", "cut off"];
const each = (ways, hows) => ways.flatMap((way) => hows.map((how) => [way, how]));

test.concurrent.for([
  ...each(WAYS, HOWS).map((row) => [...row, 20]),
  ["REST", "crash", 200],
  ["ioredis", "crash", 200],
])("behind one address, %s loses nothing (%s, replica %i ms behind)", async ([way, how, lag], context) => {
  const { keep, replicatedLocks } = scene(context);
  const pair = await keep(startPair({ lag }));
  const { locks } = await replicatedLocks(way, pair);
  context.expect(await sellThrough(locks, pair, () => pair.failOver(how))).toEqual(NO_FAULTS);
});

test.concurrent.for(WAYS)("with replicas: 0, %s loses confirmed orders", async (way, context) => {
  const { keep, locksOn } = scene(context);
  const pair = await keep(startPair());
  const { locks } = await locksOn(way, pair, { replicas: 0 });
  pair.primary.hop.isCutOff = true;
  const { lost, ranTwice, seatsLost } = await sellThrough(locks, pair, () => pair.failOver("crash"));
  for (const faults of [lost, ranTwice, seatsLost]) context.expect(faults).not.toEqual([]);
});

test.concurrent.for([
  ...each(["ioredis", "node-redis"], HOWS),
  ...each(["ioredis 6", "node-redis 6"], ["planned"]),
])("under Sentinel, %s loses nothing (%s)", async ([way, how], context) => {
  const { keep, replicatedLocks } = scene(context);
  const group = await keep(startSentinelGroup({ lag: 20 }));
  const { locks } = await replicatedLocks(way, group);
  context.expect(await sellThrough(locks, group, () => group.failOver(how))).toEqual(NO_FAULTS);
});

test.concurrent.for(["ioredis", "node-redis"])(
  "in a cluster, %s loses nothing",
  { timeout: 120_000 },
  async (way, context) => {
    const { keep, replicatedLocks } = scene(context);
    const cluster = await keep(startCluster({ replicas: true, lag: 20 }));
    const shard = cluster.shards[2];
    for (const how of HOWS) {
      const { locks } = await replicatedLocks(way, cluster, { prefix: how });
      context.expect(await sellThrough(locks, shard, () => shard.failOver(how)), how).toEqual(NO_FAULTS);
      await shard.primary.admin.del("{a}:orders");
      await shard.restore();
    }
  },
);
