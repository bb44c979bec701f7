// A rolling deploy: the released code and this code share one database.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { isFree, listed } from "../support/locks.js";
import { failure } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { BOTH_WAYS, useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store);

/** What a holder takes, what a rival asks for, and the key on which they meet. */
const CONFLICTS = [
  ["one key", () => ({ held: ["a"], asked: ["a"], at: "a" })],
  ["a key that needs escaping", () => ({ held: ['é"\\\n\t😀'], asked: ['é"\\\n\t😀'], at: 'é"\\\n\t😀' })],
  ["one of several keys", () => ({ held: [["a", "b"]], asked: [["c", "b"]], at: "b" })],
  ["a descendant", (path) => ({ held: ["a"], asked: [path("a", 1, "x")], at: path("a", 1, "x") })],
  ["an ancestor", (path) => ({ held: [path("a", 1, "x")], asked: ["a"], at: "a" })],
  ["a reader's key", () => ({ held: ["a", { mode: "shared" }], asked: ["a"], at: "a" })],
  ["a writer's key", () => ({ held: ["a"], asked: ["a", { mode: "shared" }], at: "a" })],
  ["a semaphore's key", () => ({ held: ["a", { limit: 2 }], asked: ["a"], at: "a" })],
];

test("the old code is not this code", () => {
  expect(releases.old.createLocks.toString()).not.toBe(releases.new.createLocks.toString());
  expect(releases.old.LockError).not.toBe(releases.new.LockError);
});

describe.each(BOTH_WAYS)("the %s code first, then the %s", (firstName, secondName) => {
  const [first, second] = [releases[firstName], releases[secondName]];

  describe.each(CONFLICTS)("on %s", (_, conflict) => {
    test("the second is busy until the first releases", async () => {
      const lease = await first.locks.acquire(...conflict(first.path).held);
      expect(await isFree(second.locks, ...conflict(second.path).asked)).toBe(false);
      await lease.release();
      expect(await isFree(second.locks, ...conflict(second.path).asked)).toBe(true);
    });

    test("the second waits, and gets a higher token", async () => {
      const lease = await first.locks.acquire(...conflict(first.path).held);
      const waiter = second.locks.acquire(...conflict(second.path).asked);
      await store.queued(conflict(releases.new.path).at, 1);
      await lease.release();
      await using next = await waiter;
      expect(next.token).toBeGreaterThan(lease.token);
    });

    test("a transfer keeps the lock and its token, and works once", async () => {
      const giver = await first.locks.acquire(...conflict(first.path).held);
      const transfer = await giver.transfer();
      const taker = await second.locks.adopt(transfer);
      expect(taker.token).toBe(giver.token);
      expect((await failure(first.locks.adopt(transfer))).code).toBe("LOCK_LOST");
      expect(await isFree(first.locks, ...conflict(first.path).asked)).toBe(false);
      await taker.release();
      expect(await isFree(first.locks, ...conflict(first.path).asked)).toBe(true);
    });

    test("a minimum hold outlasts the release, and then ends", async () => {
      const [key, options] = conflict(first.path).held;
      await first.locks.run(key, { ...options, minHold: "1m" }, () => {});
      expect(await isFree(second.locks, ...conflict(second.path).asked)).toBe(false);

      await store.redis.flushall();
      await first.locks.run(key, { ...options, minHold: "200ms" }, () => {});
      await using _next = await second.locks.acquire(...conflict(second.path).asked);
    });
  });

  test("siblings, readers and other keys run side by side", async () => {
    await using _sibling = await first.locks.acquire(first.path("shop", 1));
    await using _reader = await first.locks.acquire("book", { mode: "shared" });
    expect(await isFree(second.locks, second.path("shop", 2))).toBe(true);
    expect(await isFree(second.locks, "book", { mode: "shared" })).toBe(true);
    expect(await isFree(second.locks, "shop/1")).toBe(true);
  });

  test("a limit counts the holders of both", async () => {
    const options = { limit: 2 };
    const one = await first.locks.acquire("a", options);
    await using _two = await second.locks.acquire("a", { ...options, wait: 0 });
    expect([await isFree(first.locks, "a", options), await isFree(second.locks, "a", options)]).toEqual([
      false,
      false,
    ]);
    await one.release();
    expect(await isFree(second.locks, "a", options)).toBe(true);
  });

  test.each([
    ["one key", () => ["a"]],
    ["several keys", (_, at) => [["a", `other ${at}`]]],
    ["paths", ({ path }, at) => [at % 3 ? "a" : ["a", path("b", at)]]],
    ["readers between writers", (_, at) => ["a", { mode: at % 2 ? "shared" : "exclusive" }]],
  ])("waiters of both are served in arrival order, on %s", async (_, ask) => {
    const holder = await first.locks.acquire("a");
    const served = [];
    const waiters = [];
    for (const [at, release] of [second, first, first, second, second, first].entries()) {
      const [key, options] = ask(release, at);
      waiters.push(release.locks.run(key, options, () => served.push(at)));
      await store.queued("a", at + 1);
    }
    await holder.release();
    await Promise.all(waiters);
    expect(served).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test("a later descendant queues behind a waiting ancestor", async () => {
    const holder = await second.locks.acquire(second.path("shop", 1));
    const ancestor = first.locks.acquire("shop");
    await store.queued("shop", 1);
    expect(await isFree(second.locks, second.path("shop", 2))).toBe(false);
    await holder.release();
    await (await ancestor).release();
  });

  test("the waiters of a semaphore are served in arrival order", async () => {
    const options = { limit: 2 };
    await using _stays = await second.locks.acquire("a", options);
    const leaves = await first.locks.acquire("a", options);
    const served = [];
    const waiters = [];
    for (const [at, { locks }] of [second, first, second, first].entries()) {
      waiters.push(locks.run("a", options, () => served.push(at)));
      await store.queued("a", at + 1);
    }
    await leaves.release();
    await Promise.all(waiters);
    expect(served).toEqual([0, 1, 2, 3]);
  });

  test("a renewed lease stays held past its ttl", async () => {
    await using lease = await first.locks.acquire("a", { ttl: "2s" });
    expect((await failure(second.locks.acquire("a", { wait: "3s" }))).code).toBe("LOCK_BUSY");
    expect(lease.signal.aborted).toBe(false);
  });

  test("a transfer that nobody adopts ends with its ttl", async () => {
    const transfer = await (await first.locks.acquire("a", { ttl: "2s" })).transfer();
    await using _next = await second.locks.acquire("a");
    expect((await failure(second.locks.adopt(transfer))).code).toBe("LOCK_LOST");
  });

  test("a lease goes there and back, and each holder commits", async () => {
    let lease = await first.locks.acquire("a");
    for (const { locks } of [second, first]) {
      await lease.commit([["INCR", "steps"]]);
      lease = await locks.adopt(await lease.transfer(), { read: ["steps"] });
    }
    expect(lease.values).toEqual(["2"]);
    await lease.commit([["INCR", "steps"]], { release: true });
    expect([await store.redis.get("steps"), await isFree(second.locks, "a")]).toEqual(["3", true]);
  });

  test("a minimum hold survives a transfer", async () => {
    const giver = await first.locks.acquire("a", { minHold: "1m" });
    await (await second.locks.adopt(await giver.transfer())).release();
    expect([await isFree(first.locks, "a"), await isFree(second.locks, "a")]).toEqual([false, false]);
  });

  test("work that throws gives up its minimum hold", async () => {
    await failure(first.locks.run("a", { minHold: "1m" }, () => Promise.reject(new Error("failed"))));
    expect(await isFree(second.locks, "a")).toBe(true);
  });

  test("the second sees the first's holders and waiters", async () => {
    const holder = await first.locks.acquire(first.path("a", 1), { label: 'a "holder"\t✓' });
    const waiter = first.locks.run(first.path("a", 1), { label: "a reader", mode: "shared" }, () => {});
    await store.queued(releases.new.path("a", 1), 1);
    expect(await second.locks.inspect(second.path("a", 1))).toMatchObject({
      holders: [{ token: holder.token, label: 'a "holder"\t✓', mode: "exclusive", limit: 1 }],
      waiters: [{ label: "a reader", mode: "shared" }],
    });
    expect(await listed(second.locks)).toEqual([second.path("a", 1)]);
    await holder.release();
    await waiter;
  });

  test("a forced release by the second frees the key, and refuses the first's commit", async () => {
    const lease = await first.locks.acquire("a");
    expect(await second.locks.forceRelease("a")).toMatchObject([{ token: lease.token }]);
    await using _next = await second.locks.acquire("a", { wait: 0 });
    expect((await failure(lease.commit([["SET", "x", 1]]))).code).toBe("LOCK_LOST");
    expect(await store.redis.get("x")).toBeNull();
  });

  test("the first hears at its release that the second forced it", async () => {
    const work = () => second.locks.forceRelease("a");
    expect((await failure(first.locks.run("a", work))).code).toBe("LOCK_LOST");
  });

  test("a forced release by the second ends a minimum hold, on a path too", async () => {
    await first.locks.run(first.path("a", 1), { minHold: "1m" }, () => {});
    expect(await second.locks.forceRelease(second.path("a", 1))).toHaveLength(1);
    expect([await isFree(first.locks, "a"), await isFree(second.locks, "a")]).toEqual([true, true]);
  });
});

test("a crowd of both loses no update, without fencing", async () => {
  let count = 0;
  const increment = async () => {
    const seen = count;
    await sleep(2);
    count = seen + 1;
  };
  // Any two of these conflict.
  const keysOf = ({ path }) => ["a", ["b", "a"], path("a", 1), [path("a", 1, "x"), "c"]];
  const callers = [releases.old, releases.new].flatMap((release) =>
    keysOf(release).map(async (key) => {
      for (let turn = 0; turn < 10; turn++) await release.locks.run(key, increment);
    }),
  );
  await Promise.all(callers);
  expect(count).toBe(80);
});
