// A lease's commit does not overwrite what somebody without the lock has written since the grant.
import { field } from "lockstile";
import { describe, expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { commands } from "./cases.js";

const store = useStore();
const READ = { read: ["stock", field("item", "stock"), "new"] };
const run = async (text) => {
  for (const command of commands(text)) await store.redis.exec(command);
};
const changed = {
  code: "LOCK_COMMIT_FAILED",
  applied: 0,
  message: expect.stringMatching(/without this lock/),
};
const state = async () => [await store.redis.mget("stock", "new"), await store.redis.hget("item", "stock")];

async function commitAfter(outside, ...commits) {
  await run("SET stock 5; HSET item stock 5");
  return store.locks.run("a", READ, async (lease) => {
    await run(outside);
    for (const text of commits) await lease.commit(commands(`${text}; INCR commits`));
  });
}

describe("after a restock", () => {
  const RESTOCK = "INCRBY stock 10; HINCRBY item stock 10; SET new 1";

  test.each([
    ...[
      "SET stock 4",
      "set stock 4 XX KEEPTTL",
      "SETEX stock 60 4",
      "PSETEX stock 60000 4",
      "GETSET stock 4",
    ],
    ...[
      "MSET x 1 stock 4",
      "DEL x stock",
      "UNLINK stock",
      "GETDEL stock",
      "DECR stock; SET stock 4",
      "SET new 2",
    ],
    ...["HSET item name tea stock 4", "HMSET item stock 4", "HDEL item stock", "DEL item"],
  ])("%s is refused, and nothing is written", async (text) => {
    expect(await failure(commitAfter(RESTOCK, text))).toMatchObject(changed);
    expect([await state(), await store.redis.get("commits")]).toEqual([[["15", "1"], "15"], null]);
  });

  test.each([
    "DECR stock",
    "SET new 2 NX",
    "HINCRBY item stock -1",
    "HSET item name tea",
    "EXPIRE stock 60",
    "SET x NX",
  ])("%s lands, since it overwrites nothing that was read", async (text) => {
    await commitAfter(RESTOCK, text);
    expect(await store.redis.get("commits")).toBe("1");
  });

  test("a key whose expiry alone the lease has changed is still checked", async () => {
    expect(await failure(commitAfter(RESTOCK, "EXPIRE stock 60", "SET stock 4"))).toMatchObject(changed);
  });
});

test("a key that has vanished may be set", async () => {
  await commitAfter("DEL stock item", "SET stock 4; HSET item stock 4");
  expect(await state()).toEqual([["4", null], "4"]);
});

test("a lease may overwrite its own writes, and put back what it read", async () => {
  await commitAfter("SET x 1", "DECR stock; HSET item stock 4", "SET stock 5; HSET item stock 5");
  expect(await state()).toEqual([["5", null], "5"]);
});

test("a refusal whose reply is lost stays one, though the value is back", async () => {
  await run("SET stock 5");
  const proxy = await startProxy(store);
  proxy.once("commit", async ({ apply, reset }) => {
    await run("SET stock 6");
    await apply();
    await run("SET stock 5");
    reset();
  });
  const sale = proxy.locks.run("a", READ, (lease) => lease.commit([["SET", "stock", 4]], { release: true }));
  expect([await failure(sale), await store.redis.get("stock")]).toMatchObject([changed, "5"]);
  expect((await store.locks.inspect("a")).holders).toEqual([]);
});

test("the writes of a batch are not checked, since one restock would fail all its callers", async () => {
  const sell = store.locks.batch({ name: "unchecked", key: "a", read: ["stock"] }, async (results) => {
    await run("SET stock 9");
    return { results, writes: [["SET", "stock", 1]] };
  });
  expect([await sell("ann"), await store.redis.get("stock")]).toEqual(["ann", "1"]);
});
