// What version 0.1.0 left in Redis, with its counter ahead of the clock. Every later release must open it: change none of it.
import { path } from "lockstile";
import { expect, test } from "vitest";
import { isFree, listed } from "../support/locks.js";
import { failure } from "../support/promises.js";
import { useStore } from "../support/store.js";
import stored from "./stored-by-0.1.0.json" with { type: "json" };

const store = useStore();
const { transfers } = stored;
const ESCAPED = 'é"\\\n😀';

/** Writes the keys as if they had been stored at this time. Times have 13 digits, and tokens 16. */
async function restore(at = Date.now()) {
  const moved = JSON.stringify(stored.keys).replace(
    /(?<!\d)\d{13}(?!\d)/g,
    (time) => at - stored.storedAt + Number(time),
  );
  for (const [key, { text, set, expiresAt }] of Object.entries(JSON.parse(moved))) {
    await store.redis.exec(set ? ["ZADD", key, ...set.toReversed()] : ["SET", key, text]);
    if (expiresAt) await store.redis.pexpireat(key, expiresAt);
  }
}

test("its holders and waiters are shown", async () => {
  // A waiter's place lasts only for seconds.
  await restore(Date.now() + 60_000);
  const { locks } = store;
  expect(await locks.inspect("plain")).toMatchObject({
    holders: [{ token: transfers.plain.token, label: 'a "holder"\t✓', mode: "exclusive", state: "running" }],
  });
  expect(await locks.inspect("queue")).toMatchObject({ holders: [{}], waiters: [{ label: "waiter" }] });
  expect(await locks.inspect("cron")).toMatchObject({ holders: [{ state: "resting" }] });
  expect(await locks.inspect("shop")).toMatchObject({ blockedBy: [{ token: transfers.path.token }] });
  expect(new Set(await listed(locks))).toEqual(
    new Set(["plain", "left", ESCAPED, path("shop", 1, "x"), "book", "pool", "cron", "queue"]),
  );
});

test("its holders keep out those that they kept out, and no others", async () => {
  await restore();
  for (const key of [
    "plain",
    "left",
    ESCAPED,
    "book",
    "pool",
    "cron",
    "shop",
    path("shop", 1),
    path("plain", 1),
  ]) {
    expect(await isFree(store.locks, key), String(key)).toBe(false);
  }
  expect(await isFree(store.locks, path("shop", 2))).toBe(true);
  expect(await isFree(store.locks, "book", { mode: "shared" })).toBe(true);
  await using _second = await store.locks.acquire("pool", { limit: 2, wait: 0 });
  expect(await isFree(store.locks, "pool", { limit: 2 })).toBe(false);
});

test.each([
  ["plain", "plain"],
  ["several", ["left", ESCAPED]],
  ["path", "shop"],
  ["queue", "queue"],
])("its transfer %j is adopted once, and the release frees the keys", async (name, keys) => {
  await restore();
  const lease = await store.locks.adopt(transfers[name].text);
  expect(lease.token).toBe(transfers[name].token);
  expect((await failure(store.locks.adopt(transfers[name].text))).code).toBe("LOCK_LOST");
  await lease.commit([["SET", "x", 1]], { release: true });
  expect(await store.locks.run(keys, { read: ["x"], wait: "30s" }, (next) => next.value("x"))).toBe("1");
});

test("its locks end on time, or by force", async () => {
  await restore(Date.now() - 599_000);
  await store.locks.run(["plain", "shop", "book", "cron"], { wait: "30s" }, () => {});

  await restore();
  expect(await store.locks.forceRelease(path("shop", 1, "x"))).toMatchObject([
    { token: transfers.path.token },
  ]);
  expect(await isFree(store.locks, "shop")).toBe(true);
});

test("tokens go on from its counter", async () => {
  await restore();
  const last = Number(stored.keys["lockstile:lock-counter"].text);
  expect(await store.locks.run("other", ({ token }) => token)).toBeGreaterThan(last);
});
