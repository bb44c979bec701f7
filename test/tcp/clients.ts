import * as ioredis5 from "ioredis";
import * as ioredis6 from "ioredis6";
import * as nodeRedis5 from "redis";
import * as nodeRedis6 from "redis6";

// Without a listener, a lost connection is logged by ioredis and thrown by node-redis.
const quiet = (client) => client.on("error", () => {});

const ioredis = ({ Redis, Cluster }) => ({
  connect: async (url, options = {}) => quiet(new Redis(url, options)),
  connectCluster: async (url, options = {}) => quiet(new Cluster([url], options)),
  connectSentinel: async ({ name, sentinels }) => quiet(new Redis({ name, sentinels })),
  close: (client) => client.disconnect(),
});

const nodeRedis = ({ createClient, createCluster, createSentinel }) => ({
  connect: (url, options = {}) => quiet(createClient({ url, ...options })).connect(),
  connectCluster: (url, options = {}) => quiet(createCluster({ rootNodes: [{ url }], ...options })).connect(),
  connectSentinel: ({ name, sentinels }) =>
    quiet(createSentinel({ name, sentinelRootNodes: sentinels })).connect(),
  close: (client) => client.isOpen && client.destroy(),
});

/** Each library's ways to connect and to close, with its own default settings. */
export const LIBRARIES = {
  ioredis: ioredis(ioredis5),
  "ioredis 6": ioredis(ioredis6),
  "node-redis": nodeRedis(nodeRedis5),
  "node-redis 6": nodeRedis(nodeRedis6),
};
