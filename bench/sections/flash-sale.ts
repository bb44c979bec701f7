// Sales that are not clean. Each buyer is a function instance of its own, and all options are the defaults.
import { setTimeout as sleep } from "node:timers/promises";
import type { Command, Locks } from "lockstile";
import { percentile } from "../../scripts/statistics.js";
import { connectLocks } from "../clients.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

const ROUND_TRIP = 20;
const BUYERS = 500;
const ARRIVAL_TIME = 2000;
const SKUS = ["tea", "cup", "pot", "jug"];
const KEY = "shop";
const SHIPPED = "to-ship";

interface Order {
  id: number;
  skus: string[];
  /** A bad order lacks it. */
  address?: { city: string } | undefined;
}

interface Trouble {
  nameFor?(id: number): string;
  skusFor?(id: number): string[];
  isBad?(id: number): boolean;
  /** Milliseconds between other callers, who take the same key with `run`. */
  runEvery?: number;
  /** The first holder who works on another's order after this many is killed before its commit. */
  killAfter?: number;
}

/** `onWork` hears of each order that this instance works on. */
type Define = (
  locks: Locks,
  name: string,
  onWork: (order: Order) => void,
) => (order: Order) => Promise<unknown>;

const optionsFor = (name: string) => ({ name, captures: [], key: KEY, read: ({ skus }: Order) => skus });
const label = ({ id, address }: Order): string => `${id} ${(address as { city: string }).city}`;

const CALLS = {
  transaction: (locks, name, onWork) =>
    locks.transaction(optionsFor(name), (order: Order, tx) => {
      onWork(order);
      for (const sku of order.skus) tx.set(sku, Number(tx.value(sku)) - 1);
      tx.write(["RPUSH", SHIPPED, label(order)]);
    }),
  batch: (locks, name) =>
    locks.batch(optionsFor(name), (orders: readonly Order[], lease) => {
      const left = new Map<string, number>();
      for (const sku of orders.flatMap(({ skus }) => skus)) {
        left.set(sku, (left.get(sku) ?? Number(lease.value(sku))) - 1);
      }
      const writes: Command[] = [
        ["RPUSH", SHIPPED, ...orders.map(label)],
        ["MSET", ...[...left].flat()],
      ];
      return { results: orders.map(() => true), writes };
    }),
} satisfies Record<string, Define>;

/** An order whose outcome stayed unknown may have been shipped too, but none twice. */
async function checkBooks({ admin }: Rig, orders: readonly Order[], served: readonly Order[]): Promise<void> {
  const labels = await admin.lrange(SHIPPED, 0, -1);
  const shipped = new Set(labels.map((each) => orders[Number.parseInt(each, 10)] as Order));
  if (shipped.size < labels.length) throw new Error("An order was shipped twice");
  if (!served.every((order) => shipped.has(order))) throw new Error("An order was served and not shipped");
  for (const sku of SKUS) {
    const sold = [...shipped].filter(({ skus }) => skus.includes(sku)).length;
    if (Number(await admin.get(sku)) + sold !== 0) throw new Error(`The stock of ${sku} is wrong`);
  }
}

async function holdSale(rig: Rig, define: Define, trouble: Trouble): Promise<Figures[string]> {
  const { nameFor = () => "sell", skusFor = () => ["tea"], isBad = () => false } = trouble;
  const { runEvery = Infinity, killAfter = Infinity } = trouble;
  const endpoint = await rig.endpoint(ROUND_TRIP);
  const orders = Array.from({ length: BUYERS }, (_, id): Order => {
    return { id, skus: skusFor(id), address: isBad(id) ? undefined : { city: "Oslo" } };
  });
  const served: Order[] = [];
  const latencies: number[] = [];
  let requests = 0;
  let victim: Order | undefined;

  async function buy(own: Order): Promise<void> {
    const locks = connectLocks(endpoint, {
      count: () => requests++,
      isDead: () => victim === own,
      onEvent() {},
    });
    const asked = performance.now();
    await new Promise<void>((end) => {
      const sell = define(locks, nameFor(own.id), ({ id }) => {
        if (victim || id === own.id || id < killAfter) return;
        victim = own;
        end();
      });
      sell(own)
        .then(() => {
          served.push(own);
          latencies.push(performance.now() - asked);
        })
        .then(end, () => end());
    });
  }

  await rig.reset();

  const runs = Array.from({ length: ARRIVAL_TIME / runEvery }, async (_, index) => {
    await sleep(index * runEvery);
    return connectLocks(endpoint, { count: () => requests++ }).run(KEY, () => {});
  });
  const ran = Promise.allSettled(runs);
  await Promise.all(orders.map((order) => sleep((order.id * ARRIVAL_TIME) / BUYERS).then(() => buy(order))));
  const refusedRuns = (await ran).filter(({ status }) => status === "rejected").length;
  const billed = await rig.billed();
  await checkBooks(rig, orders, served);
  if (killAfter < Infinity && !victim) throw new Error("No holder was killed");
  return {
    "Sound orders": orders.filter((order) => order.address && order !== victim).length,
    Served: served.length,
    "`run` served": runs.length ? runs.length - refusedRuns : undefined,
    "p99 ms": percentile(latencies, 0.99),
    Requests: requests / served.length,
    Billed: billed / served.length,
  };
}

const TROUBLES: [name: string, Trouble, calls: (keyof typeof CALLS)[]][] = [
  ["two names", { nameFor: (id) => (id % 2 ? "old" : "new") }, ["transaction", "batch"]],
  ["20 callers of `run`", { runEvery: 100 }, ["transaction", "batch"]],
  // Each of the 15 carts that four SKUs can make.
  [
    "carts",
    { skusFor: (id) => SKUS.filter((_, bit) => ((id % 15) + 1) & (1 << bit)) },
    ["transaction", "batch"],
  ],
  ["1 bad order in 50, a holder killed", { isBad: (id) => id % 50 === 25, killAfter: 100 }, ["transaction"]],
];

export const flashSale: Section = {
  name: "flash sale",
  subject: "500 buyers in 2 s, on defaults",
  columns: { "Sound orders": 0, Served: 0, "`run` served": 0, "p99 ms": 0, Requests: 1, Billed: 1 },
  async measure(rig) {
    const figures: Figures = {};
    // Not counted: the code is still being compiled, and connections opened.
    await holdSale(rig, CALLS.transaction, { runEvery: 500 });
    for (const [name, trouble, calls] of TROUBLES) {
      for (const call of calls) figures[`\`${call}\`, ${name}`] = await holdSale(rig, CALLS[call], trouble);
    }
    return figures;
  },
};
