// A field of a hash goes wherever a key to read goes.
import { field } from "lockstile";
import { beforeEach, describe, expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { useStore } from "../../support/store.js";

const store = useStore();
const ODD = ["", "=", "~ ~", "é\n", "OK", "[1]"];
const read = [
  field("item", "stock"),
  "plain",
  field("item", "none"),
  field("no item", 7),
  field("other", "stock"),
];
const take = (lease) => read.map((each) => lease.value(each));

beforeEach(async () => {
  await store.redis.exec(["HSET", "item", "stock", "007", ...ODD.flatMap((name) => [name, name])]);
  await store.redis.exec(["HSET", "other", "stock", 2]);
  await store.redis.set("plain", "text");
});

describe("fields and strings come in the order of read", () => {
  test.each([
    ["run", (locks) => locks.run("a", { read }, (lease) => lease.values)],
    ["once", (locks) => locks.once("a", { read }, take)],
    [
      "adopt",
      async (locks) => {
        await using lease = await locks.adopt(await (await locks.acquire("a")).transfer(), { read });
        return take(lease);
      },
    ],
    [
      "a step",
      async (locks) => {
        await locks.reservation("a", 1).take({ for: "1m" });
        return locks.reservation("a", 1).run({ read }, take);
      },
    ],
    [
      "a waiter",
      async (locks) => {
        const holder = await locks.acquire("a");
        const values = locks.run("a", { read, wait: "1m" }, take);
        await store.queued("a", 1).then(holder.release);
        return values;
      },
    ],
    ["batch", (locks) => locks.batch({ name: "b", key: "a", read }, (_, lease) => [take(lease)])()],
    ["transaction", (locks) => locks.transaction({ name: "t", key: "a", read }, (_, tx) => take(tx))()],
  ])("for %s", async (_, call) => {
    expect(await call(store.locks)).toEqual(["007", "text", null, null, "2"]);
  });
});

test("a field's name may be any text", async () => {
  const fields = ODD.map((name) => field("item", name));
  expect(await store.locks.run("a", { read: fields }, (lease) => lease.values)).toEqual(ODD);
});

test("a field of a key that is no hash is a TypeError, and the lock is given back", async () => {
  const error = await failure(store.locks.run("a", { read: [field("plain", "f")] }, take));
  expect([error.name, error.message]).toEqual([
    "TypeError",
    expect.stringMatching(/"f" of "plain".*than a hash/),
  ]);
  expect((await store.locks.inspect("a")).holders).toEqual([]);
});

test("a field that was not read is named by the error", async () => {
  await expect(
    store.locks.run("a", { read }, (lease) => lease.value(field("item", "price"))),
  ).rejects.toThrow(/field "price" of "item" is not among/);
});

test.each([
  [undefined, "f"],
  ["item", undefined],
  ["item", Number.NaN],
  ["item", "\ud800"],
  ["item", "x".repeat(40_000)],
])("a bad key or name is LockKeyError (%#)", (key, name) => {
  expect(() => field(key, name)).toThrow(expect.objectContaining({ code: "LOCK_BAD_KEY" }));
});

test("an event's own data does not pass for a field", async () => {
  const forged = JSON.parse(JSON.stringify(field("item", "stock")));
  expect((await failure(store.locks.run("a", { read: [forged] }, take))).code).toBe("LOCK_BAD_KEY");
});
