// A handler that takes its database from the environment needs no change for its tests.
import middy from "@middy/core";
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { lock } from "lockstile/middy";

type Order = { sku: string };

export const locks = createLocks({ redis: Redis.fromEnv() });

export const handler = middy()
  .use(lock({ locks, key: (order: Order) => order.sku, read: (order) => [`stock:${order.sku}`] }))
  .handler(async (order, { lease }) => {
    const left = Number(lease.values[0]) - 1;
    if (left < 0) return { sold: false };
    await lease.commit([["SET", `stock:${order.sku}`, left]], { release: true });
    return { sold: true };
  });
