// The README's first example. A test keeps the two the same.
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { deadlineOf, type LambdaContext } from "lockstile/lambda";

type Order = { id: string; user: string; sku: string };
const locks = createLocks({ redis: Redis.fromEnv() });
const stockOf = (order: Order) => `stock:${order.sku}`;

// Sells one unit. Orders that wait together, on any instance, are served in one turn of the lock.
const sell = locks.transaction(
  {
    name: "sell",
    key: (order: Order) => order.sku,
    read: (order) => [stockOf(order)],
    // A retried order gets its first answer, and buys nothing more.
    once: { id: (order) => order.id, caller: (order) => order.user },
  },
  (order, tx) => {
    const left = Number(tx.value(stockOf(order)));
    if (!(left >= 1)) return { sold: false };
    tx.set(stockOf(order), left - 1);
    return { sold: true };
  },
);

export const handler = (order: Order, context: LambdaContext) =>
  sell(order, { deadline: deadlineOf(context) });
