import { path } from "lockstile";
import { describe, expect, test } from "vitest";
import { createStage, holding } from "../simulated.js";

const shared = { mode: "shared" };
const patient = { wait: "2m" };
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const errorsOf = (calls) => calls.flatMap(({ error }) => error ?? []);

function expectServedInOrder(calls) {
  expect(errorsOf(calls)).toEqual([]);
  const grants = calls.map(({ value }) => value);
  expect(grants).toEqual(grants.toSorted((one, other) => one - other));
}

describe("callers that are killed at a fixed age cannot stall a free key", () => {
  const requests = {
    "one key": () => ["a"],
    "readers and writers": (index) => ["a", index % 2 ? shared : {}],
    "a limit": () => ["a", { limit: 2 }],
    "carts that overlap": (index) => [
      [
        ["a", "b"],
        ["b", "c"],
        ["c", "a"],
      ][index % 3],
    ],
    "an ancestor and its descendants": (index) => [index % 2 ? "a" : path("a", index)],
    "one descendant": () => [path("a", "tea")],
  };
  const cases = Object.keys(requests).flatMap((kind) => [100, 1000].map((every) => [kind, every]));

  test.each(cases)("on %s, with a caller every %i ms", async (kind, every) => {
    const { world, at } = createStage();
    at(500, holding(["a", "b", "c"], 4500));
    const grants = [];
    times(12_000 / every, (index) => {
      const [key, options] = requests[kind](index);
      const start = 1000 + index * every;
      const call = (locks, process) => locks.run(key, options, () => grants.push(process.now));
      at(start, call, { killedAt: start + 3000 });
    });
    await world.run();
    // It is free at 5 s. The stall is noticed at the next ask, and the rest is the round trip.
    expect(grants[0]).toBeLessThan(5100 + 3000 + Math.min(every, 500) + 300);
  });
});

test("a descendant that an ancestor has passed waits again, and gets a higher token", async () => {
  const { world, at, spoil } = createStage();
  at(500, holding("w", 1000));
  const tokenOf = (key, ms) => (locks, process) =>
    locks.run(key, patient, async ({ token }) => ({
      token,
      from: process.now,
      until: await process.sleep(ms).then(() => process.now),
    }));
  // It hears every reply, but its asks after the key is free come as slowly as they can without losing its place.
  const descendant = at(1000, tokenOf(path("w", "tea"), 10));
  const ancestor = at(1100, tokenOf("w", 3000));
  const holdBack = (ms) =>
    world.store.execute(["SET", 'lockstile:stall:["w"]', `1 0 ${world.store.wallTime() - ms}`, "PX", 9000]);
  spoil(({ process }) =>
    process === descendant.process && world.clock.now > 1400 && world.clock.now < 2600 ? "lost" : 0,
  );
  world.clock.at(1600, () => holdBack(4000));
  await world.run();
  expect(ancestor.value.from).toBeLessThan(2600);
  expect([
    descendant.value.from > ancestor.value.until,
    descendant.value.token > ancestor.value.token,
  ]).toEqual([true, true]);
});

describe("a live waiter keeps its place behind a long hold", () => {
  test.each([
    ["of its other key", "b", [["a", "b"], "a", "a"]],
    ["at the end of a chain of carts", "e", [["d", "e"], ["c", "d"], ["b", "c"], ["a", "b"], "a", "a"]],
    ["of a sibling", path("a", 1), ["a", path("a", 2), path("a", 2)]],
  ])("%s", async (_, held, keys) => {
    const { world, at } = createStage({ jitter: 0.5 });
    at(500, holding(held, 20_000));
    const calls = keys.map((key, index) => at(1000 + 317 * index, holding(key, 10, patient)));
    await world.run();
    expect(calls[0].value).toBeGreaterThan(20_000);
    expectServedInOrder(calls);
  });

  test("of readers, with readers behind it", async () => {
    const { world, at } = createStage();
    at(500, holding("a", 20_000, shared));
    const [writer, reader] = [
      at(1000, holding("a", 10, patient)),
      at(1100, holding("a", 10, { ...patient, ...shared })),
    ];
    await world.run();
    expect(writer.value).toBeLessThan(reader.value);
  });

  test("of its other key, although the waiter before it has died", async () => {
    const { world, at } = createStage();
    at(500, holding("b", 20_000));
    at(500, holding("a", 1500));
    at(1000, holding("a", 10, patient), { killedAt: 1990 });
    const [cart, later] = [at(1100, holding(["a", "b"], 10, patient)), at(1200, holding("a", 10, patient))];
    await world.run();
    expect(cart.value).toBeLessThan(later.value);
  });
});

test("a slow but moving queue is not taken for a stalled one", async () => {
  const { world, at } = createStage({ push: "absent", jitter: 0.5 });
  const calls = times(60, (index) => at(1000 + 30 * index, holding("a", index ? 50 : 2500, patient)));
  await world.run();
  expectServedInOrder(calls);
});

describe("one process with a crowd", () => {
  /** Counts the requests and streams that are open at once. */
  function watchConnections({ world, spoil }) {
    const seen = { most: 0 };
    const ends = [];
    spoil(({ process }) => {
      ends.push(world.clock.now + 20);
      seen.most = Math.max(
        seen.most,
        ends.filter((end) => end > world.clock.now).length + process.streams.size,
      );
      ends.splice(0, ends.length - 500);
    });
    return seen;
  }
  const fanOut = (count, key, options) => (locks, process) =>
    Promise.all(times(count, (index) => holding(key(index), 20, { ...patient, ...options })(locks, process)));

  test.each([
    ["on one limit", () => "a", { limit: 10 }],
    ["on as many keys", (index) => `key ${index}`, {}],
    ["on a hundred keys", (index) => `key ${index % 100}`, {}],
  ])("%s serves all, over a bounded number of connections", async (_, key, options) => {
    const stage = createStage();
    const connections = watchConnections(stage);
    const crowd = stage.at(1000, fanOut(400, key, options));
    await stage.world.run();
    expect(crowd.value).toHaveLength(400);
    expect(connections.most).toBeLessThanOrEqual(80);
    expect([crowd.process.timers.size, crowd.process.streams.size]).toEqual([0, 0]);
  });

  test("serves its own calls in order, and does not starve another process", async () => {
    const { world, at } = createStage();
    const crowd = at(
      1000,
      fanOut(200, () => "a"),
    );
    const other = at(1500, holding("a", 20));
    await world.run();
    expect(crowd.value).toEqual(crowd.value.toSorted((one, other) => one - other));
    expect(other.value).toBeLessThan(crowd.value[50]);
  });

  test("lets a reservation's step pass the calls that wait for that reservation", async () => {
    const { world, at } = createStage();
    const call = at(1000, async (locks, process) => {
      const seat = locks.reservation("a", "mine");
      await seat.take({ for: "1m" });
      const takes = times(40, (id) => locks.reservation("a", id).take({ for: "1m", wait: "5s" }));
      const crowd = Promise.allSettled([...takes, ...times(40, () => locks.acquire("a"))]);
      await process.sleep(200);
      const paidAt = await seat.run(() => process.now);
      await crowd;
      return paidAt;
    });
    await world.run();
    expect(call.value).toBeLessThan(2000);
  });

  test("sends a holder's requests before its waiters'", async () => {
    const { world, at, spoil } = createStage();
    spoil(({ body }) => (body?.includes("crowd") ? 1500 : 0));
    const call = at(1000, async (locks, process) => {
      const lease = await locks.acquire("mine");
      const crowd = Promise.allSettled(times(500, (index) => locks.run(`crowd ${index}`, patient, () => {})));
      await process.sleep(10);
      await lease.commit([], { release: true });
      const committedAt = process.now;
      await crowd;
      return committedAt;
    });
    await world.run();
    expect(call.value).toBeLessThan(1100);
  });

  test("tells calls that never reached the store's queue that they are busy, and by whom", async () => {
    const { world, at } = createStage();
    at(500, holding("a", 20_000, { label: "slow" }));
    const crowd = at(1000, (locks) => Promise.allSettled(times(60, () => locks.acquire("a"))));
    await world.run();
    expect(crowd.value.map(({ reason }) => reason.blockedBy.label)).toEqual(Array(60).fill("slow"));
    expect(crowd.endedAt).toBeLessThan(6200);
  });
});

describe("maxWaiters", () => {
  test("turns a caller away at once, and spares those who wait", async () => {
    const { world, at } = createStage();
    at(500, holding("a", 2000));
    const calls = times(4, (index) => at(1000 + 100 * index, holding("a", 10, { maxWaiters: 2 })));
    await world.run();
    expect(calls.map(({ error }) => error?.code)).toEqual([undefined, undefined, "LOCK_BUSY", "LOCK_BUSY"]);
    expect(calls[3].endedAt).toBeLessThan(1350);
  });

  test("counts those who wait in the caller's own process", async () => {
    const { world, at } = createStage();
    at(500, holding("a", 1000));
    const crowd = at(1000, (locks) =>
      Promise.allSettled(times(60, () => locks.run("a", { maxWaiters: 40 }, () => {}))),
    );
    await world.run();
    expect(crowd.value.map(({ status }) => status)).toEqual([
      ...Array(40).fill("fulfilled"),
      ...Array(20).fill("rejected"),
    ]);
  });
});

test("raising a limit in a rolling deploy keeps the throughput", async () => {
  async function duration(limitOf) {
    const { world, at } = createStage();
    const calls = times(60, (index) =>
      at(1000 + index, holding("a", 200, { ...patient, limit: limitOf(index) })),
    );
    await world.run();
    expect(errorsOf(calls)).toEqual([]);
    return Math.max(...calls.map(({ endedAt }) => endedAt)) - 1000;
  }
  expect(await duration((index) => 5 + (index % 2))).toBeLessThan(1.1 * (await duration(() => 5)));
});

describe("waiting is cheap", () => {
  /** The commands that each script ran, from this time on. */
  function watchScripts(world, from = 0) {
    const scripts = [];
    world.network.onCommand = () =>
      world.clock.now >= from && scripts.push(world.store.calls.map((words) => words.map(String)));
    return scripts;
  }
  const count = (scripts, matches) => scripts.flat().filter(matches).length;
  const hintsIn = (scripts) => count(scripts, ([name, , message]) => name === "PUBLISH" && message === "0");

  test.each([
    ["an uncontended lock and release", (locks) => locks.run("a", () => {}), 8],
    [
      "one order",
      (locks) => locks.run("a", { read: ["x"] }, (lease) => lease.commit([["DECR", "x"]], { release: true })),
      11,
    ],
  ])("%s bills as little as it can", async (_, call, billed) => {
    const { world, at } = createStage();
    world.store.execute(["SET", "x", 9]);
    at(1000, async (locks) => {
      await locks.run("the first call, which also looks for a replica", () => {});
      world.store.billed = 0;
      await call(locks);
    });
    await world.run();
    expect(world.store.billed).toBe(billed);
  });

  test.each([
    ["shared locks", () => ["a", shared]],
    ["descendants", (index) => [path("a", index)]],
  ])("waiters on %s ask no more often than those in one queue", async (_, request) => {
    async function requests(requestOf) {
      const { world, at } = createStage();
      at(500, holding("a", 3000));
      times(20, (index) => at(1000 + index, holding(requestOf(index)[0], 0, requestOf(index)[1])));
      await world.run(3400);
      return world.network.requests;
    }
    expect(await requests(request)).toBeLessThanOrEqual(1.2 * (await requests(() => ["a"])));
  });

  test("a waiter far from the front opens no stream", async () => {
    const { world, at } = createStage();
    at(500, holding("a", 3000));
    const calls = times(60, (index) => at(1000 + index, holding("a", 0)));
    await world.run(3000);
    expect(calls.map(({ process }) => process.streams.size)).toEqual([
      ...Array(32).fill(1),
      ...Array(28).fill(0),
    ]);
  });

  test("waiters for an ancestor that give up hint none of the descendants that are still blocked", async () => {
    const { world, at } = createStage();
    at(500, holding("w", 4000));
    times(5, (index) => at(1000 + index, holding("w", 0, { wait: "1s" })));
    const descendants = times(30, (index) => at(1100, holding(path("w", index % 10), 0, patient)));
    const scripts = watchScripts(world);
    await world.run(4400);
    expect(hintsIn(scripts)).toBe(0);
    await world.run(4560);
    expect(hintsIn(scripts)).toBe(10);
    await world.run();
    expect(Math.max(...descendants.map(({ value }) => value))).toBeLessThan(4800);
  });

  test("a key to read is not loaded by polls", async () => {
    const { world, at } = createStage();
    at(500, holding("a", 4000));
    at(1000, holding("a", 0, { read: ["large"] }));
    const polls = watchScripts(world, 1020);
    await world.run();
    expect(polls.length).toBeGreaterThan(5);
    expect(count(polls, (words) => words[0] === "MGET" && words.includes("large"))).toBe(1);
  });
});
