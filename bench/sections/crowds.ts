import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { isLockError, type LockOptions, path } from "lockstile";
import { connectLocks } from "../clients.js";
import type { Rig } from "../rig.js";
import type { Section } from "../section.js";

const ROUND_TRIP = 20;
const DYING = { callers: 24, every: 1000, killedAfter: 3000, firstHold: 4000 };
const FAN_OUT = { tasks: 1200, limit: 10, work: 20 };

/** Callers that a platform kills at a fixed age, behind one holder who keeps the key for longer than that. */
async function servedOfTheDying(rig: Rig): Promise<number> {
  const endpoint = await rig.endpoint(ROUND_TRIP);
  await rig.reset();
  const holder = await connectLocks(endpoint).acquire("hot");
  const released = sleep(DYING.firstHold).then(holder.release);
  let served = 0;
  async function call(index: number): Promise<void> {
    await sleep(index * DYING.every);
    const killed = AbortSignal.timeout(DYING.killedAfter);
    const locks = connectLocks(endpoint, { isDead: () => killed.aborted });
    // The signal only ends what is left of the call in this process: its store hears nothing more.
    await locks.run("hot", { signal: killed }, () => served++).catch(() => {});
  }
  await Promise.all([released, ...Array.from({ length: DYING.callers }, (_, index) => call(index))]);
  return served;
}

async function fanOut(rig: Rig): Promise<{ sockets: number; requests: number }> {
  // An endpoint that nothing else uses, so that every socket to it is a new one.
  const endpoint = await rig.endpoint(ROUND_TRIP + 1);
  let [requests, open, mostOpen] = [0, 0, 0];
  const onSocket = (message: unknown): void => {
    mostOpen = Math.max(mostOpen, ++open);
    (message as { socket: Socket }).socket.once("close", () => open--);
  };
  const locks = connectLocks(endpoint, { count: () => requests++, wait: "2m" });
  await rig.reset();
  subscribe("net.client.socket", onSocket);
  const task = (): Promise<void> => locks.run("api", { limit: FAN_OUT.limit }, () => sleep(FAN_OUT.work));
  await Promise.all(Array.from({ length: FAN_OUT.tasks }, task));
  unsubscribe("net.client.socket", onSocket);
  return { sockets: mostOpen, requests: requests / FAN_OUT.tasks };
}

/** Billed commands for each of `count` callers who wait in vain, with a client each. */
async function refused(
  rig: Rig,
  count: number,
  key: (index: number) => Parameters<typeof path>,
  options?: LockOptions,
) {
  const endpoint = await rig.endpoint(ROUND_TRIP);
  await rig.reset();
  const holder = await connectLocks(endpoint).acquire("hot", { ttl: "1m" });
  await rig.resetCounts();
  async function waitInVain(index: number): Promise<void> {
    const outcome: unknown = await connectLocks(endpoint)
      .acquire(path(...key(index)), options)
      .catch((error) => error);
    if (!isLockError(outcome, "LOCK_BUSY")) throw new Error("A caller was not refused", { cause: outcome });
  }
  await Promise.all(Array.from({ length: count }, (_, index) => waitInVain(index)));
  // The streams that were closed last are still on their way.
  await sleep(100);
  const billed = await rig.billed();
  await holder.release();
  return billed / count;
}

export const crowds: Section = {
  name: "crowds",
  subject: "Crowd",
  columns: { Result: 1 },
  async measure(rig) {
    const served = await servedOfTheDying(rig);
    const { sockets, requests } = await fanOut(rig);
    const figures = {
      "24 callers a second apart, each killed after 3 s, behind a holder of 4 s: served": served,
      "1,200 tasks of one process, `limit: 10`: most sockets open": sockets,
      "The same: requests for each task": requests,
      "A caller refused after the default wait: billed commands": await refused(rig, 1, () => ["hot"]),
      "The same, each of 20": await refused(rig, 20, () => ["hot"]),
      "The same, each of 20 shared locks": await refused(rig, 20, () => ["hot"], { mode: "shared" }),
      "The same, each of 20 descendants": await refused(rig, 20, (index) => ["hot", index]),
    };
    return Object.fromEntries(Object.entries(figures).map(([row, Result]) => [row, { Result }]));
  },
};
