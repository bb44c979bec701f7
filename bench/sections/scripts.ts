// Time inside Redis, during which a script holds the whole database.
import { type Command, createLocks, type LockOptions, type UpstashClient } from "lockstile";
import { resolveSettings } from "../../src/core/options.js";
import { Store } from "../../src/core/store/store.js";
import { Ticket } from "../../src/core/store/ticket.js";
import { overRest } from "../../src/core/store/upstash.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

/** As long as the label that the Lambda adapters give: a function's name and a request id. */
const LABEL = "shop-prod-deduct-stock 8f5c1b0e-3a47-4d2c-9b61-7e0a4c2d9f13";

/** Sends scripts straight to Redis. */
const direct = ({ admin }: Rig) =>
  ({
    exec: ([name, ...args]: [string, ...string[]]) => admin.call(name, ...args),
  }) as unknown as UpstashClient;

const ticketFor = (rig: Rig, ...segments: string[]): Ticket =>
  new Ticket(new Store(overRest(direct(rig)), { prefix: "lockstile", timeout: 60_000 }), [segments]);

async function ask(ticket: Ticket, expected: "held" | "queued", options?: LockOptions): Promise<Ticket> {
  const settings = resolveSettings({ label: LABEL, ...options });
  const { status } = await ticket.acquire(settings, {
    intent: "queue",
    ttl: 60_000,
    echo: false,
    isFirst: true,
  });
  if (status !== expected) throw new Error(`A ticket was ${status}, not ${expected}`);
  return ticket;
}

const release = (ticket: Ticket): Promise<unknown> => ticket.release({ dropMinHold: false });
const many = <Result>(count: number, make: (index: number) => Promise<Result>): Promise<Result[]> =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** Sets up, and returns one round of the scripts to time. */
type Workload = (rig: Rig, size: number) => Promise<() => Promise<unknown>>;

/** Half of the locks are siblings of the path. */
const besideLocks: Workload = async (rig, size) => {
  await many(size, (index) =>
    ask(index % 2 ? ticketFor(rig, "shop", `${index}`) : ticketFor(rig, `${index}`), "held"),
  );
  return async () => release(await ask(ticketFor(rig, "shop", "tea"), "held"));
};

/** A join, a poll, a release and a grant, which keep the queue at its length. */
const inQueue: Workload = async (rig, size) => {
  const queue = [await ask(ticketFor(rig, "hot"), "held")];
  queue.push(...(await many(size, () => ask(ticketFor(rig, "hot"), "queued"))));
  return async () => {
    queue.push(await ask(ticketFor(rig, "hot"), "queued"));
    await ask(queue[size >> 1] as Ticket, "queued");
    await release(queue.shift() as Ticket);
    await ask(queue[0] as Ticket, "held");
  };
};

const besideReaders: Workload = async (rig, size) => {
  const read = (): Promise<Ticket> => ask(ticketFor(rig, "hot"), "held", { mode: "shared" });
  await many(size, read);
  return async () => release(await read());
};

const besideElements: Workload = async (rig, size) => {
  const filling = rig.admin.pipeline();
  for (let at = 0; at < size; at++)
    filling.hset("hash", at, at).rpush("list", at).sadd("set", `m${at}`).zadd("ranks", at, at);
  await filling.exec();
  const locks = createLocks({ redis: direct(rig) });
  const writes: Command[] = [
    ["HSET", "hash", "name", "tea"],
    ["RPUSH", "list", "order"],
    ["SADD", "set", "buyer"],
    ["ZADD", "ranks", 1, "buyer"],
    ["HINCRBY", "hash", "sold", 1],
    ["DECR", "stock"],
  ];
  return () => locks.run("hot", (lease) => lease.commit(writes, { release: true }));
};

const ROUNDS = 100;

async function scriptTime(rig: Rig, workload: Workload, size: number): Promise<number> {
  await rig.reset();
  const round = await workload(rig, size);
  await round();
  await rig.resetCounts();
  for (let count = 0; count < ROUNDS; count++) await round();
  return rig.scriptTime();
}

const WORKLOADS: [name: string, workload: Workload, large: number][] = [
  ["A path beside 10,000 held locks", besideLocks, 10_000],
  ["A queue of 1,000 waiters", inQueue, 1000],
  ["A reader beside 1,000 readers", besideReaders, 1000],
  ["A commit of six writes to keys of 200,000 elements", besideElements, 200_000],
];

export const scripts: Section = {
  name: "script time",
  subject: "Mean of the scripts",
  columns: { µs: 0, "µs with 10": 0, Ratio: 1 },
  async measure(rig) {
    const figures: Figures = {};
    for (const [name, workload, size] of WORKLOADS) {
      const [small, large] = [await scriptTime(rig, workload, 10), await scriptTime(rig, workload, size)];
      figures[name] = { µs: large, "µs with 10": small, Ratio: large / small };
    }
    return figures;
  },
};
