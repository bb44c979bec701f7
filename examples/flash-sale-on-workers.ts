// The sale is defined once, at the top level, since one request's call serves other requests' orders.
//
// Cloudflare stops a request whose client has left, and that request may be serving other buyers. With
// `waitUntil` it finishes, and a repeat of its order gets the stored result.
import { env } from "cloudflare:workers";
import { Redis } from "@upstash/redis/cloudflare";
import { Hono } from "hono";
import { createLocks } from "lockstile";
import { toResponse } from "lockstile/edge";

type Order = { id: string; user: string; sku: string };
declare function signedInUser(request: Request): Promise<string | null>;

const locks = createLocks({ redis: Redis.fromEnv(env, { signal: () => AbortSignal.timeout(5000) }) });
const stockOf = (order: Order) => `stock:${order.sku}`;

const sell = locks.transaction(
  {
    name: "sell",
    key: (order: Order) => order.sku,
    read: (order) => [stockOf(order)],
    once: { id: (order) => order.id, caller: (order) => order.user },
  },
  (order, tx) => {
    const left = Number(tx.value(stockOf(order)));
    if (!(left >= 1)) return { sold: false };
    tx.set(stockOf(order), left - 1);
    return { sold: true };
  },
);

export default new Hono().put("/items/:sku/orders/:id", async (c) => {
  const user = await signedInUser(c.req.raw);
  if (!user) return c.text("Sign in first", 401);
  return sell({ ...c.req.param(), user }, { waitUntil: (call) => c.executionCtx.waitUntil(call) }).then(
    (result) => c.json(result),
    toResponse,
  );
});
