// The README's sale, with customers who send each order twice and a warehouse that knows nothing of the lock.
import { randomUUID } from "node:crypto";
import type { Redis } from "@upstash/redis";
import type { Service } from "../shop/bundle.js";
import { type Answer, inParallel, type Plan, type Sale, sendOrders } from "./sale.js";
import { call, type Stage } from "./stage.js";

type Sell = (order: { id: string; user: string; sku: string }) => Promise<{ sold: boolean }>;

/** The function of serverless.yml that the README's handler stands in for. */
const FUNCTION = "flash-sale";
/** They all count their orders from 0, so only the user tells their ids apart. */
const USERS = 10;

export const withReadmeHandler = (service: Service): Service => ({
  ...service,
  handlers: { ...service.handlers, [FUNCTION]: "scripts/demo/readme-handler.ts" },
});

export const sellerOn =
  (stage: Stage): Sell =>
  async (order) => ({ sold: (await call(stage, FUNCTION, order, [200])).body.sold === true });

/** Up to half of the stock arrives during the sale, a unit just ahead of an order, so all of it can be sold. */
export async function runReadmeSale(
  sell: Sell,
  redis: Redis,
  plan: Plan,
  onAnswer: () => void,
): Promise<Sale> {
  const sku = `demo-${randomUUID()}`;
  const stockKey = `stock:${sku}`;
  const restocks = Math.min(plan.orders, Math.floor(plan.stock / 2));
  await redis.set(stockKey, plan.stock - restocks);
  // Starts the instances, so that cold starts stay out of the figures.
  await inParallel(plan, (at) => sell({ id: `${sku}-${at}`, user: "warm-up", sku: `${sku}-${at}` }));

  async function buy(number: number): Promise<Answer> {
    if (number <= restocks) await redis.incrby(stockKey, 1);
    const order = { id: `${sku}-${Math.floor(number / USERS)}`, user: `user-${number % USERS}`, sku };
    const first = sell(order);
    // Every tenth repeat is a double click, and the others come after the answer.
    if (number % 10) await first;
    const [{ sold }, repeat] = await Promise.all([first, sell(order)]);
    return { sold, isContradicted: repeat.sold !== sold };
  }
  const sent = await sendOrders(plan, buy, onAnswer);
  return { sku, stock: plan.stock, left: Number(await redis.get(stockKey)), ...sent };
}
