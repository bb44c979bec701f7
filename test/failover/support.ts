import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { scripts } from "../../src/core/lua.generated.js";
import { LIBRARIES } from "../tcp/clients.js";
import { eventually } from "./servers.js";

export const WAYS = ["REST", "ioredis", "node-redis"];

function openClient(way, servers) {
  const library = LIBRARIES[way];
  if (servers.sentinels) return library.connectSentinel(servers);
  return library[servers.shards ? "connectCluster" : "connect"](servers.url);
}

async function connectCold(way, servers) {
  if (way !== "REST") {
    const client = await openClient(way, servers);
    return { redis: overTcp(client), end: () => LIBRARIES[way].close(client) };
  }
  // The library shares what it knows among the clients of one address, and a client with its own requester has none.
  const { client } = new Redis(servers.rest);
  let hasEnded = false;
  const unlessEnded = async (step) => (hasEnded ? new Promise(() => {}) : step());
  const request = (call) => unlessEnded(() => client.request(call)).then((reply) => unlessEnded(() => reply));
  const end = () => {
    hasEnded = true;
  };
  return { redis: new Redis({ request }), end };
}

/** Gives tests that run side by side their own clean-up. `keep` takes servers that are starting. */
export function scene({ onTestFinished }) {
  async function keep(starting) {
    const servers = await starting;
    onTestFinished(() => servers.stop());
    return servers;
  }

  /** Another process's way to the servers. */
  async function connect(way, servers) {
    if (way === "REST") return new Redis(servers.rest);
    const client = await openClient(way, servers);
    onTestFinished(() => LIBRARIES[way].close(client));
    return overTcp(client);
  }

  /** A process that knows nothing yet, does one thing and ends. Whatever it still sends or awaits is lost. */
  async function inColdProcess(way, servers, act, options = {}) {
    const { redis, end } = await connectCold(way, servers);
    return act(createLocks({ redis, onEvent() {}, ...options })).finally(end);
  }

  /** Locks that note what they hear of replicas in `statuses`. */
  async function locksOn(way, servers, options = {}) {
    const statuses = [];
    const onEvent = ({ type, status }) => type === "replicas" && statuses.push(status);
    const redis = await connect(way, servers);
    return { statuses, redis, locks: createLocks({ redis, wait: "40s", onEvent, ...options }) };
  }

  /** The same, once they know of the replica, which over REST can take more than one call. */
  async function replicatedLocks(way, servers, options = {}) {
    const made = await locksOn(way, servers, options);
    await eventually("the replica is found", async () => {
      await made.locks.run("a", () => {});
      return made.statuses.includes("confirming");
    });
    return made;
  }

  return { keep, connect, inColdProcess, locksOn, replicatedLocks };
}

export const loadScripts = ({ admin }) =>
  Promise.all(Object.values(scripts).map(({ text }) => admin.script("LOAD", text)));

export const timesRun = async ({ admin }, command) =>
  Number((await admin.info("commandstats")).match(`cmdstat_${command}:calls=(\\d+)`)?.[1] ?? 0);

/**
 * Sells by `run`, `transaction` and `once`, and reserves seats, before, during and after a failover. All keys are in
 * the slot of {a}. Resolves to what went wrong for the buyers.
 */
export async function sellThrough(locks, group, failOver) {
  const sell = locks.transaction({ name: "sell", key: () => "{a}:hot", captures: [] }, (order, tx) =>
    tx.write(["RPUSH", "{a}:orders", order]),
  );
  const record = (order) => [["RPUSH", "{a}:orders", order]];
  const faults = { twoHolders: 0, failed: [] };
  const runs = [];
  let isHeld = false;
  const buy = {
    run: (order) =>
      locks.run("{a}:plain", async (lease) => {
        if (isHeld) faults.twoHolders++;
        isHeld = true;
        await lease.commit(record(order)).finally(() => {
          isHeld = false;
        });
      }),
    transaction: (order) => sell(order),
    once: (order) =>
      locks.once(`{a}:${order}`, (lease) => {
        runs.push(order);
        return lease.commit(record(order));
      }),
    seat: (order) => locks.reservation(`{a}:${order}`, "buyer").take({ for: "10m", wait: "40s" }),
  };

  const confirmed = { run: [], transaction: [], once: [], seat: [] };
  let isOpen = true;
  async function buyer(kind, index) {
    for (let number = 0; isOpen; number++) {
      const order = `${kind}-${index}-${number}`;
      await buy[kind](order).then(
        () => confirmed[kind].push(order),
        // A failover that outlasts a commit's tries leaves its caller without an answer, which is the truth.
        (error) =>
          error.applied === "unknown" ||
          faults.failed.push(`${order}: ${error.message} ${error.reason ?? ""}`),
      );
    }
  }
  function twoMoreOfEach() {
    const goals = Object.values(confirmed).map((orders) => [orders, orders.length + 2]);
    return eventually("each kind is served", () => goals.every(([orders, goal]) => orders.length >= goal));
  }
  const buyers = ["run", "run", "transaction", "transaction", "transaction", "once", "seat"].map(buyer);
  try {
    await twoMoreOfEach();
    await failOver();
    await twoMoreOfEach();
  } finally {
    isOpen = false;
    await Promise.all(buyers);
  }

  const stored = await group.primary.admin.lrange("{a}:orders", 0, -1);
  const { seat: seats, ...orders } = confirmed;
  await Promise.all(orders.once.map((order) => buy.once(order)));
  const holders = await Promise.all(seats.map(async (seat) => (await locks.inspect(`{a}:${seat}`)).holders));
  const twice = (all) => all.filter((order, at) => all.indexOf(order) !== at);
  return {
    ...faults,
    lost: Object.values(orders)
      .flat()
      .filter((order) => !stored.includes(order)),
    storedTwice: twice(stored),
    ranTwice: twice(runs),
    seatsLost: seats.filter((_, at) => !holders[at].length),
  };
}

export const NO_FAULTS = {
  lost: [],
  storedTwice: [],
  ranTwice: [],
  seatsLost: [],
  twoHolders: 0,
  failed: [],
};
