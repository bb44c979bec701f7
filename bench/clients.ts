// Clients that count their requests.
import { Redis as Upstash } from "@upstash/redis";
import { Redis as TcpRedis } from "ioredis";
import { createLocks, type Locks, type LocksOptions } from "lockstile";
import { overTcp } from "lockstile/tcp";
import type { Transport } from "../src/core/store/transport.js";
import { overRest } from "../src/core/store/upstash.js";
import type { Endpoint, Rig } from "./rig.js";

export type Count = () => void;

export function countedRestClient({ url, token }: Endpoint, count: Count): Upstash {
  const redis = new Upstash({ url, token, enableTelemetry: false });
  // Every command of the SDK, batched or not, ends in this one method.
  const { client } = redis as unknown as { client: { request(request: unknown): unknown } };
  const send = client.request.bind(client);
  client.request = (request) => {
    count();
    return send(request);
  };
  return redis;
}

export function countedTcpClient({ tcpPort }: Endpoint, count: Count): TcpRedis {
  const redis = new TcpRedis(tcpPort, "127.0.0.1");
  const send = redis.sendCommand.bind(redis);
  redis.sendCommand = (...args) => {
    count();
    return send(...args);
  };
  return redis;
}

export interface LocksSetup extends Omit<LocksOptions, "redis"> {
  count?: Count;
  /** Without it every subscription is refused, which still costs its request. */
  push?: boolean;
  /** Once this holds, nothing more is sent, as from a process that was killed. */
  isDead?: () => boolean;
}

export function connectLocks(
  endpoint: Endpoint,
  { count = () => {}, push = true, isDead = () => false, ...options }: LocksSetup = {},
): Locks {
  // Counted in the client, since a look for a replica is a request that carries no script.
  const rest = overRest(countedRestClient(endpoint, count));
  const redis: Transport = {
    ...rest,
    run: (call) => (isDead() ? new Promise(() => {}) : rest.run(call)),
    subscribe(channel, listener) {
      count();
      if (push && rest.subscribe) return rest.subscribe(channel, listener);
      queueMicrotask(listener.onError);
      return () => {};
    },
  };
  return createLocks({ redis, ...options });
}

/** One `locks` over REST and one over TCP, with no round trip added. */
export async function connectBothWays(
  rig: Rig,
): Promise<{ transports: Record<string, Locks>; close(): void }> {
  const tcp = new TcpRedis(rig.admin.options);
  const transports = { REST: connectLocks(await rig.endpoint(0)), TCP: createLocks({ redis: overTcp(tcp) }) };
  return { transports, close: () => tcp.disconnect() };
}
