import { Redis as TcpRedis } from "ioredis";
import { createLocks, LockKeyError, path } from "lockstile";
import { expect, test } from "vitest";
import { resolveSettings } from "../../../src/core/lock/settings.js";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";

const store = useStore();

test.each([
  [undefined, /undefined/],
  [null, /null/],
  ["", /empty/],
  [Number.NaN, /NaN/],
  [true, /boolean/],
  [{ segments: ["a"] }, /object/],
  [[], /empty/],
  [["a", undefined], /undefined/],
  [[["a"]], /object/],
  ["é".repeat(513), /1024 bytes/],
])("the key %j is refused, not shared by all bad events", async (key, cause) => {
  const { locks, requests } = await startProxy(store);
  const error = await failure(locks.run(key, () => {}));
  expect(error).toBeInstanceOf(LockKeyError);
  expect(error).toMatchObject({
    code: "LOCK_BAD_KEY",
    statusCode: 400,
    message: expect.stringMatching(cause),
  });
  expect(requests).toEqual([]);
});

test.each([[[]], [["a", undefined]], [["a", ""]]])("path(...%j) is refused", (segments) => {
  expect(() => path(...segments)).toThrow(LockKeyError);
});

test.each([
  [{ ttl: 30 }, /ttl .*100 ms/],
  [{ ttl: "30" }, /ttl/],
  [{ ttl: "1,5s" }, /ttl/],
  [{ ttl: Infinity }, /ttl/],
  [{ wait: -1 }, /wait/],
  [{ minHold: Number.NaN }, /minHold/],
  [{ minHold: 60 }, /minHold .*100 ms/],
  [{ deadline: 5000 }, /deadline .*epoch/],
  [{ deadline: Date.now() / 1000 }, /deadline .*epoch/],
  [{ mode: "read" }, /mode/],
  [{ limit: 0 }, /limit/],
  [{ limit: 1.5 }, /limit/],
  [{ limit: 2, mode: "shared" }, /limit/],
  [{ deadline: new Date() }, /deadline/],
  [{ label: 7 }, /label/],
  [{ read: "stock" }, /read/],
  [{ signal: new AbortController() }, /signal/],
  [{ timeout: 100 }, /timeout/],
  [{ expire: 100 }, /expire/],
  [null, /options/],
])("the options %j are a TypeError that names the cause", async (options, cause) => {
  const error = await failure(store.locks.acquire("a", options));
  expect(error).toBeInstanceOf(TypeError);
  expect(error.message).toMatch(cause);
});

test("calls refuse what does not apply to them", async () => {
  await expect(store.locks.tryAcquire("a", { wait: 5 })).rejects.toThrow(/wait/);
  await expect(store.locks.acquire(["a", "b"], { limit: 2 })).rejects.toThrow(/one key/);
  await expect(store.locks.run("a", {})).rejects.toThrow(/work/);
  await expect(store.locks.forceRelease("a", { tokens: ["7"] })).rejects.toThrow(/tokens/);
  expect(() => createLocks({})).toThrow(/redis/);
  expect(() => createLocks({ redis: new TcpRedis({ lazyConnect: true }) })).toThrow(/@upstash\/redis/);
  expect(() => createLocks({ redis: store.redis, prefix: "" })).toThrow(/prefix/);
  expect(() => createLocks({ redis: store.redis, prefx: "a" })).toThrow(/prefx/);
});

test("durations are read as people write them", () => {
  const read = (ttl) => resolveSettings({ ttl }).ttl;
  expect([250, "250ms", "1.5s", " 5 s ", "2m", "1h", "1d"].map(read)).toEqual([
    250, 250, 1500, 5000, 120_000, 3_600_000, 86_400_000,
  ]);
  expect(resolveSettings({ minHold: "0s" })).toEqual(resolveSettings({ minHold: 0 }));
});

test("a prefix that the application also uses leaves its own counter alone", async () => {
  await store.redis.set("app:counter", "41");
  await createLocks({ redis: store.redis, prefix: "app" }).run("a", () => {});
  expect(await store.redis.get("app:counter")).toBe("41");
});
