import type { Redis } from "ioredis";
import { loadIoredis } from "./peers.js";

const CONNECT_TIMEOUT = 10_000;

/** Opens a connection that comes back after Redis restarts, and that never holds back or repeats a command. */
export async function connect(url: string): Promise<{ redis: Redis; close(): Promise<void> }> {
  const Client = await loadIoredis();
  // ioredis turns on TLS only for a scheme in lower case, which is how URL writes it.
  const redis = new Client(new URL(url).href, {
    lazyConnect: true,
    retryStrategy: () => 50,
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
    disconnectTimeout: 0,
    // Integers arrive as their digits, so that those past 2^53 stay exact.
    stringNumbers: true,
    // ioredis 6 would otherwise ask for RESP3, whose replies are not those of the REST API.
    ...{ protocol: 2 },
  });
  const close = async () => {
    redis.disconnect();
    if (redis.stream?.closed === false) await new Promise((resolve) => redis.stream.once("close", resolve));
  };

  // The reason comes as an event. After some, such as a bad database number, ioredis would carry on.
  let reason: string | undefined;
  redis.on("error", (error: Error) => {
    reason ??= error.message;
  });
  const timer = setTimeout(close, CONNECT_TIMEOUT);
  await redis.connect().catch(() => (reason ??= "it does not answer"));
  clearTimeout(timer);
  if (reason !== undefined) {
    await close();
    throw new Error(`Cannot use the Redis at ${new URL(url).host}: ${reason}`);
  }
  return { redis, close };
}

/** ioredis lets some commands through while it reconnects, which could split a transaction. */
export function assertReady(redis: Redis): void {
  if (redis.status !== "ready") throw new Error("not connected");
}
