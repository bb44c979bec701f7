// The engine's limits fail a test even where the client swallows the error.
import { Redis } from "ioredis";
import { describe, expect, onTestFinished, test } from "vitest";
import { useStore } from "../support/store.js";
import { startGopher } from "./start.js";

const store = useStore();
const MB = 1024 * 1024;
const swallowed = (request) => request.catch(() => {});
const evaluate = (script, ...keys) => swallowed(store.redis.exec(["EVAL", script, keys.length, ...keys]));

function overTcp({ url } = store.gopher) {
  const client = new Redis(url, { retryStrategy: () => null }).on("error", () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

describe("a script that runs too long", () => {
  test.each([
    ["an endless loop", "while true do end", /too long: <string>:1: over \d+ steps/],
    [
      "one that catches errors",
      "while true do pcall(function() while true do end end) end",
      /over \d+ steps/,
    ],
    ["a loop of commands", "while true do redis.call('TIME') end", /over \d+ commands/],
  ])("is stopped and reported: %s", async (_, script, fault) => {
    await evaluate(script);
    await expect(store.gopher.check()).rejects.toThrow(fault);
    expect(await evaluate("return 1")).toBe(1);
  });

  test("is reported when it is stuck inside one call of Lua's library", async () => {
    const engine = await startGopher();
    await swallowed(overTcp(engine).eval("return ('a'):rep(200):find(('a*'):rep(12) .. 'b')", 0));
    await expect(engine.stop()).rejects.toThrow(/too long: over 5s of processor time/);
  });

  test("is judged by a count that is the same on every run", async () => {
    const stepsOf = async (rounds) => {
      await store.gopher.takeUsage();
      await evaluate(`for _ = 1, ${rounds} do end`);
      return (await store.gopher.takeUsage()).steps;
    };
    expect((await stepsOf(1_001_000)) - (await stepsOf(1000))).toBe(1_000_000);
  });
});

describe("a key that a script did not declare", () => {
  test.each([
    ["'SET', 'other', 1", /undeclared key: <string>:1: SET "other"/],
    ["'MGET', KEYS[1], 'other'", /MGET "other"/],
    ["'MSET', KEYS[1], 1, 'other', 2", /MSET "other"/],
    ["'RENAME', KEYS[1], 'other'", /RENAME "other"/],
    ["'ZUNIONSTORE', KEYS[1], 1, 'other'", /ZUNIONSTORE "other"/],
    ["'OBJECT', 'ENCODING', 'other'", /OBJECT "other"/],
    ["'KEYS', '*'", /undeclared keys: <string>:1: KEYS/],
  ])("is refused and reported: %s", async (words, fault) => {
    expect(await evaluate(`redis.pcall(${words}) return 1`, "mine")).toBe(1);
    await expect(store.gopher.check()).rejects.toThrow(fault);
    expect(await store.redis.dbsize()).toBe(0);
  });

  test("is not confused with a value or a channel", async () => {
    await evaluate("redis.call('MSET', KEYS[1], 'other') redis.call('PUBLISH', 'other', 1)", "mine");
    expect(await store.redis.get("mine")).toBe("other");
  });
});

describe("10 MB", () => {
  const text = (size) => "x".repeat(size);
  test.each([
    ["a request over REST", () => store.redis.set("key", text(10 * MB)), /a REST request has/],
    ["a request over TCP", () => overTcp().set("key", text(10 * MB)), /the request SET has/],
    ["a script's reply", () => evaluate(`return ('x'):rep(${10 * MB})`), /the reply to EVAL has/],
    ["a reply that grows as JSON", () => evaluate(`return ('"'):rep(${6 * MB})`), /a REST reply has/],
  ])("is too little for %s", async (_, send, fault) => {
    await swallowed(send());
    await expect(store.gopher.check()).rejects.toThrow(fault);
  });

  test("is enough for a little less, twice on one connection", async () => {
    await store.redis.set("key", text(9 * MB));
    for (const _ of [1, 2]) expect(await store.redis.get("key")).toHaveLength(9 * MB);
  });
});

test.fails("a test that ignores a fault fails", async () => {
  expect(await evaluate("redis.pcall('GET', 'other') return 1")).toBe(1);
});
