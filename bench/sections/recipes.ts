// How far two of the recipes go.
import type { Locks } from "lockstile";
import { percentile, sum } from "../../scripts/statistics.js";
import { connectLocks } from "../clients.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

const ROUND_TRIP = 20;
const PAYERS = Array.from({ length: 200 }, (_, index) => `payer:${index}`);
const MERCHANT = "merchant";

/** Each moves one cent to the merchant. */
const PAYMENTS = {
  transaction: (locks, payer) =>
    locks.transaction(
      {
        name: "pay",
        captures: [],
        key: MERCHANT,
        read: (user: string) => [user, MERCHANT],
        once: { id: () => "first", caller: (user) => user },
      },
      (user, tx) => {
        tx.set(user, Number(tx.value(user)) - 1);
        tx.set(MERCHANT, Number(tx.value(MERCHANT)) + 1);
      },
    )(payer),
  run: (locks, payer) =>
    locks.run([payer, MERCHANT], { read: [payer, MERCHANT], wait: "2m" }, (lease) => {
      const [from, to] = [Number(lease.value(payer)) - 1, Number(lease.value(MERCHANT)) + 1];
      return lease.commit([["MSET", payer, from, MERCHANT, to]], { release: true });
    }),
} satisfies Record<string, (locks: Locks, payer: string) => Promise<unknown>>;

async function payAtOnce(rig: Rig, call: keyof typeof PAYMENTS) {
  const endpoint = await rig.endpoint(ROUND_TRIP);
  let requests = 0;
  const clients = PAYERS.map((payer) => ({
    payer,
    locks: connectLocks(endpoint, { count: () => requests++ }),
  }));
  await rig.reset();
  const start = performance.now();
  const outcomes = await Promise.allSettled(clients.map(({ locks, payer }) => PAYMENTS[call](locks, payer)));
  const seconds = (performance.now() - start) / 1000;
  const billed = await rig.billed();
  const served = outcomes.filter(({ status }) => status === "fulfilled").length;
  const [received = 0, ...paid] = (await rig.admin.mget(MERCHANT, ...PAYERS)).map(Number);
  if (received !== served || sum(paid) !== -served) throw new Error("The wallets do not balance");
  return {
    Served: served,
    "Payments a second": served / seconds,
    Requests: requests / served,
    Billed: billed / served,
  };
}

export const wallet: Section = {
  name: "wallet",
  subject: `${PAYERS.length} payers at once`,
  columns: { Served: 0, "Payments a second": 0, "÷ `run`": 1, Requests: 1, Billed: 1 },
  async measure(rig) {
    // Not counted: the code is still being compiled, and connections opened.
    await payAtOnce(rig, "transaction");
    const [together, inTurn] = [await payAtOnce(rig, "transaction"), await payAtOnce(rig, "run")];
    return {
      "`transaction`": {
        ...together,
        "÷ `run`": together["Payments a second"] / inTurn["Payments a second"],
      },
      "`run`": inTurn,
    };
  },
};

const BUYERS = 32;
const CHANGES = 5;
const HOLDS = [10, 100, 1000, 3000, 10_000];

async function changeHolds(rig: Rig, others: number): Promise<Figures[string]> {
  // The example only declares its `locks`, and takes it at the first import.
  Object.assign(globalThis, { locks: connectLocks(await rig.endpoint(ROUND_TRIP), { wait: "2m" }) });
  const { hold } = await import("../../examples/stock-hold.js");
  const until = Date.now() + 600_000;
  const stored = JSON.stringify(
    Array.from({ length: others }, () => ({ user: crypto.randomUUID(), quantity: 1, until })),
  );
  await rig.reset();
  await rig.admin.mset("stock:tea", 1_000_000, "holds:tea", stored);

  const latencies: number[] = [];
  async function shop(user: string): Promise<void> {
    for (let quantity = 1; quantity <= CHANGES; quantity++) {
      const asked = performance.now();
      await hold({ user, sku: "tea", quantity });
      latencies.push(performance.now() - asked);
    }
  }
  const start = performance.now();
  await Promise.all(Array.from({ length: BUYERS }, () => shop(crypto.randomUUID())));
  const seconds = (performance.now() - start) / 1000;
  if (JSON.parse(String(await rig.admin.get("holds:tea"))).length !== others + BUYERS)
    throw new Error("A hold was lost");
  return {
    kB: stored.length / 1000,
    "Calls a second": latencies.length / seconds,
    "p99 ms": percentile(latencies, 0.99),
  };
}

export const heldStock: Section = {
  name: "held stock",
  subject: "Others' holds",
  columns: { kB: 0, "Calls a second": 0, "p99 ms": 0 },
  async measure(rig) {
    const figures: Figures = {};
    // Not counted, as above.
    await changeHolds(rig, 100);
    for (const others of HOLDS) figures[others.toLocaleString("en-US")] = await changeHolds(rig, others);
    return figures;
  },
};
