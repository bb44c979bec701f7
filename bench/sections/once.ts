import { setTimeout as sleep } from "node:timers/promises";
import { createLocks, type Locks } from "lockstile";
import { buildRelease } from "../../test/support/release.js";
import { connectLocks, countedRestClient } from "../clients.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

type Row = Figures[string];
type Cost = { Requests: number; Billed: number };

const ROUND_TRIP = 20;
const LONE_CALLS = 15;
const SHARING = { callers: 100, work: 2000 };
const TAKING_TURNS = { callers: 32, callsEach: 4, work: 20 };

/** Counts the requests of clients, and what Redis bills, from `start` on. */
function meter(rig: Rig) {
  let requests = 0;
  // The streams that were closed last are still on their way.
  const settle = () => sleep(100);
  return {
    count: () => void requests++,
    async start() {
      await settle();
      await rig.resetCounts();
      requests = 0;
    },
    async costOfEach(calls: number): Promise<Cost> {
      await settle();
      return { Requests: requests / calls, Billed: (await rig.billed()) / calls };
    },
  };
}

const times = <Result>(length: number, call: (index: number) => Promise<Result>): Promise<Result[]> =>
  Promise.all(Array.from({ length }, (_, index) => call(index)));

async function alone(rig: Rig, create: typeof createLocks, keyOf: (call: number) => number): Promise<Cost> {
  const { count, start, costOfEach } = meter(rig);
  const locks = create({ redis: countedRestClient(await rig.endpoint(ROUND_TRIP), count) });
  await rig.reset();
  await locks.once(keyOf(-1), () => "value");
  await start();
  for (let call = 0; call < LONE_CALLS; call++) await locks.once(keyOf(call), () => "value");
  return costOfEach(LONE_CALLS);
}

async function besideRelease(
  rig: Rig,
  released: typeof createLocks,
  keyOf: (call: number) => number,
): Promise<Row> {
  const before = await alone(rig, released, keyOf);
  return {
    ...(await alone(rig, createLocks, keyOf)),
    "Requests in 0.3.0": before.Requests,
    "Billed in 0.3.0": before.Billed,
  };
}

async function share(rig: Rig, { oneClient, push }: { oneClient: boolean; push: boolean }): Promise<Row> {
  const { count, start, costOfEach } = meter(rig);
  const endpoint = await rig.endpoint(ROUND_TRIP);
  const connect = () => connectLocks(endpoint, { push, count });
  const shared = connect();
  await times(SHARING.callers, (index) => connect().once(index, () => null));
  await rig.reset();
  await start();

  const endsOfWork: number[] = [];
  async function work(): Promise<string> {
    await sleep(SHARING.work);
    endsOfWork.push(performance.now());
    return "value";
  }
  await times(SHARING.callers, () => (oneClient ? shared : connect()).once("value", work));
  const [endOfWork, ...more] = endsOfWork;
  if (!endOfWork || more.length) throw new Error(`The work ran ${endsOfWork.length} times`);
  const lastAnswer = performance.now() - endOfWork;
  return { ...(await costOfEach(SHARING.callers)), "Last answer, ms after the work": lastAnswer };
}

type Call = (locks: Locks, id: string, work: () => Promise<string>) => Promise<string>;

/** Each caller has a client of its own, and makes its next call when the last one has ended. */
async function takeTurns(rig: Rig, call: Call): Promise<Cost> {
  const { callers, callsEach, work } = TAKING_TURNS;
  const { count, start, costOfEach } = meter(rig);
  const endpoint = await rig.endpoint(ROUND_TRIP);
  const connect = () => connectLocks(endpoint, { count, wait: "1m" });
  await rig.reset();
  await call(connect(), "warm-up", async () => "");
  await start();

  await times(callers, async (caller) => {
    const locks = connect();
    for (let turn = 0; turn < callsEach; turn++) {
      const id = `${caller}.${turn}`;
      const answer = await call(locks, id, () => sleep(work, id));
      if (answer !== id) throw new Error(`The request ${id} got the answer of ${answer}`);
    }
  });
  return costOfEach(callers * callsEach);
}

export const once: Section = {
  name: "once",
  subject: "For each call",
  columns: {
    Requests: 1,
    Billed: 1,
    "Requests in 0.3.0": 1,
    "Billed in 0.3.0": 1,
    "Billed, against `run`": 2,
    "Last answer, ms after the work": 0,
  },
  async measure(rig) {
    const released = (await buildRelease("0.3.0")).createLocks;
    const byRun = await takeTurns(rig, (locks, _, work) => locks.run("hot", work));
    const byOnce = await takeTurns(rig, (locks, id, work) => locks.once("hot", { id }, work));
    return {
      "A stored result": await besideRelease(rig, released, () => 0),
      "A first call": await besideRelease(rig, released, (call) => call),
      "100 callers behind 2 s of work, a client each": await share(rig, { oneClient: false, push: true }),
      "The same, no push": await share(rig, { oneClient: false, push: false }),
      "The same on one client": await share(rig, { oneClient: true, push: true }),
      "The same on one client, no push": await share(rig, { oneClient: true, push: false }),
      "32 callers on one key, 20 ms of work, by `run`": byRun,
      "The same by `once`, with different ids": {
        ...byOnce,
        "Billed, against `run`": byOnce.Billed / byRun.Billed,
      },
    };
  },
};
