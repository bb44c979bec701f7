// On Redis Cluster, the lock "tea" is in the same slot as the Redis key "stock:{tea}".
import { Cluster } from "ioredis";
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";

export const client = new Cluster([process.env.REDIS_URL ?? "redis://127.0.0.1:6379"]);
const locks = createLocks({ redis: overTcp(client) });

export const sellOne = (sku: string) =>
  locks.run(sku, { read: [`stock:{${sku}}`] }, async (lease) => {
    const left = Number(lease.values[0]) - 1;
    if (left < 0) return false;
    await lease.commit([["SET", `stock:{${sku}}`, left]], { release: true });
    return true;
  });
