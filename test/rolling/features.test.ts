// What only the new code has, beside callers of the released code.
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "@upstash/redis";
import { describe, expect, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store);
const [old, current] = [releases.old, releases.new];

/** Longer than a key may stand free before a new caller passes waiters that do not take their turn. */
const PAST_THE_STALL = 4500;

/** Starts the calls one by one behind a holder of "a", lets it go, and resolves to their results. */
async function inLine(...calls) {
  const holder = await old.locks.acquire("a");
  const results = [];
  for (const call of calls) {
    results.push(call());
    await store.queued("a", results.length);
  }
  await holder.release();
  return Promise.all(results);
}

describe.each([
  ["batch", (work) => current.locks.batch({ name: "n", key: () => "a" }, async () => [await work()])(0)],
  ["once", (work) => current.locks.once("a", work)],
  [
    "a reservation's step",
    async (work) => {
      const reservation = current.locks.reservation("a", "id");
      await reservation.take({ for: "1m", wait: "1m" });
      return reservation.run(work).finally(() => reservation.release());
    },
  ],
])("%s", (name, call) => {
  test("waits for an old holder and an old waiter, and goes before a later one", async () => {
    const served = [];
    const run = (label) => () => old.locks.run("a", () => served.push(label));
    await inLine(run("before"), () => call(() => served.push("new")), run("after"));
    expect(served).toEqual(["before", "new", "after"]);
  });

  test("excludes the old code from its key and below it, until it is over", async () => {
    const tries = () => Promise.all(["a", old.path("a", 1)].map((key) => old.locks.tryAcquire(key)));
    expect(await call(tries)).toEqual([null, null]);
    await using lease = await old.locks.tryAcquire("a");
    expect(lease).not.toBeNull();
  });

  test("is seen by the old code, and stopped by its forced release", async () => {
    const forced = [];
    const error = await failure(call(async () => forced.push(...(await old.locks.forceRelease("a")))));
    expect([forced.length, error.code]).toEqual([1, name === "batch" ? "LOCK_BATCH_FAILED" : "LOCK_LOST"]);
    await using lease = await old.locks.tryAcquire("a");
    expect(lease).not.toBeNull();
  });
});

test("a batch stops at an old waiter", async () => {
  const turns = [];
  const batch = current.locks.batch({ name: "n", key: () => "a" }, (inputs) => {
    turns.push(inputs);
    return inputs;
  });
  const run = () => old.locks.run("a", () => void turns.push("old"));
  const results = await inLine(
    () => batch(1),
    () => batch(2),
    run,
    () => batch(3),
    () => batch(4),
  );
  expect(results).toEqual([1, 2, undefined, 3, 4]);
  expect(turns).toEqual([[1, 2], "old", [3, 4]]);
});

test("batches and old runs sell one stock exactly", async () => {
  await store.redis.set("stock", 50);
  const read = ["stock"];
  const sellNew = current.locks.batch({ name: "sell", key: () => "a", read: () => read }, (orders, lease) => {
    const left = Number(lease.value("stock"));
    const sold = Math.min(left, orders.length);
    return { results: orders.map((_, at) => at < sold), writes: [["SET", "stock", left - sold]] };
  });
  const sellOld = () =>
    old.locks.run("a", { read }, async (lease) => {
      const left = Number(lease.values[0]);
      if (left > 0) await lease.commit([["SET", "stock", left - 1]], { release: true });
      return left > 0;
    });
  const sold = [];
  const buyers = [sellNew, sellNew, sellOld, sellNew, sellNew, sellOld].map(async (sell) => {
    for (let order = 0; order < 10; order++) sold.push(await sell(order));
  });
  await Promise.all(buyers);
  expect([sold.filter(Boolean).length, await store.redis.get("stock")]).toEqual([50, "0"]);
});

test("the waiters of once get its result on both sides of an old waiter, which still runs", async () => {
  const work = vi.fn(() => "result");
  const once = () => current.locks.once("a", work);
  const results = await inLine(once, once, () => old.locks.run("a", () => "old"), once);
  expect([results, await once()]).toEqual([["result", "result", "old", "result"], "result"]);
  expect(work).toHaveBeenCalledOnce();
});

describe("a reservation", () => {
  test("keeps an old waiter out between its steps, and outlives that waiter's sweeps", async () => {
    const seats = current.locks.reservation(["a", current.path("row", 1)], "id");
    const { token } = await seats.take({ for: "1m" });
    const work = vi.fn();
    const waiter = old.locks.run("a", work);
    await store.queued("a", 1);
    await failure(seats.run(() => Promise.reject(new Error("declined"))));
    await sleep(PAST_THE_STALL);
    expect(await old.locks.tryAcquire("row")).toBeNull();
    expect(await old.locks.inspect("a")).toMatchObject({ holders: [{ token }], waiters: [{}] });
    expect(await seats.run((lease) => lease.token)).toBe(token);
    expect(work).not.toHaveBeenCalled();
    await seats.release();
    await waiter;
    expect(work).toHaveBeenCalledOnce();
  });

  test("lets an old waiter in at its end, and has no step after it", async () => {
    const seat = current.locks.reservation("a", "id");
    await seat.take({ for: "300ms" });
    await using _lease = await old.locks.acquire("a");
    expect((await failure(seat.run(() => {}))).code).toBe("LOCK_LOST");
    expect([await seat.release(), (await old.locks.inspect("a")).holders.length]).toEqual([false, 1]);
  });

  test("counts toward a limit with old holders", async () => {
    const take = (id) => current.locks.reservation("a", id).take({ for: "1m", limit: 2 });
    await take("first");
    await using _lease = await old.locks.acquire("a", { limit: 2, wait: 0 });
    expect(await old.locks.tryAcquire("a", { limit: 2 })).toBeNull();
    expect((await failure(take("second"))).code).toBe("LOCK_BUSY");
  });
});

describe("a new caller does not pass a live old waiter", () => {
  test.each([
    ["a holder of the same key", () => ["a", "a", "a"]],
    ["its other key, while this one stands free", () => ["b", ["a", "b"], "a"]],
    ["a holder below it, while a sibling stands free", ({ path }) => [path("a", 1), "a", path("a", 2)]],
    ["its other key, while the ancestor stands free", ({ path }) => ["b", [path("a", 1), "b"], "a"]],
    ["an old waiter that is itself blocked elsewhere", () => ["c", ["a", "b"], "a", ["b", "c"]]],
  ])("that waits for %s", async (_, keys) => {
    const [held, waitedFor, , between] = keys(old);
    const asked = keys(current)[2];
    const served = [];
    const holder = await old.locks.acquire(held);
    const calls = [];
    async function join(locks, key, name) {
      calls.push(locks.run(key, { label: name }, () => served.push(name)));
      const labels = async () => (await locks.inspect([key].flat()[0])).waiters.map(({ label }) => label);
      await expect.poll(labels).toContain(name);
    }
    if (between) await join(old.locks, between, "between");
    await join(old.locks, waitedFor, "old");
    await join(current.locks, asked, "new");
    await sleep(PAST_THE_STALL);
    expect([served, await current.locks.tryAcquire(asked)]).toEqual([[], null]);
    await holder.release();
    await Promise.all(calls);
    expect(served.slice(-2)).toEqual(["old", "new"]);
  });

  test("while a line of old waiters moves for longer than a stall lasts", async () => {
    const served = [];
    const slowly = (at) => () => old.locks.run("a", () => sleep(600).then(() => served.push(at)));
    const line = [0, 1, 2, 3, 4, 5, 6, 7];
    await inLine(...line.map(slowly), () => current.locks.run("a", () => served.push("new")));
    expect(served).toEqual([...line, "new"]);
  });

  test("while a line of distant old waiters takes quick turns, so that the key is nearly always free", async () => {
    const redis = new Redis({ url: store.url, token: store.token });
    let askDelay = 0;
    const distant = old.createLocks({
      wait: "1m",
      redis: {
        subscribe: (channel) => redis.subscribe(channel),
        async exec(command) {
          if (command[1] === old.scripts.acquire.sha) await sleep(askDelay);
          return redis.exec(command);
        },
      },
    });
    const line = Array.from({ length: 24 }, (_, at) => at);
    const served = [];
    const holder = await old.locks.acquire("a");
    const calls = [];
    for (const at of [...line, "new"]) {
      calls.push((at === "new" ? current.locks : distant).run("a", () => served.push(at)));
      await store.queued("a", calls.length);
    }
    askDelay = 400;
    await holder.release();
    await Promise.all(calls);
    expect(served).toEqual([...line, "new"]);
  });

  // The old code does not clear the new code's note that the key stood free.
  test("when the key has stood free twice, with a long old hold in between", async () => {
    const [first, second] = [await startProxy(store), await startProxy(store)];
    const oldOn = ({ redis }) => old.createLocks({ redis, wait: "1m" });
    const served = [];
    let holder = await old.locks.acquire("a");
    const calls = [
      oldOn(first)
        .acquire("a")
        .then((lease) => (holder = lease)),
    ];
    await store.queued("a", 1);
    calls.push(oldOn(second).run("a", () => served.push("old")));
    await store.queued("a", 2);

    /** A new caller asks between the release and the next waiter's grant. */
    async function askWhileFree(proxy) {
      const asked = gate();
      proxy.always("*", ({ pass }) => asked.then(pass));
      await holder.release();
      const lease = await current.locks.tryAcquire("a");
      const waited = await current.locks.acquire("a", { wait: 100 }).catch(() => null);
      asked.open();
      return [lease, waited];
    }
    expect(await askWhileFree(first)).toEqual([null, null]);
    await calls[0];
    await sleep(PAST_THE_STALL);
    expect(await askWhileFree(second)).toEqual([null, null]);
    await Promise.all(calls);
    expect(served).toEqual(["old"]);
  });
});

test("different limits of the two releases never let in more than the smallest", async () => {
  await using _small = await old.locks.acquire("a", { limit: 2 });
  await using _large = await current.locks.acquire("a", { limit: 3 });
  expect([
    await current.locks.tryAcquire("a", { limit: 3 }),
    await old.locks.tryAcquire("a", { limit: 2 }),
  ]).toEqual([null, null]);
});
