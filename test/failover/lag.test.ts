// A replica that is far behind, and then takes over. All settings are the defaults.
import { isLockError } from "lockstile";
import { describe, test } from "vitest";
import { eventually, startCluster, startPair } from "./servers.js";
import { HOSTED_PROXY, speakAs, upstash } from "./servers-hosted.js";
import { loadScripts, scene } from "./support.js";

/** The last two list no replica that could be believed, so a process must find it by WAIT. */
const WAYS = [
  ["REST", "REST"],
  ["TCP", "ioredis"],
  ["Upstash's TCP port", "node-redis", upstash()],
  ["a hosted proxy", "ioredis", HOSTED_PROXY],
];

const order = (name) => (locks) =>
  locks.run(`{a}:${name}`, (lease) => lease.commit([["RPUSH", "{a}:orders", name]], { release: true }));

const isServed = (call) =>
  call.then(
    () => true,
    (error) => (isLockError(error) ? false : Promise.reject(error)),
  );

describe.concurrent.each(WAYS)("over %s", (_, way, dialect) => {
  async function start(context) {
    const { keep, replicatedLocks, inColdProcess } = scene(context);
    const pair = await keep(startPair());
    await loadScripts(pair.primary);
    if (dialect) await keep(speakAs(dialect, pair.address));
    const { locks } = await replicatedLocks(way, pair, { wait: undefined });
    const isListed = way !== "REST" && !dialect;
    await eventually(
      "it is noted",
      async () => isListed || pair.replica.admin.exists("lockstile:replicated"),
    );
    return { pair, warm: (act) => act(locks), cold: (act) => inColdProcess(way, pair, act) };
  }

  test.for([150, 700, 1800])(
    "a replica %i ms behind has each order that is confirmed",
    async (lag, context) => {
      const { pair, ...processes } = await start(context);
      const { replica } = pair;
      const stored = () => replica.admin.lrange("{a}:orders", 0, -1);
      const [confirmed, toldTooSoon] = [[], []];
      pair.primary.hop.lag = lag;
      let isOpen = true;
      const tries = { warm: 0, cold: 0 };
      const buyers = ["warm", "warm", "cold", "cold"].map(async (kind) => {
        while (isOpen) {
          const name = `${kind} ${++tries[kind]}`;
          if (!(await isServed(processes[kind](order(name))))) continue;
          confirmed.push(name);
          if (!(await stored()).includes(name)) toldTooSoon.push(name);
        }
      });
      const hasSold = (kind) => confirmed.filter((name) => name.startsWith(kind)).length >= 2;
      try {
        // Calls that the replica is too slow for fail, and take longer than it takes to give a missing one up.
        await eventually("the sale has run", () =>
          lag > 1000 ? tries.warm > 2 && tries.cold > 4 : hasSold("warm") && hasSold("cold"),
        );
        await pair.failOver("crash");
      } finally {
        isOpen = false;
        await Promise.all(buyers);
      }
      const survived = await stored();
      const lost = confirmed.filter((name) => !survived.includes(name));
      context.expect({ lost, toldTooSoon }).toEqual({ lost: [], toldTooSoon: [] });
    },
  );

  test("cold processes are served again once the replica is gone for good", async (context) => {
    const { pair, cold } = await start(context);
    await pair.replica.crash();
    const shortCall = (locks) => locks.run(crypto.randomUUID(), { deadline: Date.now() + 2000 }, () => {});
    await eventually("a call is served", () => isServed(cold(shortCall)));
    context.expect(await pair.primary.admin.exists("lockstile:replicated")).toBe(0);
  });
});

test.concurrent("a cluster whose user may not run INFO notes each primary's replica", async (context) => {
  const { keep, replicatedLocks, inColdProcess } = scene(context);
  const cluster = await keep(startCluster({ replicas: true }));
  const nodes = cluster.shards.flatMap(({ primary, replica }) => [primary, replica]);
  for (const { admin } of nodes)
    await admin.acl("SETUSER", "app", "on", "nopass", "~*", "&*", "+@all", "-info");
  const servers = { ...cluster, url: cluster.url.replace("//", "//app:any@") };
  const { locks } = await replicatedLocks("ioredis", servers);
  const { primary, replica } = cluster.shards[0];
  await eventually("it is noted", async () => {
    await locks.run("b", () => {});
    return (await primary.admin.keys("lockstile:replicated*")).length === 1;
  });
  primary.hop.lag = 400;
  // Another tag on the same primary.
  await inColdProcess("ioredis", servers, (cold) =>
    cold.run("f", { wait: "40s" }, (lease) => lease.commit([["SET", "sold:{f}", 1]], { release: true })),
  );
  context.expect(await replica.admin.keys("sold:*")).toEqual(["sold:{f}"]);
});
