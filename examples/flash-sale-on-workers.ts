// Cloudflare stops a request whose client has left, and that request may be serving other buyers. With
// `waitUntil` it finishes, and a repeat of its order finds the receipt. Put your authentication ahead of the
// route.
import { Redis } from "@upstash/redis/cloudflare";
import { Hono } from "hono";
import { createLocks, type Transaction } from "lockstile";
import { toResponse } from "lockstile/edge";

type Bindings = { UPSTASH_REDIS_REST_URL: string; UPSTASH_REDIS_REST_TOKEN: string };
type Order = { id: string; sku: string };

const stockOf = (order: Order) => `stock:${order.sku}`;
const receiptOf = (order: Order) => `sold:${encodeURIComponent(order.sku)}:${order.id}`;

function sellOne(order: Order, tx: Transaction) {
  if (tx.value(receiptOf(order))) return { sold: true };
  const left = Number(tx.value(stockOf(order)));
  if (!(left >= 1)) return { sold: false };
  tx.set(stockOf(order), left - 1);
  tx.set(receiptOf(order), 1);
  return { sold: true };
}

export default new Hono<{ Bindings: Bindings }>().put("/items/:sku/orders/:id", (c) => {
  const redis = Redis.fromEnv(c.env, { signal: () => AbortSignal.timeout(5000) });
  const sell = createLocks({ redis }).transaction(
    { name: "sell", key: (order: Order) => order.sku, read: (order) => [stockOf(order), receiptOf(order)] },
    sellOne,
  );
  return sell(c.req.param(), { waitUntil: (call) => c.executionCtx.waitUntil(call) }).then(
    (result) => c.json(result),
    toResponse,
  );
});
