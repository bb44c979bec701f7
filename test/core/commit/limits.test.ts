// What a commit refuses before it writes anything: a large copy, and a large request.
import { describe, expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { useStore } from "../../support/store.js";
import { createStage } from "../simulated.js";
import { commands } from "./cases.js";

const store = useStore();
const commit = (given) => store.locks.run("a", (lease) => lease.commit(given, { release: true }));

describe("with a list of 21,000 items", () => {
  async function fill() {
    for (let part = 0; part < 7; part++) await store.redis.rpush("log", ...Array(3000).fill("x"));
  }
  // Both are valid, but the plan has no rule for their options.
  const SORT = ["SORT", "log", "ALPHA", "LIMIT", 0, 1, "STORE", "first"];
  const UNPROVEN = ["SET", "other", 1, "XX", "GET"];

  test("a commit that would have to copy it is refused, and writes nothing", async () => {
    await fill();
    const error = await failure(commit([["SET", "x", 1], ["RPUSH", "log", "y"], SORT]));
    expect(error).toMatchObject({ applied: 0, message: expect.stringMatching(/^Command 3 .*20000 items/) });
    expect([await store.redis.llen("log"), await store.redis.exists("x", "first")]).toEqual([21_000, 0]);
    expect(await store.redis.keys("lockstile:backup:*")).toEqual([]);
  });

  test("an unproven command on another key is no reason to copy it", async () => {
    await fill();
    await commit([["RPUSH", "log", "y"], UNPROVEN, ["LPOP", "log"]]);
    expect(await store.redis.lindex("log", -1)).toBe("y");
  });

  test("a transaction serves in smaller rounds the inputs that together would need the copy", async () => {
    await fill();
    const write = store.locks.transaction({ name: "log", key: "a", wait: "50s", ttl: "30s" }, (command, tx) =>
      tx.write(command),
    );
    const holder = await store.locks.acquire("a");
    const calls = [];
    for (const command of [["RPUSH", "log", "y"], SORT, UNPROVEN, ["RPUSH", "log", "z"]]) {
      calls.push(
        write(command).then(
          () => "served",
          ({ message }) => message.slice(0, 16),
        ),
      );
      await store.queued("a", calls.length);
    }
    await holder.release();
    expect(await Promise.all(calls)).toEqual(Array(4).fill("served"));
    expect(await store.redis.lrange("log", -2, -1)).toEqual(["y", "z"]);
  });

  test("a transaction refuses the input that needs the copy alone", async () => {
    await fill();
    const sort = store.locks.transaction({ name: "sort", key: "a" }, (_, tx) => {
      tx.write(["RPUSH", "log", "y"]);
      tx.write(SORT);
    });
    await expect(sort()).rejects.toThrow(/^SORT was refused/);
    expect(await store.redis.llen("log")).toBe(21_000);
  });
});

test.each([
  ["SET stock 9", []],
  ["SET stock 9; SET receipt 1 EX 60", []],
  ["DECR stock; RPUSH orders 7; PUBLISH news sold", ["TYPE"]],
  ["ZADD hits 5 x; ZREMRANGEBYSCORE hits -inf 4; EXPIRE hits 60", []],
  ["SET stock 9; LMOVE todo doing LEFT RIGHT; SMOVE new old x", ["TYPE", "TYPE", "TYPE", "TYPE"]],
])("%s bills its own commands and %j", async (text, checks) => {
  const billedFor = async (given) => {
    const { world, at } = createStage();
    const call = at(1000, (locks) =>
      locks.run("a", (lease) =>
        lease.commit(given).then(() => world.store.calls.map(([name]) => String(name))),
      ),
    );
    await world.run();
    return call.value;
  };
  const own = commands(text).map(([name]) => name);
  expect((await billedFor(commands(text))).sort()).toEqual(
    [...(await billedFor([])), ...own, ...checks].sort(),
  );
});

test.skipIf(process.env.TEST_TCP_LIBRARY)(
  "a commit of 11 MB, which Upstash refuses unread, has applied nothing",
  async () => {
    const error = await failure(
      commit([
        ["SET", "x", 1],
        ["SET", "large", "x".repeat(11_000_000)],
      ]),
    );
    expect(error).toMatchObject({
      code: "LOCK_COMMIT_FAILED",
      applied: 0,
      message: expect.stringMatching(/larger/),
    });
    expect([await store.redis.exists("x"), (await store.locks.inspect("a")).holders]).toEqual([0, []]);
    if (store.gopher) await expect(store.gopher.check()).rejects.toThrow(/max request size/);
  },
);
