import { randomUUID } from "node:crypto";
import { call, type Reply, type Stage } from "./stage.js";

export interface Plan {
  orders: number;
  stock: number;
  concurrency: number;
}

/** Epoch milliseconds, on the function's clock. */
export interface Span {
  received: number;
  started: number;
  finished: number;
}

export interface Outcome extends Span {
  order: number;
  sold: boolean;
  /** Milliseconds at the caller, resends included. */
  latency: number;
}

export interface Sale {
  sku: string;
  stock: number;
  left: number;
  outcomes: Outcome[];
  /** Milliseconds from the first order to the last answer. */
  duration: number;
}

/** How each selling function is asked for one unit. */
const ONE_UNIT = {
  "deduct-stock": (id: string, sku: string) => ({ orderId: id, items: [{ sku, quantity: 1 }] }),
  "flash-sale": (id: string, sku: string) => ({ customerId: id, sku }),
};

export type Seller = keyof typeof ONE_UNIT;

function spanOf({ serverTiming }: Reply): Span {
  const [received = 0, wait = 0, work = 0] = (serverTiming.match(/-?\d+/g) ?? []).map(Number);
  return { received, started: received + wait, finished: received + wait + work };
}

/** Stocks a SKU that nobody else uses, and sends orders for one unit each. */
export async function runSale(stage: Stage, seller: Seller, plan: Plan, onAnswer: () => void): Promise<Sale> {
  const { orders, stock } = plan;
  const sku = `demo-${randomUUID()}`;
  const order = (id: string, sku: string, expected: number[]): Promise<Reply> =>
    call(stage, seller, ONE_UNIT[seller](id, sku), expected);
  const inParallel = (buyer: (at: number) => Promise<unknown>): Promise<unknown> =>
    Promise.all(Array.from({ length: Math.min(plan.concurrency, orders) }, (_, at) => buyer(at)));

  await call(stage, "restock", { restockId: sku, items: [{ sku, quantity: stock }] }, [200]);
  // Orders for SKUs that do not exist start the instances, so that cold starts stay out of the figures.
  await inParallel((at) => order(`${sku}-warm-up-${at}`, `${sku}-warm-up-${at}`, [404]));

  const outcomes: Outcome[] = [];
  const openedAt = performance.now();
  let sent = 0;
  await inParallel(async () => {
    while (sent < orders) {
      const number = ++sent;
      const sentAt = performance.now();
      const reply = await order(`${sku}-${number}`, sku, [200, 409]);
      const latency = performance.now() - sentAt;
      outcomes.push({ order: number, sold: reply.status === 200, latency, ...spanOf(reply) });
      onAnswer();
    }
  });
  const duration = performance.now() - openedAt;

  const { body } = await call(stage, "get-stock", { sku }, [200]);
  return { sku, stock, left: Number(body.stock), outcomes, duration };
}
