// Entry points whose types build on an optional peer's.
import { Hono } from "hono";
import { Redis } from "ioredis";
import { createLocks } from "lockstile";
import { lock as honoLock } from "lockstile/hono";
import { lock } from "lockstile/middy";
import { overTcp } from "lockstile/tcp";

const locks = createLocks({ redis: overTcp(new Redis()) });

// Middy is an ES module, which CommonJS can load only this way.
export const handler = import("@middy/core").then(({ default: middy }) =>
  middy()
    .use(lock({ locks, key: (order: { sku: string }) => order.sku }))
    .handler(async (order, { lease }) => {
      // @ts-expect-error
      order.price;
      // @ts-expect-error
      lease.token.length;
    }),
);

export const app = new Hono().use(honoLock({ locks, key: "a" })).get("/", (c) => {
  // @ts-expect-error
  c.var.lease.token.length;
  return c.json(c.var.lease.token);
});
