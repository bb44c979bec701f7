// Time inside the store, during which a script holds the whole database.
import { type Command, createLocks, type LockOptions, type UpstashClient } from "lockstile";
import { median } from "../../scripts/statistics.js";
import { resolveSettings } from "../../src/core/lock/settings.js";
import { Ticket } from "../../src/core/lock/ticket.js";
import { Store } from "../../src/core/store/store.js";
import { overRest } from "../../src/core/store/upstash.js";
import { buildRelease } from "../../test/support/release.js";
import { type Engine, redisEngine, withGopherEngine } from "../engines.js";
import type { Figures, Section } from "../section.js";

/** As long as the label that the Lambda adapters give: a function's name and a request id. */
const LABEL = "shop-prod-deduct-stock 8f5c1b0e-3a47-4d2c-9b61-7e0a4c2d9f13";

/** Sends scripts straight to Redis. */
const direct = ({ admin }: Engine) =>
  ({
    exec: ([name, ...args]: [string, ...string[]]) => admin.call(name, ...args),
  }) as unknown as UpstashClient;

function ticketFor(engine: Engine, segments: string[], options?: LockOptions): Ticket {
  const store = new Store(overRest(direct(engine)), { prefix: "lockstile", timeout: 60_000 });
  return new Ticket({ store }, [segments], resolveSettings({ label: LABEL, ...options }));
}

async function ask(ticket: Ticket, expected: "held" | "queued" | "busy"): Promise<Ticket> {
  const { status } = await ticket.acquire({ intent: "queue", ttl: 60_000, echo: false, isFirst: true });
  if (status !== expected) throw new Error(`A ticket was ${status}, not ${expected}`);
  return ticket;
}

const release = (ticket: Ticket): Promise<unknown> => ticket.release({ dropMinHold: false });
const many = <Result>(count: number, make: (index: number) => Promise<Result>): Promise<Result[]> =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** Sets up, and returns one round of the scripts to time. */
type Workload = (engine: Engine, size: number) => Promise<() => Promise<unknown>>;

/** Half of the locks are siblings of the path. */
const besideLocks: Workload = async (engine, size) => {
  await many(size, (index) =>
    ask(index % 2 ? ticketFor(engine, ["shop", `${index}`]) : ticketFor(engine, [`${index}`]), "held"),
  );
  return async () => release(await ask(ticketFor(engine, ["shop", "tea"]), "held"));
};

/** A join, a poll, a release and a grant, which keep the queue at its length. */
const inQueue: Workload = async (engine, size) => {
  const queue = [await ask(ticketFor(engine, ["hot"]), "held")];
  queue.push(...(await many(size, () => ask(ticketFor(engine, ["hot"]), "queued"))));
  return async () => {
    queue.push(await ask(ticketFor(engine, ["hot"]), "queued"));
    await ask(queue[size >> 1] as Ticket, "queued");
    await release(queue.shift() as Ticket);
    await ask(queue[0] as Ticket, "held");
  };
};

/** So many waiters, who each keep their place by asking. */
async function fillQueue(engine: Engine, size: number): Promise<Ticket[]> {
  await ask(ticketFor(engine, ["hot"]), "held");
  const first = await ask(ticketFor(engine, ["hot"]), "queued");
  // Joining one by one would take longer than a ticket lasts, so the first one's line is copied with a later end.
  const key = first.key("lock", '["hot"]');
  const [, holder, line = "", last] = ((await engine.admin.get(key)) ?? "").split("\n");
  const [, token, capacity, state, end, ...rest] = line.split("\t");
  const waiters = Array.from({ length: size }, () => ticketFor(engine, ["hot"]));
  const lines = waiters.map(({ owner }, place) =>
    [owner, Number(token) + place, capacity, state, Number(end) + 60_000, ...rest].join("\t"),
  );
  await engine.admin.set(key, ["", holder, ...lines, last].join("\n"), "KEEPTTL");
  return waiters;
}

const askInQueue: Workload = async (engine, size) => {
  const waiters = await fillQueue(engine, size);
  return () => ask(waiters.at(-1) as Ticket, "queued");
};

const refusedByQueue: Workload = async (engine, size) => {
  await fillQueue(engine, size);
  return () => ask(ticketFor(engine, ["hot"]), "busy");
};

const aboveLeaves: Workload = async (engine, size) => {
  await many(size, (leaf) => ask(ticketFor(engine, ["shop", `${leaf}`]), "held"));
  const waiters = await many(20, () => ask(ticketFor(engine, ["shop"]), "queued"));
  let turn = 0;
  return () => ask(waiters[turn++ % waiters.length] as Ticket, "queued");
};

const besideReaders: Workload = async (engine, size) => {
  const read = (): Promise<Ticket> => ask(ticketFor(engine, ["hot"], { mode: "shared" }), "held");
  await many(size, read);
  return async () => release(await read());
};

const besideElements: Workload = async (engine, size) => {
  const members = Array.from({ length: size }, (_, at) => `${at}`);
  const pairs = members.flatMap((member) => [member, member]);
  await engine.admin.hset("hash", pairs);
  await engine.admin.call("RPUSH", ["list", ...members]);
  await engine.admin.sadd(
    "set",
    members.map((member) => `m${member}`),
  );
  await engine.admin.call("ZADD", ["ranks", ...pairs]);
  const locks = createLocks({ redis: direct(engine) });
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

/** The first round loads the scripts, and is not counted. */
async function timeRounds(engine: Engine, round: () => Promise<unknown>): Promise<number> {
  await round();
  return engine.timeScripts(async () => {
    for (let count = 0; count < ROUNDS; count++) await round();
  });
}

async function scriptTime(engine: Engine, workload: Workload, size: number): Promise<number> {
  await engine.admin.flushall();
  return timeRounds(engine, await workload(engine, size));
}

const WORKLOADS: [name: string, workload: Workload, large: number][] = [
  ["A path beside 10,000 held locks", besideLocks, 10_000],
  ["A queue of 1,000 waiters", inQueue, 1000],
  ["20 waiters for the root of 5,000 held leaves", aboveLeaves, 5000],
  ["A reader beside 1,000 readers", besideReaders, 1000],
  ["A commit of six writes to keys of 200,000 elements", besideElements, 200_000],
];

export const scripts: Section = {
  name: "script time",
  subject: "Mean of the scripts",
  columns: { "µs on Redis": 0, "Redis, against 10": 1, "µs on gopher-lua": 0, "gopher-lua, against 10": 1 },
  measure: (rig) =>
    withGopherEngine(async (gopher) => {
      const figures: Figures = {};
      for (const [row, workload, size] of WORKLOADS) {
        for (const [name, engine] of Object.entries({ Redis: redisEngine(rig), "gopher-lua": gopher })) {
          const [small, large] = [
            await scriptTime(engine, workload, 10),
            await scriptTime(engine, workload, size),
          ];
          figures[row] = {
            ...figures[row],
            [`µs on ${name}`]: large,
            [`${name}, against 10`]: large / small,
          };
        }
      }
      return figures;
    }),
};

export const refusals: Section = {
  name: "script time of a refusal",
  subject: "Engine",
  columns: { "µs for a refusal at 2,000 waiters": 0, "µs for an ask at 100": 0, Ratio: 1 },
  measure: (rig) =>
    withGopherEngine(async (gopher) => {
      const figures: Figures = {};
      for (const [name, engine] of Object.entries({ Redis: redisEngine(rig), "gopher-lua": gopher })) {
        const refusal = await scriptTime(engine, refusedByQueue, 2000);
        const asking = await scriptTime(engine, askInQueue, 100);
        figures[name] = {
          "µs for a refusal at 2,000 waiters": refusal,
          "µs for an ask at 100": asking,
          Ratio: refusal / asking,
        };
      }
      return figures;
    }),
};

/** The releases take turns this often, so that both meet the same noise. */
const TURNS = 40;

async function compareWithRelease(engine: Engine, released: typeof createLocks): Promise<Figures[string]> {
  await engine.admin.flushall();
  const timerFor = (create: typeof createLocks) => {
    const locks = create({ redis: direct(engine) });
    // A lock and its release are two scripts.
    return async () => 2 * (await timeRounds(engine, () => locks.run("hot", { label: LABEL }, () => {})));
  };
  const [timeOld, timeNew] = [timerFor(released), timerFor(createLocks)];
  const turns: { before: number; now: number }[] = [];
  for (let turn = 0; turn < TURNS; turn++) turns.push({ before: await timeOld(), now: await timeNew() });
  return {
    µs: median(turns.map(({ now }) => now)),
    "µs in 0.3.0": median(turns.map(({ before }) => before)),
    Ratio: median(turns.map(({ before, now }) => now / before)),
  };
}

export const uncontendedScripts: Section = {
  name: "script time of one lock",
  subject: "An uncontended lock and its release",
  columns: { µs: 0, "µs in 0.3.0": 0, Ratio: 2 },
  async measure(rig) {
    const released = (await buildRelease("0.3.0")).createLocks;
    return {
      Redis: await compareWithRelease(redisEngine(rig), released),
      "gopher-lua": await withGopherEngine((engine) => compareWithRelease(engine, released)),
    };
  },
};
