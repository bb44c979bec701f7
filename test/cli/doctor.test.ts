import { Redis } from "@upstash/redis";
import { startLocalUpstash } from "lockstile/local";
import { describe, expect, onTestFinished, test } from "vitest";
import { scripts as commandScripts } from "../../src/cli/lua.generated.js";
import { scripts as coreScripts } from "../../src/core/lua.generated.js";
import { startProxy } from "../support/proxy.js";
import { startRedisServer } from "../support/redis-server.js";
import { useStore } from "../support/store.js";
import { doctor, envOf, lockstile } from "./support.js";

const store = useStore();
const scripts = { ...coreScripts, ...commandScripts };

describe("on a sound database", () => {
  test("passes, runs every script, and leaves the database as it was", async () => {
    await using _ = await store.locks.acquire("lock", { ttl: "10m" });
    const before = (await store.redis.keys("*")).sort();
    const proxy = await startProxy(store);
    const { code, ok, named, failed } = await doctor(proxy.url, store.token);

    expect({ code, ok, failed }).toEqual({ code: 0, ok: true, failed: [] });
    expect(named.push.status).toBe("ok");
    expect(named.compiler).toMatchObject({ status: "ok", detail: expect.stringContaining("gets right") });
    expect(named["round trip"].detail).toMatch(/^\d+\.\d ms from here/);
    expect(proxy.requests).toEqual(expect.arrayContaining(Object.values(scripts).map(({ name }) => name)));
    expect(proxy.requests).not.toContain("scan");
    expect((await store.redis.keys("*")).sort()).toEqual(before);
  });

  test("warns of variables that the SDK would choke on", async () => {
    const { code, stdout } = await lockstile(["doctor"], {
      env: envOf({ url: `"${store.url}"`, token: store.token }),
    });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^warning +variables +Quotes .* UPSTASH_REDIS_REST_URL\.\n +.*Remove them\.$/m);
    expect(stdout).toMatch(/Locks work on this database, but see the warnings\.\n$/);
  });

  test("cleans up after Ctrl-C", async () => {
    const interrupt = new AbortController();
    const onOutput = ({ stdout }) => /ok +lock /.test(stdout) && interrupt.abort();
    const { code, stdout } = await lockstile(["doctor"], {
      env: envOf(store),
      interrupt: interrupt.signal,
      onOutput,
    });
    expect([code, stdout]).toEqual([130, expect.stringMatching(/skipped +queue.*Stopped before the end/s)]);
    expect(await store.redis.dbsize()).toBe(0);
  });
});

test.runIf(process.env.TEST_ENGINE === "redis")("warns when eviction is on", async () => {
  const engine = await startRedisServer();
  onTestFinished(() => engine.stop());
  const { url, token, close } = await startLocalUpstash({ redisUrl: engine.url });
  onTestFinished(close);
  expect((await doctor(url, token)).named.eviction.status).toBe("ok");
  await new Redis({ url, token }).exec(["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]);
  expect((await doctor(url, token)).named.eviction).toMatchObject({
    status: "warning",
    detail: "The eviction policy is volatile-lru.",
  });
});
