import { freePort } from "../support/redis-server.js";
import {
  changePlaces,
  eventually,
  type Group,
  type GroupOptions,
  harm,
  type RedisNode,
  replicated,
  startNode,
} from "./servers-node.js";

const SLOT_RANGES = [
  [0, 5460],
  [5461, 10922],
  [10923, 16383],
] as const;

export interface RedisCluster {
  readonly url: string;
  /** The three that began as primaries. The tags {b}, {c} and {a} are on the first, the second and the third. */
  readonly nodes: RedisNode[];
  /** Each primary with its replica, in the same order. None without `replicas`. */
  readonly shards: Group[];
  /** Moves a tag's slot half way, and resolves to the function that finishes the move. */
  beginMove(tag: string, from: RedisNode, to: RedisNode): Promise<() => Promise<void>>;
  stop(): Promise<void>;
}

const cluster = async ({ admin }: RedisNode, ...words: (string | number)[]): Promise<string> =>
  String(await admin.call("CLUSTER", words));

/** A Redis Cluster of three primaries. A replica takes over when it is told to, so a slow machine causes no failover. */
export async function startCluster({
  replicas = false,
  lag = 0,
  settings,
}: GroupOptions & { replicas?: boolean } = {}): Promise<RedisCluster> {
  const all: RedisNode[] = [];
  const busPorts: number[] = [];
  for (let index = 0; index < (replicas ? 6 : 3); index++) {
    const busPort = await freePort();
    const node = await startNode({ "cluster-enabled": "yes", "cluster-port": busPort, ...settings });
    const slots = SLOT_RANGES[index];
    if (slots) await cluster(node, "ADDSLOTSRANGE", ...slots);
    await cluster(node, "SET-CONFIG-EPOCH", index + 1);
    for (const [at, other] of all.entries())
      await cluster(node, "MEET", "127.0.0.1", other.port, busPorts[at] as number);
    all.push(node);
    busPorts.push(busPort);
  }
  const nodes = all.slice(0, 3);

  /** Resolves once all that are up agree that this is a primary with slots, or a replica. */
  async function known(node: RedisNode, role: "master" | "slave"): Promise<void> {
    const line = new RegExp(
      `:${node.port}@\\S+ (myself,)?${role} .*connected${role === "master" ? " \\d" : ""}`,
    );
    for (const other of all) {
      const agrees = async () => other.admin.status !== "ready" || line.test(await cluster(other, "NODES"));
      await eventually(`the cluster knows a ${role}`, agrees);
    }
  }

  async function toShard(primary: RedisNode, replica: RedisNode): Promise<Group> {
    const id = await cluster(primary, "MYID");
    await eventually("the replica knows its primary", () => cluster(replica, "REPLICATE", id));
    const shard: Group = {
      primary,
      replica,
      async failOver(how) {
        await harm(shard.primary, how);
        await cluster(shard.replica, "FAILOVER", ...(how === "planned" ? [] : ["TAKEOVER"]));
        await known(shard.replica, "master");
        changePlaces(shard);
      },
      async restore() {
        await shard.replica.recover();
        await replicated(shard.primary);
        await known(shard.replica, "slave");
      },
    };
    await shard.restore();
    primary.hop.lag = replica.hop.lag = lag;
    return shard;
  }

  const shards = await Promise.all(
    all.slice(3).map((replica, at) => toShard(nodes[at] as RedisNode, replica)),
  );
  for (const node of all) {
    await eventually("the cluster is up", async () =>
      (await cluster(node, "INFO")).includes("cluster_state:ok"),
    );
  }

  return {
    url: (nodes[0] as RedisNode).url,
    nodes,
    shards,
    async beginMove(tag, from, to) {
      const slot = await cluster(from, "KEYSLOT", tag);
      const [fromId, toId] = [await cluster(from, "MYID"), await cluster(to, "MYID")];
      await cluster(to, "SETSLOT", slot, "IMPORTING", fromId);
      await cluster(from, "SETSLOT", slot, "MIGRATING", toId);
      return async () => {
        const keys = await from.admin.cluster("GETKEYSINSLOT", slot, 100_000);
        if (keys.length)
          await from.admin.call("MIGRATE", "127.0.0.1", to.hop.target, "", 0, 30_000, "KEYS", ...keys);
        for (const node of new Set([to, from, ...nodes])) await cluster(node, "SETSLOT", slot, "NODE", toId);
      };
    },
    stop: async () => void (await Promise.all(all.map((node) => node.stop()))),
  };
}
