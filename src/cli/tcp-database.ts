import type { Cluster, Redis } from "ioredis";
import { connect } from "../local/connect.js";
import { checkRedisUrl } from "../local/redis-url.js";
import { overTcp } from "../tcp/index.js";
import { slotOf } from "../tcp/slot.js";
import { type Database, type Primary, TIMEOUT } from "./database.js";
import { UsageError } from "./exit.js";
import { untidyNames, type Variable } from "./variables.js";

/** Each slot has a number below this that hashes to it. */
const TAGS_FOR_EVERY_SLOT = 110_000;

interface Connection {
  redis: Redis | Cluster;
  close(): Promise<void>;
}

/** The URL is never quoted, because it may hold a password. */
export async function openTcp(url: Variable): Promise<Database> {
  try {
    checkRedisUrl(url.value, url.name);
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
  const { host } = new URL(url.value);
  const { redis, close } = await connectToAll(url.value);
  return {
    host,
    isTcp: true,
    primaries: async (key) =>
      "nodes" in redis ? primariesOf(redis, key) : [{ host, info: () => redis.info() }],
    transport: overTcp(redis),
    // ioredis finds a command's keys by its name in lower case.
    send: ([name, ...args]) => redis.call(name.toLowerCase(), args),
    untidy: untidyNames(url),
    advise: (reason) =>
      /^NOPERM/.test(reason) ? `The user in ${url.name} may not do this: ${reason}` : reason,
    close,
  };
}

function primariesOf(cluster: Cluster, key: string | undefined): Primary[] {
  const hostOf = (name: string): string | undefined => cluster.slots[slotOf(name)]?.[0];
  return cluster.nodes("master").flatMap((node) => {
    const host = `${node.options.host}:${node.options.port}`;
    if (key !== undefined && hostOf(key) !== host) return [];
    for (let tag = 0; tag < TAGS_FOR_EVERY_SLOT; tag++) {
      if (hostOf(`${tag}`) === host) return [{ host, tag: `${tag}`, info: () => node.info() }];
    }
    // It has no slot, and so no lock.
    return [];
  });
}

/** One node of a cluster would show only the locks that happen to be on it. */
async function connectToAll(url: string): Promise<Connection> {
  const { default: ioredis } = await import("ioredis").catch((cause: NodeJS.ErrnoException) => {
    if (!cause.code?.endsWith("MODULE_NOT_FOUND")) throw cause;
    throw new UsageError("A Redis URL needs the ioredis package. Run: npm install --save-dev ioredis");
  });
  const node = await connect(url);
  node.redis.options.commandTimeout = TIMEOUT;
  // HELLO is open to every user, which INFO is not. A server that does not know it is no cluster that we support.
  const greeting = await node.redis.call("hello").catch(() => []);
  if (!(greeting as unknown[]).includes("cluster")) return node;

  await node.close();
  const { host, port, username, password, tls } = node.redis.options;
  const cluster = new ioredis.Cluster([{ host, port }], {
    lazyConnect: true,
    clusterRetryStrategy: null,
    // A certificate names a host, not its address.
    dnsLookup: (name, found) => found(null, name),
    redisOptions: { username, password, tls, commandTimeout: TIMEOUT },
  });
  // Each failure also rejects the call that met it.
  cluster.on("error", () => {});
  await new Promise((resolve, reject) => {
    const reason = "it is down, or its nodes cannot be reached from here";
    const fail = () => reject(new Error(`Cannot use the Redis Cluster at ${new URL(url).host}: ${reason}`));
    // When the cluster reports that it is down, the client ends and connect() never settles.
    cluster.once("end", fail).connect().then(resolve, fail);
  });
  return { redis: cluster, close: async () => cluster.disconnect() };
}
