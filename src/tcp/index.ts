import { escapeGlob, SCAN_PAGE, TRANSPORT, type Transport } from "../core/store/transport.js";
import { ClusterRoutes } from "./cluster.js";
import type { Driver } from "./driver.js";
import { CLOSED, explain } from "./failures.js";
import { type OpenSubscriber, sharedSubscriptions } from "./hints.js";
import { type IoredisClient, ioredisDriver, isIoredis } from "./ioredis.js";
import { Links } from "./links.js";
import { isNodeRedis, type NodeRedisClient, nodeRedisDriver } from "./node-redis.js";
import { type Routes, toOneServer } from "./routes.js";

/** An ioredis or node-redis client, of one server, a Sentinel group or a cluster. */
export type TcpClient = IoredisClient | NodeRedisClient;

/** One for each client, so that all its locks share the same connections. */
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
    "overTcp takes ioredis's Redis or Cluster, or what createClient, createCluster or createSentinel returns in node-redis 5 or later. " +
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
  const links = new Links(driver, (address, name) => routes.keyOn(address, name));
  const routes: Routes = driver.cluster ? new ClusterRoutes(driver.cluster, links) : toOneServer(links);
  async function whileOpen<Result>(send: () => Promise<Result>): Promise<Result> {
    if (driver.isClosed()) throw new Error(CLOSED);
    return send();
  }
  const open: OpenSubscriber = (options) =>
    whileOpen(async () => driver.open({ ...options, address: await routes.anyNode() }));
  return {
    [TRANSPORT]: true,
    multiplexed: true,
    isCluster: driver.cluster !== undefined,
    run: (call) => whileOpen(() => routes.run(call)),
    scan: (start, cursor) =>
      whileOpen(() => routes.scan(cursor, ["MATCH", `${escapeGlob(start)}*`, "COUNT", String(SCAN_PAGE)])),
    subscribe: sharedSubscriptions(open, links.onBreak),
    onBreak: links.onBreak,
    explain: (error) => explain(error, driver),
  };
}
