// More buyers than one key can serve in time, from several processes.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { sum } from "../../scripts/statistics.js";
import type { Outcomes, Rush } from "../buyers.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

const PROCESSES = 4;
const ROUND_TRIP = 20;

type Sale = Omit<Rush, "endpoint" | "buyers">;

/** Clients and buyers are in all. The first size is the one that the others are compared with. */
const SALES: [sale: Sale, sizes: number[]][] = [
  [{ call: "batch", transport: "TCP", clients: 48 }, [2000, 5000, 20_000]],
  [{ call: "batch", transport: "REST", clients: 4 }, [2000, 5000, 20_000]],
  [{ call: "run", transport: "TCP", clients: 48 }, [1900, 3000]],
];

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

async function sell(rig: Rig, processes: ChildProcess[], sale: Sale, buyers: number) {
  await rig.reset();
  const endpoint = await rig.endpoint(ROUND_TRIP);
  const order: Rush = { ...sale, endpoint, clients: sale.clients / PROCESSES, buyers: buyers / PROCESSES };
  let parts: Outcomes[] | undefined;
  const slowestGet = bystand(rig, () => parts !== undefined);
  for (const child of processes) child.send(order);
  parts = await Promise.all(processes.map(async (child) => (await once(child, "message"))[0]));
  const total = (name: keyof Outcomes): number => sum(parts.map((part) => part[name]));
  const sold = -Number(await rig.admin.get("stock"));
  if (sold < total("served") || sold > total("served") + total("failed"))
    throw new Error("The books do not balance");
  return {
    Served: total("served"),
    Busy: total("busy"),
    "Unknown or unavailable": total("failed"),
    "Slowest answer, s": Math.max(...parts.map(({ slowest }) => slowest)) / 1000,
    "Another client's slowest `GET`, ms": await slowestGet,
  };
}

export const overload: Section = {
  name: "overload",
  subject: "Buyers within a second, on defaults",
  columns: {
    Served: 0,
    "÷ the smallest rush": 2,
    Busy: 0,
    "Unknown or unavailable": 0,
    "Slowest answer, s": 1,
    "Another client's slowest `GET`, ms": 0,
  },
  async measure(rig) {
    const processes = Array.from({ length: PROCESSES }, () => fork(new URL("../buyers.ts", import.meta.url)));
    const figures: Figures = {};
    try {
      for (const [sale, sizes] of SALES) {
        // Loads the scripts, and warms the processes up.
        await sell(rig, processes, sale, sale.call === "run" ? 20 : 400);
        let smallest: number | undefined;
        for (const buyers of sizes) {
          const row = await sell(rig, processes, sale, buyers);
          smallest ??= row.Served;
          const name = `${buyers.toLocaleString("en-US")} by \`${sale.call}\`, ${sale.clients} ${sale.transport} clients`;
          figures[name] = { ...row, "÷ the smallest rush": row.Served / smallest };
        }
      }
    } finally {
      for (const child of processes) child.disconnect();
    }
    return figures;
  },
};
