// A commit is all or nothing.
import { describe, expect, test } from "vitest";
import { keysOf } from "../../../src/core/commit/command-keys.js";
import { planCommit } from "../../../src/core/commit/plan.js";
import { connect, forAll } from "../../properties/support.js";
import { failure } from "../../support/promises.js";
import { useStore } from "../../support/store.js";
import { anyCommit, commands, KEYS, SETUP, TEMPLATES, TRICKY, words } from "./cases.js";

const store = useStore();
const commit = (commands) => store.locks.run("a", (lease) => lease.commit(commands, { release: true }));

const READERS = {
  none: () => ["PING"],
  string: (key) => ["GET", key],
  hash: (key) => ["HGETALL", key],
  list: (key) => ["LRANGE", key, 0, -1],
  set: (key) => ["SORT", key, "ALPHA"],
  zset: (key) => ["ZRANGE", key, 0, -1, "WITHSCORES"],
};

/** Each key's type and content, and whether it expires. */
const snapshot = (keys) =>
  Promise.all(
    keys.map(async (key) => {
      const type = await store.redis.type(key);
      return [type, await store.redis.exec(READERS[type](key)), Math.sign(await store.redis.pttl(key))];
    }),
  );

test("money stays where it was when its second half fails, however often it is tried", async () => {
  await store.redis.mset({ from: 100, to: "10.5" });
  for (let count = 0; count < 3; count++) {
    const error = await failure(commit(commands("DECRBY from 10; INCRBY to 10")));
    expect(error).toMatchObject({
      code: "LOCK_COMMIT_FAILED",
      applied: 0,
      message: expect.stringMatching(/^Command 2/),
    });
  }
  expect(await store.redis.mget("from", "to")).toEqual(["100", "10.5"]);
  expect(await store.redis.keys("lockstile:backup:*")).toEqual([]);
});

test("a message is not published by a commit that fails, and the error counts commands as they were given", async () => {
  const heard = [];
  const stream = store.redis.subscribe("news");
  stream.on("message", ({ message }) => heard.push(message));
  await new Promise((resolve) => stream.on("subscribe", resolve));
  const error = await failure(commit(commands("PUBLISH news failed; SET x text; INCR x")));
  await commit(commands("PUBLISH news done; SET x 1"));
  await expect.poll(() => heard).toEqual(["done"]);
  await stream.unsubscribe();
  expect(error.message).toMatch(/^Command 3/);
});

test("a command that cannot be undone is refused beside others", async () => {
  await expect(commit(commands("FLUSHDB; SET x 1"))).rejects.toThrow(/Command 1 .*alone/);
});

test("any commands leave what they would leave one by one, or else nothing", async () => {
  const seen = { applied: 0, failed: 0 };
  async function check(given) {
    const keys = KEYS.filter((key) => given.flat().includes(key));
    async function reset() {
      await store.redis.del(...KEYS);
      for (const command of SETUP) if (keys.includes(command[1])) await store.redis.exec(command);
    }
    await reset();
    const before = await snapshot(keys);
    let fails = false;
    for (const command of given)
      fails ||= await store.redis.exec(command).then(
        () => false,
        () => true,
      );
    const expected = fails ? before : await snapshot(keys);
    await reset();
    const error = await commit(given).catch((error) => error);
    expect([error?.applied, await snapshot(keys)]).toEqual([fails ? 0 : undefined, expected]);
    seen[fails ? "failed" : "applied"]++;
  }
  await forAll(anyCommit(TEMPLATES, KEYS, 3), 40, check, TRICKY);
  expect(Math.min(seen.applied, seen.failed)).toBeGreaterThan(5);
});

describe("the plan", () => {
  const probesOf = (plan) => plan.checks.map((check) => check.slice(4).join(" "));

  test.each([
    ["a lone command of any kind", "JSON.SET doc $ {}", []],
    [
      "plain writes after any first command",
      "LSET list 0 x; SET a 1 EX 60; MSET b 1 c 2; DEL d; EXPIRE a 9",
      [],
    ],
    ["writes to a key that was just deleted", "DEL h; HSET h a 1; HINCRBY h b 1", []],
    ["a key that is built and renamed", "DEL new; RPUSH new x; RENAME new live", []],
    ["pushes", "SET a 1; RPUSH l x; LTRIM l 0 9", ["list TYPE l"]],
    ["adds", "INCR a; DECRBY b 2; HINCRBYFLOAT h f 0.5", ["integer GET b", "float HGET h f"]],
    ["a sliding window", "ZADD z 5 x; ZREMRANGEBYSCORE z -inf (4; EXPIRE z 60 NX", ["expireFlags"]],
    ["one unknown command, which runs first", "RPUSH l x; JSON.SET doc $ {}", ["list TYPE l"]],
  ])("proves %s without a copy", (_, given, probes) => {
    expect(probesOf(planCommit(commands(given)))).toEqual(probes);
  });

  test.each([
    "SET a 1; SET a 1 EX 0",
    "SET a text; INCR a",
    "XADD a 1-1 f v; XADD s 1-1 f v",
    "HSET a f text; HINCRBY a f 1",
    "INCRBYFLOAT a 0.5; INCR a",
    "RPUSH a x; SADD a x",
    "SET a 1; SORT l BY * STORE b",
    "SET a 1; NEW.MERGE b a",
    "RPUSH other x; SET a text; INCR a; SET after 1",
  ])("copies only the key a for %s", (given) => {
    const plan = planCommit(commands(given));
    const [, , , copies] = plan.checks.find((check) => check[4] === "nothing");
    expect(plan.backedUp.slice(0, copies)).toEqual(["a"]);
  });
});

test.each([
  ["set a 1", "a"],
  ["MSET a 1 b 2", "a b"],
  ["JSON.MSET a $ 1 b $ 2", "a b"],
  ["DEL a b", "a b"],
  ["LMOVE a b LEFT RIGHT", "a b"],
  ["ZUNIONSTORE a 2 b c WEIGHTS 1 2", "a b c"],
  ["BITOP AND a b", "a b"],
  ["SORT a LIMIT 0 1 STORE b", "a b"],
  ["LMPOP 2 a b LEFT", "a b"],
  ["XGROUP CREATE a group $", "a"],
  ["XREADGROUP GROUP g c STREAMS a b > >", "a b"],
])("the keys of %s are %s", (command, keys) => {
  expect(keysOf(words(command))).toEqual(words(keys));
});

test("a commit declares every key that it writes", async () => {
  const { locks, sent } = connect(store);
  await locks.run("a", (lease) => lease.commit(commands("MSET one 1 two 2; RENAME two three; SET four 4")));
  const [, , keyCount, ...rest] = sent.findLast((command) =>
    command.some((word) => String(word).includes("RENAME")),
  );
  expect(rest.slice(0, keyCount)).toEqual(expect.arrayContaining(["one", "two", "three", "four"]));
});
