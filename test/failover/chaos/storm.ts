// One group of servers, which fails over again and again under a sale.
import { setTimeout as sleep } from "node:timers/promises";
import { createLocks, isLockError } from "lockstile";
import { eventually, startCluster, startPair, startSentinelGroup } from "../servers.js";
import { scene } from "../support.js";
import { audit } from "./audit.js";
import { insist, key, Sale } from "./sale.js";

export const LAG = 20;
/** A replica whose lag rises and falls passes through these, and takes over at one of the first three. */
export const TIDE = [150, 700, 1800, 700, 150, LAG];
/** Longer than it takes to give a missing replica up. */
const TIME_AT_EACH_LAG = 4000;
const INSTANCES = 2;
/** The first call after this long asks the server again. */
const TIME_TO_FIND_OVER_TCP = 1000;
const START = {
  "one address": startPair,
  Sentinel: startSentinelGroup,
  cluster: (options) => startCluster({ replicas: true, ...options }),
};

/** Resolves to the time by which each buyer had been served in a call that began after `since`. */
async function allServed({ sale, buyers }, since) {
  const firstOf = (name) =>
    sale.calls.find(({ buyer, began, result }) => buyer === name && began > since && result);
  await eventually("every buyer is served", () => buyers.every(firstOf));
  return Math.max(...buyers.map((name) => firstOf(name).ended));
}

/** Takes a lock, and keeps it until `end` is called. */
function hold({ sale, instances, holdErrors }, name) {
  let letGo;
  const isOver = new Promise((resolve) => {
    letGo = resolve;
  });
  const holding = { name, hasBegun: false };
  const done = insist(() =>
    instances[0].run(key(name), () => {
      holding.hasBegun = true;
      return sale.asHolder(name, () => isOver);
    }),
  ).catch((error) => holdErrors.push(error));
  holding.end = () => {
    letGo();
    return done;
  };
  return holding;
}

async function tryToEnter(sale, locks, name) {
  await insist(() => locks.run(key(name), { wait: 0 }, () => sale.asHolder(name, () => {}))).catch(
    (error) => isLockError(error, "LOCK_BUSY") || Promise.reject(error),
  );
}

async function passThrough({ group }, lags) {
  for (const lag of lags) {
    group.primary.hop.lag = lag;
    await sleep(TIME_AT_EACH_LAG);
  }
}

/** `lags` are those that the replica passes through first. */
async function failOver(stage, { how, lags = [] }, round) {
  const { sale, group, isControl, newLocks, hasGivenWay } = stage;
  sale.isRush = true;
  const early = hold(stage, `early-${round}`);
  await eventually("a lock is held", () => early.hasBegun);
  await allServed(stage, performance.now());
  const [tideBegan, former] = [performance.now(), group.primary];
  await passThrough(stage, lags);
  const soldInTide = sale.calls.filter(({ began, result }) => began > tideBegan && result);
  await sleep(Math.random() * 5 * LAG);

  if (how === "cut off") group.primary.hop.isCutOff = true;
  const late = hold(stage, `late-${round}`);
  // Whatever the machine's speed, the control is then told things that no replica has.
  if (isControl && how === "cut off") {
    await eventually("a lock is held", () => late.hasBegun);
    await allServed(stage, performance.now());
  }
  const struck = sale.calls.filter(({ ended }) => !ended).map(({ kind }) => kind);
  const { admin } = group.replica;
  const promoted = eventually("the replica is promoted", async () => (await admin.role())[0] === "master");
  const [upAt] = await Promise.all([promoted.then(() => performance.now()), group.failOver(how)]);
  const wasLate = hasGivenWay();
  former.hop.lag = LAG;

  // The control may stay with the old primary, or wait for a lease that the rollback has brought back.
  const servedAfter = isControl ? undefined : (await allServed(stage, upAt)) - upAt;
  sale.isRush = false;
  const newcomer = await newLocks();
  for (const { name } of [early, late]) await tryToEnter(sale, newcomer, name);
  await Promise.all([early.end(), late.end()]);
  return { how, lags, struck, soldInTide, servedAfter, wasLate };
}

/**
 * `hows` are the failovers, in order, and `tides` the lags before each. With those, half the buyers make each call in a
 * new process. A control has `replicas: 0`, and all else is left at its default.
 */
export async function runStorm({ layout, way, hows, tides = undefined, isControl = false }) {
  const endings = [];
  const { keep, connect, inColdProcess } = scene({ onTestFinished: (end) => endings.unshift(end) });
  // Another program may take a server's port before it starts.
  const start = () => START[layout]({ lag: LAG });
  const servers = await keep(start().catch(start).catch(start));
  const group = servers.shards?.[2] ?? servers;

  let lastStatus;
  function onEvent({ type, status }) {
    if (type === "replicas") lastStatus = status;
  }
  const newLocks = async () =>
    createLocks({ redis: await connect(way, servers), onEvent, ...(isControl && { replicas: 0 }) });
  // Over REST nothing tells a replica that is cut off from one that is gone, so the promise ends after 3 s.
  const hasGivenWay = () => way === "REST" && !tides && lastStatus === "gone";

  /** A replica protects a process only once that knows of it. */
  async function findReplica() {
    if (way === "REST") return eventually("the replica is found", () => lastStatus === "confirming");
    await sleep(TIME_TO_FIND_OVER_TCP);
    await allServed(stage, performance.now());
  }

  const sale = new Sale();
  const instances = await Promise.all(Array.from({ length: tides ? 1 : INSTANCES }, newLocks));
  const buyers = instances.flatMap((locks, instance) => sale.join(locks, instance));
  const stage = { sale, group, instances, buyers, isControl, newLocks, hasGivenWay, holdErrors: [] };
  try {
    const failovers = [];
    for (const [round, how] of hows.entries()) {
      if (round) await eventually("the old primary is a replica", () => group.restore().then(() => true));
      if (!isControl) await findReplica();
      if (tides && !round) buyers.push(...sale.joinCold((act) => inColdProcess(way, servers, act)));
      failovers.push(await failOver(stage, { how, lags: tides?.[round] }, round));
    }
    await sale.close();
    const survivor = { locks: await newLocks(), admin: group.primary.admin, holdErrors: stage.holdErrors };
    return { failovers, calls: sale.calls, damage: await audit(sale, survivor) };
  } finally {
    await sale.close();
    for (const end of endings) await end();
  }
}
