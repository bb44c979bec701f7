// The `lockstile` command on a primary with a replica, on a server that evicts, and on a cluster.
import { path } from "lockstile";
import { beforeAll, describe, expect, test } from "vitest";
import { envOf, lockstile } from "../cli/support.js";
import { eventually, startCluster, startNode, startPair } from "./servers.js";
import { scene } from "./support.js";

const overTcp = ({ url }) => ({ REDIS_URL: url });
const overRest = ({ rest }) => envOf(rest);

/** What doctor prints for one check. It is interrupted after that. */
async function lineOf(name, env) {
  const line = new RegExp(`^\\w+ +${name}  .*(\\n {26}.*)?`, "m");
  const interrupt = new AbortController();
  const onOutput = ({ stdout }) => line.test(stdout) && interrupt.abort();
  const { stdout, stderr } = await lockstile(["doctor"], { env, interrupt: interrupt.signal, onOutput });
  return line.exec(stdout)?.[0] ?? stderr;
}

describe("doctor says that", { timeout: 180_000 }, () => {
  test("a replica confirms, and then that it is listed and does not", async (context) => {
    const pair = await scene(context).keep(startPair());
    for (const way of [overTcp, overRest])
      expect(await lineOf("replicas", way(pair))).toMatch(/^ok .*A replica confirms/);

    pair.primary.hop.isCutOff = true;
    expect(await lineOf("replicas", overRest(pair))).toMatch(
      /^warning .*is listed, but did not confirm.*failover can lose/s,
    );
    const { code, stdout } = await lockstile(["doctor"], { env: overTcp(pair) });
    expect(stdout).toMatch(
      /^failed +replicas +A replica is listed.*\n +Calls fail with LockUnavailableError/m,
    );
    expect([code, stdout]).toEqual([1, expect.stringMatching(/^skipped +lock +Needs replicas/m)]);
  });

  test("a replica is too slow for calls to succeed", async (context) => {
    const pair = await scene(context).keep(startPair({ lag: 1500 }));
    for (const way of [overTcp, overRest])
      expect(await lineOf("replicas", way(pair))).toMatch(/^failed .*1250 ms.*Calls fail.*replicas: 0/s);
  });

  test("there is no replica", async (context) => {
    const node = await scene(context).keep(startNode());
    expect(await lineOf("replicas", overTcp(node))).toMatch(/^ok .*There is no replica/);
  });

  test("WAIT is refused, which stops locks only where there is a replica", async (context) => {
    const { keep, locksOn } = scene(context);
    const pair = await keep(startPair());
    const lock = async () =>
      (await locksOn("ioredis", pair, { wait: 0 })).locks.run(crypto.randomUUID(), () => "ran");
    await pair.primary.admin.acl("SETUSER", "default", "-wait");
    expect(await lineOf("replicas", overTcp(pair))).toMatch(/^failed .*WAIT is refused: NOPERM/);
    await expect(lock()).rejects.toMatchObject({ code: "LOCK_UNAVAILABLE" });

    await pair.replica.crash();
    await eventually("the replica is gone", async () =>
      (await pair.primary.admin.info()).includes("connected_slaves:0"),
    );
    expect(await lineOf("replicas", overTcp(pair))).toMatch(/^warning .*WAIT is refused: NOPERM/);
    expect(await lock()).toBe("ran");
  });

  test("a server that evicts will stop granting locks, and then that it has", async (context) => {
    const node = await scene(context).keep(
      startNode({ maxmemory: "200mb", "maxmemory-policy": "volatile-lru" }),
    );
    expect(await lineOf("eviction", overTcp(node))).toMatch(
      /^warning .*volatile-lru, and memory is \d% full.*Once its/s,
    );
    await node.admin.setrange("filler", 40_000_000, "x");
    const used = Number(/used_memory:(\d+)/.exec(await node.admin.info("memory"))[1]);
    await node.admin.config("SET", "maxmemory", Math.round(used / 0.93));
    expect(await lineOf("eviction", overTcp(node))).toMatch(
      /^failed .*memory is 9\d% full.*No lock is granted/s,
    );
  });
});

describe("on a cluster", { timeout: 180_000 }, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ replicas: true });
    return cluster.stop;
  }, 180_000);
  const hostOf = (at) => `127.0.0.1:${cluster.nodes[at].port}`;
  const sizes = () => Promise.all(cluster.nodes.map(({ admin }) => admin.dbsize()));

  describe.each(["lockstile", "{a}"])("under the prefix %s", (prefix) => {
    const run = (...args) => lockstile([...args, "--prefix", prefix], { env: overTcp(cluster) });
    const json = async (...args) => JSON.parse((await run("--json", ...args)).stdout);
    const isSpread = prefix === "lockstile";

    test("doctor passes, names each primary that can have a lock, and leaves nothing", async () => {
      await Promise.all(cluster.nodes.map(({ admin }) => admin.flushall()));
      const { ok, checks } = await json("doctor");
      expect([ok, checks.filter(({ status }) => ["failed", "skipped"].includes(status))]).toEqual([true, []]);
      for (const name of ["replicas", "eviction", ...(isSpread ? ["primaries"] : [])]) {
        const { status, detail } = checks.find((check) => check.name === name);
        const hosts = (isSpread ? [0, 1, 2] : [2]).map(hostOf);
        expect([status, detail.match(/127[\d.]+:\d+/g).sort()]).toEqual(["ok", hosts.sort()]);
      }
      expect(await sizes()).toEqual([0, 0, 0]);
    });

    test("ls, inspect, release and result reach every key", async (context) => {
      const { locks } = await scene(context).locksOn("ioredis", cluster, { prefix });
      const keys = ["a", "b", "c"];
      for (const key of keys) {
        await locks.reservation([`{${key}}1`, `{${key}}2`], "cart").take({ for: "10m" });
        await locks.reservation(path(key, "seat"), "cart").take({ for: "10m", label: key });
        await locks.once(`{${key}}:order`, { name: "pay" }, () => "paid");
      }
      expect((await sizes()).map(Boolean)).toEqual([isSpread, isSpread, true]);
      expect(await json("ls")).toHaveLength(9);
      for (const key of keys) {
        expect((await json("inspect", key)).blockedBy).toMatchObject([{ key: [key, "seat"], label: key }]);
        expect((await json("release", `{${key}}1`, "-y")).stranded).toEqual([[`{${key}}2`]]);
        const result = ["result", `{${key}}:order`, "--name=pay"];
        expect(await json(...result, "--forget")).toMatchObject({ state: "answered", forgotten: true });
        expect((await json(...result)).state).toBe("unknown");
      }
      expect(await json("ls")).toHaveLength(6);
    });
  });

  test("doctor names the one primary whose replica does not confirm", async ({ onTestFinished }) => {
    cluster.nodes[1].hop.isCutOff = true;
    onTestFinished(() => cluster.nodes[1].recover());
    const line = await lineOf("replicas", overTcp(cluster));
    expect(line).toMatch(/^failed .*A replica confirms/);
    expect(line).toMatch(new RegExp(`[. ] ${hostOf(1)}: A replica is listed`));
  });
});
