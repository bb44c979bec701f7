// What confirmation by a replica costs, and how a cluster shares the work.
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster, Redis } from "ioredis";
import { createLocks, type Locks, type LocksOptions } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { median, sum } from "../../scripts/statistics.js";
import { follow, type RedisNode, startCluster, startHop, startNode } from "../../test/failover/servers.js";
import { countedRestClient } from "../clients.js";
import { type Entrant, LOCKSTILE, lockstile, STOCK, withContenders } from "../contenders.js";
import { type Endpoint, type Rig, startRig } from "../rig.js";
import { medianTime } from "../samples.js";
import type { Figures, Section } from "../section.js";

const ROUND_TRIP = 20;
const CALLS = 15;

async function timesRun(admin: Redis, command: string): Promise<number> {
  const stats = (await admin.info("commandstats")).matchAll(RegExp(`cmdstat_${command}:calls=(\\d+)`, "g"));
  return sum([...stats].map(([, calls]) => Number(calls)));
}

/** A process keeps what it has found out for each address, so at a new one it starts as a new process would. */
async function atNewAddress<Result>(
  endpoint: Endpoint,
  use: (endpoint: Endpoint) => Promise<Result>,
): Promise<Result> {
  const hop = await startHop(Number(new URL(endpoint.url).port));
  return use({ ...endpoint, url: `http://127.0.0.1:${hop.port}` }).finally(hop.close);
}

type Measure<Result> = (rig: Rig) => Promise<Result>;

/** Measures on a Redis of its own, first alone and then with a replica. `trip` is the measured time to it and back. */
async function withoutAndWith<Result>(lag: number, measure: Measure<Result>) {
  const rig = await startRig();
  const { admin } = rig;
  const link = fork(new URL("../replica-link.ts", import.meta.url), [`${admin.options.port}`, `${lag}`]);
  const [[port], replica] = await Promise.all([once(link, "message"), startNode()]);
  // Each WAIT of the local server comes with a PUBLISH of its own, and REPLCONF is the replica's.
  const billed = async () => (await rig.billed()) - (await timesRun(admin, "(?:wait|replconf)"));
  const anew = async (): Promise<Result> =>
    atNewAddress(await rig.endpoint(ROUND_TRIP), (endpoint) =>
      measure({ ...rig, billed, endpoint: async () => endpoint }),
    );
  try {
    const alone = await anew();
    await follow(replica, { admin, port } as RedisNode);
    const trip = await medianTime(CALLS, () => Promise.all([admin.set("trip", ""), admin.wait(1, 1000)]));
    const replicated = await anew();
    if (!(await timesRun(admin, "wait"))) throw new Error("The replica was not asked to confirm");
    return { alone, replicated, trip };
  } finally {
    link.disconnect();
    await Promise.all([replica.stop(), rig.close()]);
  }
}

const order: Section = {
  name: "replicas, one order",
  subject: "One order over REST",
  columns: { Requests: 1, Billed: 0, ms: 1, "Trip to the replica, ms": 1, "Added time ÷ trip": 2 },
  async measure() {
    const { alone, replicated, trip } = await withoutAndWith(10, (rig) =>
      withContenders(rig, { entrant: LOCKSTILE, roundTrip: ROUND_TRIP, count: 1 }, async ([buyer]) => ({
        served: CALLS,
        ms: await medianTime(CALLS, async () => buyer?.order()),
      })),
    );
    const toRow = ({ requests, billed, ms }: typeof alone) => ({ Requests: requests, Billed: billed, ms });
    return {
      "No replica": toRow(alone),
      "A replica 10 ms away": {
        ...toRow(replicated),
        "Trip to the replica, ms": trip,
        "Added time ÷ trip": (replicated.ms - alone.ms) / trip,
      },
    };
  },
};

const BUYERS = 32;
const TRANSACTION = lockstile({ call: "transaction" });
const HOT_CALLS: [Entrant, ordersEach: number][] = [
  [TRANSACTION, 20],
  [LOCKSTILE, 2],
];

async function ordersASecond(rig: Rig, entrant: Entrant, ordersEach: number): Promise<number> {
  const setup = { entrant, roundTrip: ROUND_TRIP, count: BUYERS };
  const { served, ms } = await withContenders(rig, setup, async (buyers) => {
    const start = performance.now();
    await Promise.all(buyers.map((buyer) => medianTime(ordersEach, () => buyer.order())));
    return { served: BUYERS * ordersEach, ms: performance.now() - start };
  });
  if (Number(await rig.admin.get(STOCK)) !== -served) throw new Error(`${entrant.name} lost an order`);
  return (1000 * served) / ms;
}

const hotItem: Section = {
  name: "replicas, hot item",
  subject: `Orders a second, ${BUYERS} buyers`,
  columns: { "No replica": 0, "A replica 1 ms away": 0, Ratio: 2, "Trip to the replica, ms": 1 },
  async measure() {
    const { alone, replicated, trip } = await withoutAndWith(1, async (rig) => {
      // Or the half that is measured second would gain from the compiler's work on the first.
      await ordersASecond(rig, TRANSACTION, 5);
      const rates: number[] = [];
      for (const [entrant, each] of HOT_CALLS) rates.push(await ordersASecond(rig, entrant, each));
      return rates;
    });
    const rows = HOT_CALLS.map(([{ name }], at) => [
      name,
      {
        "No replica": alone[at],
        "A replica 1 ms away": replicated[at],
        Ratio: Number(replicated[at]) / Number(alone[at]),
        "Trip to the replica, ms": trip,
      },
    ]);
    return Object.fromEntries(rows);
  },
};

/** One process's way to Redis. Each call of `redis` gives what a request would pass to `createLocks`. */
type Connect = (endpoint: Endpoint) => { redis(): LocksOptions["redis"]; close?(): void };

/** The local server answers WAIT at once. This stands in for a store that lets it run out first. */
function slowToSayNone(endpoint: Endpoint): LocksOptions["redis"] {
  const redis = countedRestClient(endpoint, () => {});
  const { client } = redis as unknown as { client: { request(request: { body: unknown[] }): unknown } };
  const send = client.request.bind(client);
  client.request = async (request) => {
    const answer = await send(request);
    const wait = [request.body, ...request.body].filter(Array.isArray).find(([name]) => name === "WAIT");
    if (wait) await sleep(Number(wait[2]));
    return answer;
  };
  return redis;
}

const WAYS: Record<string, Connect> = {
  REST: (endpoint) => ({ redis: () => countedRestClient(endpoint, () => {}) }),
  "REST, where `WAIT` runs out": (endpoint) => ({ redis: () => slowToSayNone(endpoint) }),
  TCP({ tcpPort }) {
    const client = new Redis(tcpPort, "127.0.0.1");
    return { redis: () => overTcp(client), close: () => client.disconnect() };
  },
};
const PROCESSES = 3;
const LATER_CALLS = 3;

async function timeProcess(endpoint: Endpoint, connect: Connect, isPerRequest: boolean, replicas?: 0) {
  const { redis, close } = connect(endpoint);
  const newLocks = (): Locks => createLocks({ redis: redis(), replicas });
  const shared = isPerRequest ? undefined : newLocks();
  const call = () => (shared ?? newLocks()).run("first", () => {});
  const times = { first: await medianTime(1, call), later: await medianTime(LATER_CALLS, call) };
  close?.();
  return times;
}

const firstCall: Section = {
  name: "replicas, none there",
  subject: "No replica: ms more than with `replicas: 0`",
  columns: { "First call": 0, "Later calls": 1 },
  async measure(rig) {
    const endpoint = await rig.endpoint(ROUND_TRIP);
    const figures: Figures = {};
    for (const [way, connect] of Object.entries(WAYS)) {
      for (const isPerRequest of [false, true]) {
        const time = (replicas?: 0) =>
          atNewAddress(endpoint, (fresh) => timeProcess(fresh, connect, isPerRequest, replicas));
        const added = { first: [] as number[], later: [] as number[] };
        for (let count = 0; count < PROCESSES; count++) {
          const [off, on] = [await time(0), await time()];
          added.first.push(on.first - off.first);
          added.later.push(on.later - off.later);
        }
        figures[isPerRequest ? `${way}, \`createLocks\` in each request` : way] = {
          "First call": median(added.first),
          "Later calls": median(added.later),
        };
      }
    }
    return figures;
  },
};

const KEYS = 6000;
const AT_A_TIME = 100;

const spread: Section = {
  name: "cluster",
  subject: "6,000 keys on three primaries",
  columns: { Scripts: 0, "% of all": 1 },
  async measure() {
    const cluster = await startCluster();
    const client = new Cluster([cluster.url]);
    try {
      const locks = createLocks({ redis: overTcp(client) });
      for (let first = 0; first < KEYS; first += AT_A_TIME) {
        const keys = Array.from({ length: AT_A_TIME }, (_, at) => `item:${first + at}`);
        await Promise.all(keys.map((key) => locks.run(key, () => {})));
      }
      const counts = await Promise.all(cluster.nodes.map(({ admin }) => timesRun(admin, "eval(?:sha)?")));
      const toRow = (count: number) => ({ Scripts: count, "% of all": (100 * count) / sum(counts) });
      return { "The busiest": toRow(Math.max(...counts)), "The least busy": toRow(Math.min(...counts)) };
    } finally {
      client.disconnect();
      await cluster.stop();
    }
  },
};

export const REPLICAS = [order, hotItem, firstCall, spread];
