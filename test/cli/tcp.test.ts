import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { Cluster, Redis } from "ioredis";
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { startCluster } from "../failover/servers.js";
import { freePort, startRedisServer } from "../support/redis-server.js";
import { useStore } from "../support/store.js";
import { envOf, lockstile } from "./support.js";

const store = useStore();
const PASSWORD = "s3cret/@";
const keysIn = ({ stdout }) => JSON.parse(stdout).map(({ key }) => key.join(" "));

function expectHealthy({ code, stdout }) {
  const { checks } = JSON.parse(stdout);
  expect(checks.filter(({ status }) => ["failed", "skipped"].includes(status))).toEqual([]);
  expect([code, checks.find(({ name }) => name === "push").status]).toEqual([0, "ok"]);
}

test.each([
  [["--redis-url", `https://:${PASSWORD}@127.0.0.1`], {}, /^lockstile: --redis-url must look like redis:/],
  [["--redis-url="], {}, /^lockstile: --redis-url must look like redis:/],
  [[], { REDIS_URL: "127.0.0.1:6379" }, /^lockstile: REDIS_URL must look like redis:/],
  [[], { REDIS_URL: "redis://:s3cret%@127.0.0.1:1" }, /^lockstile: REDIS_URL .* Write % as %25/],
  [[], { REDIS_URL: "redis://:s3cret@127.0.0.1:1/shop" }, /^lockstile: REDIS_URL .* database by number/],
  [[], { REDIS_URL: "redis://:s3cret@127.0.0.1:1?keyPrefix=a" }, /^lockstile: REDIS_URL .* keyPrefix/],
])("what is no Redis URL is refused in case %#, unquoted", async (args, env, cause) => {
  const { code, stderr } = await lockstile(["ls", ...args], { env });
  expect([code, stderr]).toEqual([2, expect.stringMatching(cause)]);
  expect(stderr).not.toContain("s3cret");
});

test("a Redis that is not there gets one line and exit code 3", async () => {
  const result = await lockstile(["ls", "--redis-url", `redis://127.0.0.1:${await freePort()}`]);
  expect(result).toEqual({
    code: 3,
    stdout: "",
    stderr: expect.stringMatching(/^lockstile: .*ECONNREFUSED.*\n$/),
  });
});

describe("without ioredis", () => {
  let folder;
  afterAll(() => rmSync(folder, { recursive: true }));
  // The command alone, far from any node_modules. Only the Upstash SDK is built in.
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "lockstile-cli-"));
    await build({
      entryPoints: ["src/cli/main.ts"],
      outdir: folder,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      platform: "node",
      format: "esm",
      target: "node20",
      external: ["ioredis", "redis", "js-redis-server", "lua-redis-wasm"],
    });
  });
  const run = (args, env) =>
    promisify(execFile)(process.execPath, [join(folder, "main.mjs"), ...args], { env }).catch(
      (error) => error,
    );

  test("REST works, and goes before REDIS_URL", async () => {
    const env = { ...envOf(store), REDIS_URL: "redis://127.0.0.1:1" };
    expect(await run(["ls", "--json"], env)).toEqual({ stdout: "[]\n", stderr: "" });
  });

  test("a Redis URL says what to install", async () => {
    const { code, stderr } = await run(["ls", "--redis-url", "redis://127.0.0.1:1"], {});
    expect([code, stderr]).toEqual([2, expect.stringMatching(/npm install .*ioredis\n$/)]);
  });
});

describe.runIf(process.env.TEST_ENGINE === "redis")("on a Redis with a password", () => {
  let server;
  let url;
  let client;
  let locks;
  beforeAll(async () => {
    server = await startRedisServer({ args: ["--requirepass", PASSWORD] });
    url = `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${server.port}/2`;
    client = new Redis(url);
    locks = createLocks({ redis: overTcp(client) });
  });
  beforeEach(() => client.flushall());
  afterAll(async () => {
    client.disconnect();
    await server.stop();
  });

  test("--redis-url goes before the variables, and shows and breaks a lock", async () => {
    await using lease = await locks.acquire("job", { label: "nightly" });
    const run = (...args) => lockstile([...args, "--redis-url", url], { env: envOf(store) });
    expect(keysIn(await run("ls", "--json"))).toEqual(["job"]);
    expect((await run("inspect", "job")).stdout).toContain(`${lease.token}  "nightly"`);
    expect((await run("release", "job", "-y")).code).toBe(0);
    expect((await locks.inspect("job")).holders).toEqual([]);
  });

  test("REDIS_URL is used when nothing else is set, and the command says so", async () => {
    await using _ = await locks.acquire("job");
    const result = await lockstile(["ls", "--json"], { env: { REDIS_URL: `"${url}"\r` } });
    expect(keysIn(result)).toEqual(["job"]);
    expect(result.stderr).toBe(`Using the Redis at 127.0.0.1:${server.port}, from REDIS_URL.\n`);
  });

  test("doctor passes, leaves nothing, and its process ends", async () => {
    const args = ["--import=tsx", "src/cli/main.ts", "doctor", "--json"];
    const { stdout } = await promisify(execFile)(process.execPath, args, { env: { REDIS_URL: url } });
    expectHealthy({ code: 0, stdout });
    expect(await client.dbsize()).toBe(0);
  });

  test.each([
    ["a wrong password", () => url.replace("s3cret", "s3cret-not"), /WRONGPASS/],
    ["no password", () => server.url, /NOAUTH/],
    ["a database that does not exist", () => url.replace(/2$/, "99"), /DB index is out of range/],
  ])("%s is named, and no password is shown", async (_, urlOf, cause) => {
    const result = await lockstile(["ls", "--redis-url", urlOf()]);
    expect(result).toEqual({ code: 3, stdout: "", stderr: expect.stringMatching(cause) });
    expect(result.stderr).not.toContain("s3cret");
  });
});

describe.runIf(process.env.TEST_ENGINE === "redis")("on Redis Cluster", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
    return cluster.stop;
  });

  test("every node's URL leads to the locks", async () => {
    const client = new Cluster([cluster.url]);
    onTestFinished(() => client.disconnect());
    await using _ = await createLocks({ redis: overTcp(client), prefix: "{app}" }).acquire("job");
    for (const { url } of cluster.nodes) {
      expect(keysIn(await lockstile(["ls", "--json", "--prefix", "{app}", "--redis-url", url]))).toEqual([
        "job",
      ]);
    }
  });

  test("doctor passes", async () => {
    expectHealthy(await lockstile(["doctor", "--json", "--prefix", "{app}", "--redis-url", cluster.url]));
  });

  test("a cluster that is down gets one line and exit code 3", async () => {
    const folder = mkdtempSync(join(tmpdir(), "lockstile-cli-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const args = ["--dir", folder, "--cluster-enabled", "yes", "--cluster-port", `${await freePort()}`];
    const withoutSlots = await startRedisServer({ args });
    onTestFinished(() => withoutSlots.stop());
    expect(await lockstile(["ls", "--prefix", "{app}", "--redis-url", withoutSlots.url])).toEqual({
      code: 3,
      stdout: "",
      stderr: expect.stringMatching(
        /^lockstile: Cannot use the Redis Cluster at 127.0.0.1:\d+: it is down.*\n$/,
      ),
    });
  });

  test("a prefix with half a hash tag is refused", async () => {
    const { code, stderr } = await lockstile(["ls", "--prefix", "{app", "--redis-url", cluster.url]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/must start a hash tag.*--prefix/)]);
  });
});
