// Both kinds of batch inside real handlers. No round trip is added, so this is the time of the library and of Redis.
import middy from "@middy/core";
import { Hono } from "hono";
import type { Locks } from "lockstile";
import { connectBothWays } from "../clients.js";
import { medianTime } from "../samples.js";
import type { Figures, Section } from "../section.js";

const BYTES_OF_INPUT = { "100 B": 100, "50 kB": 50_000 };
/** How many callers come at once, how often that is timed, and whether each order also reads its customer's key. */
const CROWDS = {
  Alone: { callers: 1, times: 15, ownKeys: false },
  "32 at once": { callers: 32, times: 3, ownKeys: false },
  "32, a key each": { callers: 32, times: 3, ownKeys: true },
};
const CUSTOMERS = Array.from({ length: 32 }, (_, index) => `customer:${index}`);

type Order = { note: string; customer?: string | undefined };
type Sell = (order: Order) => Promise<number>;

const OPTIONS = {
  captures: [],
  key: "tea",
  read: ({ customer }: Order) => (customer ? ["sold", customer] : ["sold"]),
};

function checkCustomer({ customer }: Order, reader: { value(key: string): string | null }): void {
  if (customer && reader.value(customer) !== customer) throw new Error("An order got another's customer");
}

/** Each answers an order with its number in the sale. */
const CALLS: Record<string, (locks: Locks) => Sell> = {
  transaction: (locks) =>
    locks.transaction({ ...OPTIONS, name: "transaction" }, (order: Order, tx) => {
      checkCustomer(order, tx);
      const number = Number(tx.value("sold")) + 1;
      tx.set("sold", number);
      return number;
    }),
  batch: (locks) =>
    locks.batch({ ...OPTIONS, name: "batch" }, (orders: readonly Order[], lease) => {
      for (const order of orders) checkCustomer(order, lease);
      const sold = Number(lease.value("sold"));
      return {
        results: orders.map((_, at) => sold + at + 1),
        writes: [["SET", "sold", sold + orders.length]],
      };
    }),
};

/** Each returns the function that posts a body, and resolves to the answer's. */
const HANDLERS: Record<string, (sell: Sell) => (body: string) => Promise<string>> = {
  Middy(sell) {
    const handler = middy<{ body: string }, string>().handler(async ({ body }) =>
      String(await sell(JSON.parse(body))),
    );
    return (body) => handler({ body }, { getRemainingTimeInMillis: () => 60_000 } as never);
  },
  Hono(sell) {
    const app = new Hono().post("/", async (c) => c.json(await sell(await c.req.json())));
    return async (body) => (await app.request("/", { method: "POST", body })).text();
  },
};

async function timeCrowds(post: (body: string) => Promise<string>): Promise<Figures[string]> {
  const row: Figures[string] = {};
  for (const [crowd, { callers, times, ownKeys }] of Object.entries(CROWDS)) {
    for (const [size, bytes] of Object.entries(BYTES_OF_INPUT)) {
      const bodies = CUSTOMERS.slice(0, callers).map((customer) =>
        JSON.stringify({ note: "x".repeat(bytes), customer: ownKeys ? customer : undefined }),
      );
      row[`${crowd}, ${size}`] = await medianTime(times, async () => {
        const numbers = await Promise.all(bodies.map((body) => post(body).then(Number)));
        const isSound = numbers.every(Number.isInteger) && new Set(numbers).size === callers;
        if (!isSound) throw new Error("An order got no number of its own");
      });
    }
  }
  return row;
}

export const batchHandlers: Section = {
  name: "batches in handlers",
  subject: "Milliseconds until all are answered",
  columns: Object.fromEntries(
    Object.keys(CROWDS).flatMap((crowd) =>
      Object.keys(BYTES_OF_INPUT).map((size) => [`${crowd}, ${size}`, 1]),
    ),
  ),
  async measure(rig) {
    const figures: Figures = {};
    const { transports, close } = await connectBothWays(rig);
    for (const [transport, locks] of Object.entries(transports)) {
      await rig.reset();
      await rig.admin.mset(CUSTOMERS.flatMap((customer) => [customer, customer]));
      for (const [call, define] of Object.entries(CALLS)) {
        const sell = define(locks);
        // Not counted: the code is still being compiled, and connections opened.
        await Promise.all(Array.from({ length: 64 }, () => sell({ note: "" })));
        for (const [handler, wrap] of Object.entries(HANDLERS)) {
          figures[`\`${call}\`, ${handler}, ${transport}`] = await timeCrowds(wrap(sell));
        }
      }
    }
    close();
    return figures;
  },
};
