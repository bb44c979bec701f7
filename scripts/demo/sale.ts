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

export interface Answer {
  sold: boolean;
  /** A repeat of the order was told something else. */
  isContradicted?: boolean;
}

export interface Outcome extends Answer {
  order: number;
  /** Milliseconds at the caller, resends included. */
  latency: number;
}

export interface Sale<Details = unknown> {
  sku: string;
  stock: number;
  left: number;
  outcomes: (Outcome & Details)[];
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

export const inParallel = (
  { concurrency, orders }: Plan,
  buyer: (at: number) => Promise<unknown>,
): Promise<unknown> =>
  Promise.all(Array.from({ length: Math.min(concurrency, orders) }, (_, at) => buyer(at)));

/** Orders are numbered from 1. */
export async function sendOrders<Details>(
  plan: Plan,
  send: (order: number) => Promise<Answer & Details>,
  onAnswer: () => void,
): Promise<Pick<Sale<Details>, "outcomes" | "duration">> {
  const outcomes: (Outcome & Details)[] = [];
  const openedAt = performance.now();
  let sent = 0;
  await inParallel(plan, async () => {
    while (sent < plan.orders) {
      const order = ++sent;
      const sentAt = performance.now();
      const answer = await send(order);
      outcomes.push({ ...answer, order, latency: performance.now() - sentAt });
      onAnswer();
    }
  });
  return { outcomes, duration: performance.now() - openedAt };
}

/** Stocks a SKU that nobody else uses, and sends orders for one unit each. */
export async function runSale(
  stage: Stage,
  seller: Seller,
  plan: Plan,
  onAnswer: () => void,
): Promise<Sale<Span>> {
  const { stock } = plan;
  const sku = `demo-${randomUUID()}`;
  const order = (id: string, sku: string, expected: number[]): Promise<Reply> =>
    call(stage, seller, ONE_UNIT[seller](id, sku), expected);

  await call(stage, "restock", { restockId: sku, items: [{ sku, quantity: stock }] }, [200]);
  // Orders for SKUs that do not exist start the instances, so that cold starts stay out of the figures.
  await inParallel(plan, (at) => order(`${sku}-warm-up-${at}`, `${sku}-warm-up-${at}`, [404]));

  async function buy(number: number): Promise<Answer & Span> {
    const reply = await order(`${sku}-${number}`, sku, [200, 409]);
    return { sold: reply.status === 200, ...spanOf(reply) };
  }
  const sent = await sendOrders<Span>(plan, buy, onAnswer);
  const { body } = await call(stage, "get-stock", { sku }, [200]);
  return { sku, stock, left: Number(body.stock), ...sent };
}
