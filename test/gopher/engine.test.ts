// Within its limits, the engine answers as Redis does.
import { once } from "node:events";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startRedisServer } from "../support/redis-server.js";
import { useStore } from "../support/store.js";

const store = useStore();
let real;
beforeAll(async () => {
  real = await startRedisServer();
});
afterAll(() => real?.stop());

function connect({ url } = store.gopher) {
  const client = new Redis(url, { stringNumbers: true });
  onTestFinished(() => client.disconnect());
  return client;
}

test.each([
  "return { 1, 2.9, -2.9, 'text', true, false, { 'inner' }, nil, 'cut off' }",
  "return 2^53 - 1",
  "return nil",
  "return redis.status_reply('FINE')",
  "return redis.error_reply('BAD news')",
  "return { KEYS[1], ARGV[1], #ARGV[1] }",
  "return redis.call('SET', KEYS[1], ARGV[1]).ok .. redis.call('GET', KEYS[1])",
  "return { redis.call('GET', KEYS[1]) == false, redis.call('MGET', KEYS[1])[1] == false }",
  "redis.call('RPUSH', KEYS[1], 1798761717123456, 0.1, 1e6, 1e30) return redis.call('LRANGE', KEYS[1], 0, -1)",
  "redis.call('SET', KEYS[1], 'text') return { redis.pcall('INCR', KEYS[1]).err }",
  "return { redis.pcall('GET', {}).err, redis.pcall('NONE').err, redis.pcall('MULTI').err }",
])("%s", async (script) => {
  const [gopher, redis] = await Promise.all(
    [connect(), connect(real)].map(async (client) => {
      await client.flushall();
      return client.eval(script, 1, "key", "thé\0\r\n").catch(({ message }) => ({ message }));
    }),
  );
  expect(gopher).toEqual(redis);
});

test.each([
  ["\n\nerror('mine')", /<string>:3: mine/],
  ["\nreturn redis.call('INCRBY', KEYS[1], 'x')", /<string>:2: ERR value is not an integer/],
  ["leak = 1", /<string>:1: .*create global variable 'leak'/],
  ["return cjson", /<string>:1: .*nonexistent global variable 'cjson'/],
  ["return (", /Error compiling script: <string>/],
])("an error says where it is: %j", async (script, message) => {
  await expect(connect().eval(script, 1, "key")).rejects.toThrow(message);
});

test("the stack holds about 5,120 values, also after it has overflowed", async () => {
  const client = connect();
  const unpacking = (count) => client.eval("return #{ unpack(ARGV) }", 0, ...Array(count).fill("x"));
  await expect(unpacking(5121)).rejects.toThrow(/overflow/);
  expect(await unpacking(5100)).toBe("5100");
});

test("a script is known by its hash until the cache is flushed", async () => {
  const client = connect();
  const sha = await client.script("LOAD", "return 7");
  expect(sha).toBe(await connect(real).script("LOAD", "return 7"));
  expect([await client.evalsha(sha, 0), await client.script("EXISTS", sha, "0")]).toEqual(["7", ["1", "0"]]);
  await client.script("FLUSH");
  await expect(client.evalsha(sha, 0)).rejects.toThrow(/^NOSCRIPT/);
});

test("a read-only script cannot write", async () => {
  const writing = connect().call("EVAL_RO", "redis.call('SET', KEYS[1], 1)", 1, "key");
  await expect(writing).rejects.toThrow(/not allowed from read-only/);
});

test("no script reaches Redis's own Lua by way of a transaction", async () => {
  await expect(connect().multi().eval("return 1", 0).exec()).rejects.toThrow(/EXECABORT/);
});

test("nobody sees a script half done", async () => {
  const reader = connect();
  let isDone = false;
  const counting = connect()
    .eval("for _ = 1, 2000 do redis.call('INCR', KEYS[1]) end", 1, "count")
    .finally(() => {
      isDone = true;
    });
  const seen = new Set();
  while (!isDone) seen.add(await reader.get("count"));
  await counting;
  seen.add(await reader.get("count")).delete(null);
  expect([...seen]).toEqual(["2000"]);
});

test("a subscriber hears what a script publishes", async () => {
  const subscriber = connect();
  await subscriber.subscribe("news");
  const heard = once(subscriber, "message");
  await connect().eval("redis.call('PUBLISH', 'news', 'hello')", 0);
  expect(await heard).toEqual(["news", "hello"]);
});

test("it reports the scripts' time with and without Redis, and then starts afresh", async () => {
  await store.gopher.takeUsage();
  for (const _ of [1, 2]) await connect().eval("for _ = 1, 3 do redis.call('TIME') end", 0);
  const usage = await store.gopher.takeUsage();
  expect(usage).toMatchObject({ scripts: 2, commands: 6 });
  expect(usage.luaMicroseconds).toBeGreaterThan(0);
  expect(usage.microseconds).toBeGreaterThan(usage.luaMicroseconds);
  expect(await store.gopher.takeUsage()).toMatchObject({ scripts: 0, microseconds: 0 });
});
