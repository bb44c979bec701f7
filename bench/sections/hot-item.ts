import { setTimeout as sleep } from "node:timers/promises";
import { percentile } from "../../scripts/statistics.js";
import {
  type Contender,
  type Entrant,
  FASTEST_PEERS,
  IN_MIDDY,
  LOCKSTILE,
  lockstile,
  NO_PUSH,
  ONE_SCRIPT,
  PEERS,
  STOCK,
  withContenders,
  withReceipts,
} from "../contenders.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

const ROUND_TRIP = 20;
const BATCHERS = [{}, { push: false }, { oneClient: true }].map((variant) =>
  lockstile({ call: "batch", ...variant }),
);
const TRANSACTION = lockstile({ call: "transaction" });
const RESTOCK_EVERY = 100;

/** An entrant, and what happens around it. */
interface Row extends Entrant {
  isRestocked?: boolean;
  isOnGopher?: boolean;
}

const TRANSACTIONS: Row[] = [
  TRANSACTION,
  lockstile({ call: "transaction", once: true }),
  lockstile({ call: "transaction", inHash: true }),
  {
    ...lockstile({ call: "transaction", onDefaults: true }),
    name: `${TRANSACTION.name}, a restock every ${RESTOCK_EVERY} ms`,
    isRestocked: true,
  },
  lockstile({ call: "transaction", oneClient: true }),
  { ...TRANSACTION, name: `${TRANSACTION.name}, on gopher-lua`, isOnGopher: true },
];
const PEERS_WITH_RECEIPTS = FASTEST_PEERS.map(withReceipts);

/** Runs each buyer's part, and checks that the stock has lost exactly what was sold. */
async function sell(
  main: Rig,
  { entrant, buyers }: { entrant: Row; buyers: number },
  shop: (order: (outside?: number) => Promise<void>, index: number) => Promise<void>,
) {
  const rig = entrant.isOnGopher ? await main.onGopher() : main;
  const restocks: Promise<unknown>[] = [];
  const sales = await withContenders(
    rig,
    { entrant, roundTrip: ROUND_TRIP, count: buyers },
    async (contenders) => {
      const latencies: number[] = [];
      const orderFrom = (buyer: Contender) => async (outside?: number) => {
        const asked = performance.now();
        if (await buyer.order(outside)) latencies.push(performance.now() - asked);
      };
      const restock = (): number => restocks.push(rig.admin.incrby(STOCK, 1));
      const timer = entrant.isRestocked ? setInterval(restock, RESTOCK_EVERY) : undefined;
      const start = performance.now();
      await Promise.all(contenders.map((buyer, index) => shop(orderFrom(buyer), index)));
      clearInterval(timer);
      return {
        served: latencies.length,
        latencies,
        perSecond: (1000 * latencies.length) / (performance.now() - start),
      };
    },
  );
  await Promise.all(restocks);
  const left = Number(await (entrant.readStock?.(rig.admin) ?? rig.admin.get(STOCK)));
  if (left !== restocks.length - sales.served) throw new Error(`${entrant.name} lost an order or a restock`);
  return sales;
}

/** Each buyer orders again as soon as it is answered, for about as long with a batch as with a lock. */
function hotItem(
  name: string,
  { buyers, outside }: { buyers: number; outside: number },
  entrants: Row[],
): Section {
  const orders = (entrant: Entrant): number =>
    [ONE_SCRIPT, ...BATCHERS, ...TRANSACTIONS].includes(entrant) ? 1280 / buyers : Math.ceil(64 / buyers);
  const comparesTransactions = TRANSACTIONS.every((row) => entrants.includes(row));
  return {
    name,
    subject: `${buyers} buyers${outside ? `, ${outside} ms of outside work` : ""}`,
    columns: {
      "Orders a second": 0,
      "÷ the best peer": 1,
      ...(comparesTransactions && { "÷ the first row": 2 }),
      Requests: 1,
      Billed: 1,
    },
    async measure(rig) {
      const results = new Map<Entrant, Awaited<ReturnType<typeof sell>>>();
      // Not counted, or the first row alone would pay for code that is not compiled yet.
      await sell(rig, { entrant: entrants[0] as Entrant, buyers }, async (order) => {
        for (let count = 0; count < 640 / buyers; count++) await order(outside);
      });
      for (const entrant of entrants) {
        const sales = await sell(rig, { entrant, buyers }, async (order) => {
          for (let count = 0; count < orders(entrant); count++) await order(outside);
        });
        if (sales.served < buyers * orders(entrant)) throw new Error(`${entrant.name} refused an order`);
        results.set(entrant, sales);
      }
      const bestOf = (rivals: Entrant[]): number =>
        Math.max(...rivals.map((rival) => results.get(rival)?.perSecond ?? 0));
      const rows = [...results].map(([entrant, { perSecond, requests, billed }]) => [
        entrant.name,
        {
          "Orders a second": perSecond,
          "÷ the best peer": perSecond / bestOf(entrant.hasReceipts ? PEERS_WITH_RECEIPTS : PEERS),
          "÷ the first row": TRANSACTIONS.includes(entrant) ? perSecond / bestOf([TRANSACTION]) : undefined,
          Requests: requests,
          Billed: billed,
        },
      ]);
      return Object.fromEntries(rows);
    },
  };
}

export const HOT_ITEMS = [
  hotItem("hot item", { buyers: 32, outside: 0 }, [
    ...TRANSACTIONS,
    ...BATCHERS,
    IN_MIDDY,
    LOCKSTILE,
    NO_PUSH,
    ...PEERS,
    ...PEERS_WITH_RECEIPTS,
    ONE_SCRIPT,
  ]),
  hotItem("hot item, many buyers", { buyers: 128, outside: 0 }, [
    TRANSACTION,
    ...BATCHERS,
    LOCKSTILE,
    NO_PUSH,
    ...FASTEST_PEERS,
    ONE_SCRIPT,
  ]),
  hotItem("hot item, outside work", { buyers: 32, outside: 30 }, [
    ...BATCHERS,
    LOCKSTILE,
    NO_PUSH,
    ...FASTEST_PEERS,
  ]),
];

const RUSH = { buyers: 300, within: 1000 };

export const rush: Section = {
  name: "rush",
  subject: "300 buyers within a second, on defaults",
  columns: { Served: 0, "p50 ms": 0, "p99 ms": 0, Requests: 1, Billed: 0 },
  async measure(rig) {
    const figures: Figures = {};
    const variants = [{}, { push: false }, { oneClient: true }].map((variant) => ({
      call: "batch" as const,
      ...variant,
    }));
    for (const variant of [{ call: "transaction" as const }, ...variants, { call: "run" as const }]) {
      const entrant = lockstile({ ...variant, onDefaults: true });
      const { served, latencies, requests, billed } = await sell(
        rig,
        { entrant, buyers: RUSH.buyers },
        (order, index) => sleep((index * RUSH.within) / RUSH.buyers).then(() => order()),
      );
      const [p50, p99] = [0.5, 0.99].map((share) => percentile(latencies, share));
      figures[entrant.name] = {
        Served: served,
        "p50 ms": p50,
        "p99 ms": p99,
        Requests: requests,
        Billed: billed,
      };
    }
    return figures;
  },
};
