import { expect, test, vi } from "vitest";
import { failure } from "../../support/promises.js";
import { useStore } from "../../support/store.js";

const store = useStore();

test.each([
  ["a hash", ["HSET", "balance", "amount", 5], /"balance" cannot be read: it holds another type/],
  ["a bitmap", ["SETBIT", "balance", 0, 1], /"balance" cannot be read: it holds bytes/],
  // It decodes to one replacement character, of the same three bytes' length.
  [
    "a character that was cut short",
    ["EVAL", 'redis.call("SET", KEYS[1], "\\240\\159\\152")', 1, "balance"],
    /bytes/,
  ],
])("read refuses %s by name, does not start the work, and leaves the lock free", async (_, write, cause) => {
  await store.redis.exec(write);
  const work = vi.fn();
  const error = await failure(store.locks.run("a", { read: ["missing", "balance"], minHold: "1m" }, work));
  expect([error.name, error.message]).toEqual(["TypeError", expect.stringMatching(cause)]);
  expect([work.mock.calls, (await store.locks.inspect("a")).holders]).toEqual([[], []]);
});

test("a replacement character that was stored as such is text", async () => {
  await store.redis.set("name", "a\uFFFDb\uFFFD");
  expect(await store.locks.run("a", { read: ["name"] }, (lease) => lease.value("name"))).toBe(
    "a\uFFFDb\uFFFD",
  );
});

test("value gives a key by name, and refuses one that was not read", async () => {
  await store.redis.set("stock", 9);
  await using lease = await store.locks.acquire("a", { read: ["stock", "missing"] });
  expect([lease.value("stock"), lease.value("missing")]).toEqual(["9", null]);
  expect(() => lease.value("stok")).toThrow(/"stok"/);
});

test("a waiter gets the values as they are at its grant", async () => {
  const holder = await store.locks.acquire("a");
  const waiter = store.locks.run("a", { read: ["stock"], wait: "1m" }, (lease) => lease.value("stock"));
  await store.queued("a", 1);
  await holder.commit([["SET", "stock", 8]], { release: true });
  expect(await waiter).toBe("8");
});
