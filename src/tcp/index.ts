import { escapeGlob, SCAN_PAGE, TRANSPORT, type Transport } from "../core/store/transport.js";
import { scanOnNodeOf } from "./cluster.js";
import type { Driver } from "./driver.js";
import { explain } from "./failures.js";
import { sharedSubscriptions } from "./hints.js";
import { type IoredisClient, ioredisDriver, isIoredis } from "./ioredis.js";
import { isNodeRedis, type NodeRedisClient, nodeRedisDriver } from "./node-redis.js";

/** An ioredis or node-redis client, of one server or of a cluster. */
export type TcpClient = IoredisClient | NodeRedisClient;

/** One for each client, so that all its waiters share one connection for hints. */
const transports = new WeakMap<TcpClient, Transport>();

/**
 * Lets `createLocks` use an ioredis or node-redis client. You connect and close the client yourself.
 *
 * @example
 * const locks = createLocks({ redis: overTcp(new Redis(process.env.REDIS_URL)) });
 */
export function overTcp(client: TcpClient): Transport {
  const transport = transports.get(client) ?? createTransport(driverOf(client));
  transports.set(client, transport);
  return transport;
}

function driverOf(client: unknown): Driver {
  const candidate: object = Object(client);
  if (isIoredis(candidate)) return ioredisDriver(candidate);
  if (isNodeRedis(candidate)) return nodeRedisDriver(candidate);
  if (candidate instanceof Promise) throw new TypeError("overTcp got a promise. Await the client first");
  throw new TypeError(
    "overTcp takes ioredis's Redis or Cluster, or what createClient or createCluster returns in node-redis 5 or later. " +
      "An @upstash/redis client goes to createLocks as it is",
  );
}

function createTransport(driver: Driver): Transport {
  if (String(driver.keyPrefix ?? "") !== "") {
    throw new TypeError(
      "overTcp needs a client without keyPrefix, since callers without it would not see these locks. " +
        "Use the prefix option of createLocks",
    );
  }
  return {
    [TRANSPORT]: true,
    multiplexed: true,
    isCluster: driver.isCluster,
    run: ({ command, script, keys, args }) =>
      driver.send([command, script, String(keys.length), ...keys, ...args], keys[0]),
    async scan(start, cursor) {
      const args = [cursor, "MATCH", `${escapeGlob(start)}*`, "COUNT", String(SCAN_PAGE)];
      const page = await driver.send(driver.isCluster ? scanOnNodeOf(start, args) : ["SCAN", ...args], start);
      return page as [cursor: string, keys: string[]];
    },
    subscribe: sharedSubscriptions(driver),
    explain: (error) => explain(error, driver),
  };
}
