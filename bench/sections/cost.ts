import { setTimeout as sleep } from "node:timers/promises";
import { type Locks, path } from "lockstile";
import { connectLocks } from "../clients.js";
import {
  type Entrant,
  LOCKSTILE,
  lockstile,
  REDIS_SEMAPHORE,
  REDLOCK,
  UPSTASH_DEFAULTS,
  withContenders,
  withReceipts,
} from "../contenders.js";
import type { Rig } from "../rig.js";
import { medianTime } from "../samples.js";
import type { Figures, Section } from "../section.js";

const ROUND_TRIP = 20;
const CALLS = 15;
/** Upstash's pay-as-you-go price of $0.20 for 100,000 commands. */
const DOLLARS_PER_MILLION_COMMANDS = 2;

const timeEach = async (
  call: (index: number) => Promise<unknown>,
): Promise<{ served: number; ms: number }> => ({
  served: CALLS,
  ms: await medianTime(CALLS, call),
});

const toRow = ({
  requests,
  billed,
  ms,
}: {
  requests: number;
  billed: number;
  ms: number;
}): Figures[string] => ({
  Requests: requests,
  Billed: billed,
  "$ a million": billed * DOLLARS_PER_MILLION_COMMANDS,
  ms,
});

async function ofEntrant(rig: Rig, entrant: Entrant, call: "hold" | "order"): Promise<Figures[string]> {
  const setup = { entrant, roundTrip: ROUND_TRIP, count: 1 };
  return toRow(
    await withContenders(rig, setup, ([one]) =>
      timeEach(async () => (call === "order" ? one?.order() : one?.hold(async () => {}))),
    ),
  );
}

async function ofCall(
  rig: Rig,
  call: (locks: Locks, index: number) => Promise<unknown>,
): Promise<Figures[string]> {
  let requests = 0;
  const locks = connectLocks(await rig.endpoint(ROUND_TRIP), { count: () => requests++ });
  await rig.reset();
  await call(locks, -1);
  await sleep(ROUND_TRIP);
  await rig.resetCounts();
  requests = 0;
  const { ms } = await timeEach((index) => call(locks, index));
  return toRow({ requests: requests / CALLS, billed: (await rig.billed()) / CALLS, ms });
}

type Order = { id: string; user: string; sku: string };

/** The README's, with stock that never runs out. */
const sell = (locks: Locks, id: string): Promise<unknown> =>
  locks.transaction(
    {
      name: "sell",
      captures: [],
      key: (order: Order) => order.sku,
      read: (order) => [`stock:${order.sku}`],
      once: { id: (order) => order.id, caller: (order) => order.user },
    },
    (order, tx) => {
      tx.set(`stock:${order.sku}`, Number(tx.value(`stock:${order.sku}`)) - 1);
      return { sold: true };
    },
  )({ id, user: "ann", sku: "tea" });

const nothing = (): null => null;

export const cost: Section = {
  name: "cost",
  subject: "With nobody else there",
  columns: { Requests: 0, Billed: 0, "$ a million": 0, ms: 1 },
  async measure(rig) {
    const figures: Figures = {};
    const peers = [UPSTASH_DEFAULTS, REDIS_SEMAPHORE, REDLOCK];
    for (const entrant of [LOCKSTILE, ...peers]) {
      figures[`Lock and release: ${entrant.name}`] = await ofEntrant(rig, entrant, "hold");
    }
    for (const entrant of [
      LOCKSTILE,
      lockstile({ call: "batch" }),
      lockstile({ call: "transaction" }),
      ...peers,
    ]) {
      figures[`One order: ${entrant.name}`] = await ofEntrant(rig, entrant, "order");
    }
    figures["The README's order, with `once`"] = await ofCall(rig, (locks, index) => sell(locks, `${index}`));
    figures["A repeat of that order"] = await ofCall(rig, (locks) => sell(locks, "stored"));
    for (const entrant of peers.map(withReceipts)) {
      figures[`One order: ${entrant.name}`] = await ofEntrant(rig, entrant, "order");
    }
    figures["A path of two segments"] = await ofCall(rig, (locks) => locks.run(path("shop", "tea"), nothing));
    figures["`once`, first call"] = await ofCall(rig, (locks, index) => locks.once(index, nothing));
    figures["`once`, stored result"] = await ofCall(rig, (locks) => locks.once("stored", nothing));
    figures["A reservation: take, one step, release"] = await ofCall(rig, async (locks, index) => {
      const seat = locks.reservation("seat", index);
      await seat.take({ for: "10m" });
      await seat.run(nothing);
      await seat.release();
    });
    return figures;
  },
};
