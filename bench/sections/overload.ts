// Thousands of buyers for one key, from several processes.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile, sum } from "../../scripts/statistics.js";
import type { Outcomes, Rush } from "../buyers.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

const PROCESSES = 4;
const ROUND_TRIP = 20;

/** Clients and buyers are in all. */
type Sale = Omit<Rush, "endpoint">;
type Sell = (rig: Rig, sale: Sale) => Promise<Figures[string] & { Served: number }>;

const OVER_TCP = { transport: "TCP", clients: 48, within: 1000 } as const;
const OVER_REST = { transport: "REST", clients: 4, within: 1000 } as const;

const show = (count: number): string => count.toLocaleString("en-US");

/** Reads a key of its own until `isOver`, and resolves to its slowest reply. */
async function bystand({ admin }: Rig, isOver: () => boolean): Promise<number> {
  let slowest = 0;
  while (!isOver()) {
    const start = performance.now();
    await admin.get("bystander");
    slowest = Math.max(slowest, performance.now() - start);
    await sleep(20);
  }
  return slowest;
}

async function sell(processes: ChildProcess[], rig: Rig, sale: Sale): ReturnType<Sell> {
  const endpoint = await rig.endpoint(ROUND_TRIP);
  await rig.reset();
  const order: Rush = {
    ...sale,
    endpoint,
    clients: sale.clients / PROCESSES,
    buyers: sale.buyers / PROCESSES,
  };
  let parts: Outcomes[] | undefined;
  const slowestGet = bystand(rig, () => parts !== undefined);
  for (const child of processes) child.send(order);
  parts = await Promise.all(processes.map(async (child) => (await once(child, "message"))[0]));
  const total = (name: "served" | "busy" | "failed"): number => sum(parts.map((part) => part[name]));
  const sold = -Number(await rig.admin.get("stock"));
  if (sold < total("served") || sold > total("served") + total("failed"))
    throw new Error("The books do not balance");
  const latencies = parts.flatMap((part) => part.latencies);
  return {
    Served: total("served"),
    Busy: total("busy"),
    "Unknown or unavailable": total("failed"),
    "p99 ms": percentile(latencies, 0.99),
    "Slowest answer, s": percentile(latencies, 1) / 1000,
    "µs of scripts for each buyer": (await rig.scriptTime()) / sale.buyers,
    "Another client's slowest `GET`, ms": await slowestGet,
  };
}

async function withBuyers(measure: (sell: Sell) => Promise<Figures>): Promise<Figures> {
  const processes = Array.from({ length: PROCESSES }, () => fork(new URL("../buyers.ts", import.meta.url)));
  try {
    return await measure((rig, sale) => sell(processes, rig, sale));
  } finally {
    for (const child of processes) child.disconnect();
  }
}

const COUNTS = { Served: 0, Busy: 0, "Unknown or unavailable": 0 };

function instancesOn(engine: string, choose: (rig: Rig) => Rig | Promise<Rig>): Section {
  return {
    name: `instances on ${engine}`,
    subject: `Buyers on ${engine}, on defaults`,
    columns: { ...COUNTS, "p99 ms": 0, "µs of scripts for each buyer": 0 },
    measure: (main) =>
      withBuyers(async (sell) => {
        const rig = await choose(main);
        const figures: Figures = {};
        for (const over of [OVER_REST, OVER_TCP]) {
          const steady = { ...over, call: "transaction", shareLocks: false } as const;
          // Loads the scripts, and warms the processes up.
          await sell(rig, { ...steady, buyers: 200 });
          const pause = sleep(800).then(() => rig.admin.client("PAUSE", 300));
          const name = `300 a second by \`transaction\` over ${over.transport}, and the store pauses for 300 ms`;
          figures[name] = await sell(rig, { ...steady, buyers: 600, within: 2000 });
          await pause;
        }

        const rush = { ...OVER_TCP, call: "batch", shareLocks: false } as const;
        await sell(rig, { ...rush, buyers: 400 });
        for (const buyers of [500, 2000, 5000]) {
          figures[`${show(buyers)} in a second by \`batch\``] = await sell(rig, { ...rush, buyers });
        }
        return figures;
      }),
  };
}

export const INSTANCES = [
  instancesOn("Redis", (rig) => rig),
  instancesOn("gopher-lua", (rig) => rig.onGopher()),
];

/** The first size is the one that the other is compared with. */
const OVERLOADS: [sale: Omit<Sale, "buyers">, sizes: number[]][] = [
  [{ ...OVER_TCP, call: "batch", shareLocks: true }, [2000, 20_000]],
  [{ ...OVER_REST, call: "batch", shareLocks: true }, [2000, 20_000]],
  [{ ...OVER_TCP, call: "run", shareLocks: false }, [1900, 3000]],
];

export const overload: Section = {
  name: "overload",
  subject: "Buyers within a second, on defaults",
  columns: {
    ...COUNTS,
    "Served ÷ the smaller rush": 2,
    "Slowest answer, s": 1,
    "Another client's slowest `GET`, ms": 0,
  },
  measure: (rig) =>
    withBuyers(async (sell) => {
      const figures: Figures = {};
      for (const [sale, sizes] of OVERLOADS) {
        await sell(rig, { ...sale, buyers: sale.call === "run" ? 20 : 400 });
        let smaller: number | undefined;
        for (const buyers of sizes) {
          const row = await sell(rig, { ...sale, buyers });
          smaller ??= row.Served;
          const name = `${show(buyers)} by \`${sale.call}\`, ${sale.clients} ${sale.transport} clients`;
          figures[name] = { ...row, "Served ÷ the smaller rush": row.Served / smaller };
        }
      }
      return figures;
    }),
};
