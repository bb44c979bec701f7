// More callers than a key, a process or the store can take. On the simulated clock, where counts are exact.
import { path } from "lockstile";
import { describe, expect, test, vi } from "vitest";
import { createStage, holding } from "../simulated.js";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Resolves to how many calls ended in each way: "served", or an error's code. */
async function tally(calls) {
  const counts = {};
  for (const { reason } of await Promise.allSettled(calls)) {
    const outcome = reason?.code ?? "served";
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  }
  return counts;
}

/** Notes when each request leaves, and answers it with a 503 for as long as `isDown` holds. */
function watchRequests({ network, clock }, isDown = () => false) {
  const seen = { sentAt: [], mostAtOnce: 0 };
  const { carry } = network;
  let inFlight = 0;
  network.carry = (exchange) => {
    seen.sentAt.push(clock.now);
    seen.mostAtOnce = Math.max(seen.mostAtOnce, ++inFlight);
    clock.after(20, () => inFlight--);
    if (!isDown(exchange)) return carry(exchange);
    clock.after(20, () => exchange.answer({ status: 503, text: '{"error":"ERR overloaded"}' }));
  };
  return seen;
}

describe("what overflows a process's own line sends nothing", () => {
  test("of 90 batch calls at once, maxWaiters are served and the rest are busy", async () => {
    const { world, at } = createStage();
    at(500, holding("tea", 1500));
    const crowd = at(1000, (locks) => {
      const sell = locks.batch(
        { name: "sell", captures: [], key: "tea", maxWaiters: 60 },
        (orders) => orders,
      );
      return tally(times(90, (order) => sell(order)));
    });
    await world.run();
    expect(crowd.value).toEqual({ served: 60, LOCK_BUSY: 30 });
  });

  test("of more batch calls than the process can send within their wait, none is left in doubt", async () => {
    const { world, at } = createStage({ roundTrip: 400 });
    const crowd = at(5000, (locks) => {
      const options = { name: "sell", captures: [], key: "tea", maxSize: 1000, wait: "3s" };
      const sell = locks.batch(options, (orders) => orders);
      return tally(times(1000, (order) => sell(order)));
    });
    await world.run();
    expect(Object.keys(crowd.value).sort()).toEqual(["LOCK_BUSY", "served"]);
  });

  test("calls that find the line full are busy, although the store is slow to answer those before them", async () => {
    const { world, at, spoil } = createStage();
    spoil(() => world.clock.now >= 1000 && world.clock.now < 1100 && 1000);
    const crowd = at(1000, async (locks, process) => {
      const buy = () => locks.run("a", { maxWaiters: 20 }, () => {});
      const early = tally(times(20, buy));
      await process.sleep(600);
      return Promise.all([early, tally(times(5, buy))]);
    });
    await world.run();
    expect(crowd.value).toEqual([{ served: 20 }, { LOCK_BUSY: 5 }]);
  });

  test("calls whose wait runs out in the line cost no request", async () => {
    async function requestsOf(count) {
      const { world, at } = createStage();
      at(500, holding("a", 20_000));
      const crowd = at(1000, (locks) => tally(times(count, () => locks.run("a", () => {}))));
      await world.run();
      expect(crowd.value).toEqual({ LOCK_BUSY: count });
      return world.network.requests;
    }
    expect(await requestsOf(200)).toBe(await requestsOf(50));
  });

  test.each([
    ["fails", (stage) => watchRequests(stage.world, () => stage.world.clock.now >= 1000)],
    ["is silent", (stage) => stage.spoil(() => stage.world.clock.now >= 1000 && "lost")],
  ])("while the store %s they are told so, and not that the key is busy", async (_, breakStore) => {
    const stage = createStage();
    breakStore(stage);
    const crowd = stage.at(1000, (locks) => tally(times(60, () => locks.run("a", () => {}))));
    await stage.world.run();
    expect(crowd.value).toEqual({ LOCK_UNAVAILABLE: 60 });
  });
});

describe("repeats of one request", () => {
  test("all 1,100 of one process get the result, for a few requests", async () => {
    const { world, at } = createStage();
    const work = vi.fn((process) => process.sleep(200).then(() => "token"));
    const crowd = at(1000, (locks, process) =>
      Promise.all(times(1100, () => locks.once("a", () => work(process)))),
    );
    await world.run();
    expect([crowd.value.length, new Set(crowd.value), work.mock.calls.length]).toEqual([
      1100,
      new Set(["token"]),
      1,
    ]);
    expect(world.network.requests).toBeLessThan(150);
  });

  test("in one process share a result only if nothing about them differs", async () => {
    const { world, at } = createStage();
    const crowd = at(1000, (locks, process) => {
      const pay = (amount) =>
        locks.once("a", { fingerprint: amount }, () => process.sleep(200).then(() => amount));
      return tally(times(60, (index) => pay(index < 40 ? 10 : 999)));
    });
    await world.run();
    expect(crowd.value).toEqual({ served: 40, LOCK_MISMATCH: 20 });
  });

  test("in one process do not share a result that was read before they came", async () => {
    const { world, at, spoil } = createStage();
    at(500, (locks) => locks.once("a", () => "old"));
    const call = at(1000, async (locks, process) => {
      const earlier = Promise.all(times(16, () => locks.once("a", () => "unused")));
      await process.sleep(50);
      await locks.forget("a");
      return [await locks.once("a", () => "new"), ...new Set(await earlier)];
    });
    spoil(() => world.clock.now >= 1000 && world.clock.now < 1050 && 500);
    await world.run();
    expect(call.value).toEqual(["new", "old"]);
  });

  test("who find the queue full wait for the result without a place in it", async () => {
    const { world, at } = createStage();
    const share = (locks, process) =>
      locks.once("a", { maxWaiters: 2 }, () => process.sleep(1500).then(() => "token"));
    const calls = times(8, (index) => at(1000 + 100 * index, share));
    const seen = at(2000, (locks) => locks.inspect("a"));
    await world.run();
    expect([calls.map(({ value }) => value), seen.value.waiters.length]).toEqual([Array(8).fill("token"), 2]);
  });
});

describe("a store that answers 503", () => {
  const fiveHundredCalls = (locks) => tally(times(500, (key) => locks.run(key, () => {})));

  test("is not flooded by 500 calls, nor by their clean-up", async () => {
    const { world, at } = createStage();
    const seen = watchRequests(world, () => world.clock.now >= 1000);
    const crowd = at(1000, fiveHundredCalls);
    await world.run();
    expect(crowd.value).toEqual({ LOCK_UNAVAILABLE: 500 });
    expect(seen.sentAt.filter((time) => time <= crowd.endedAt).length).toBeLessThanOrEqual(2000);
    expect(seen.sentAt.filter((time) => time > crowd.endedAt).length).toBeLessThanOrEqual(200);
    expect(seen.mostAtOnce).toBeLessThanOrEqual(64);
  });

  test("serves all 500 if it is back within their wait", async () => {
    const { world, at } = createStage();
    watchRequests(world, () => world.clock.now >= 1000 && world.clock.now < 3000);
    const crowd = at(1000, fiveHundredCalls);
    await world.run();
    expect(crowd.value).toEqual({ served: 500 });
  });

  test("has all 300 locks given back soon after it is back, a few at a time", async () => {
    const { world, at } = createStage();
    const isDown = () => world.clock.now >= 2000 && world.clock.now < 10_000;
    const seen = watchRequests(world, isDown);
    at(1000, (locks, process) =>
      tally(times(300, (key) => locks.run(key, () => process.sleep(2100 - process.now)))),
    );
    const held = (time) =>
      at(time, async (locks) => {
        let count = 0;
        for await (const _ of locks.list()) count++;
        return count;
      });
    const [before, after] = [held(1900), held(12_000)];
    await world.run();
    expect([before.value, after.value]).toEqual([300, 0]);
    expect(seen.mostAtOnce).toBeLessThanOrEqual(64);
  });
});

test("a store whose replies are slow is not asked more often", async () => {
  async function asksWith(extra) {
    const { world, at, spoil } = createStage({ push: "absent" });
    at(500, holding("a", 25_000));
    const waiters = times(8, (index) => at(1000 + index, holding("a", 0, { wait: "1m" })));
    let asks = 0;
    spoil(({ process, body }) => {
      if (!waiters.some((waiter) => waiter.process === process)) return 0;
      if (!body?.startsWith('["WAIT"')) asks++;
      return extra;
    });
    await world.run(10_000);
    return asks;
  }
  expect(await asksWith(900)).toBeLessThan(await asksWith(0));
});

describe("a crowd changes no rule", () => {
  test("a long queue that has shrunk has room again at once", async () => {
    const { world, at } = createStage();
    const options = { wait: "1m", maxWaiters: 60, label: "x".repeat(256) };
    at(500, holding("a", 5000));
    times(60, (index) => at(1000 + index, holding("a", 0, { ...options, wait: index === 59 ? 600 : "1m" })));
    const calls = [1500, 1800, 1900].map((start) => at(start, holding("a", 0, options)));
    await world.run();
    expect(calls.map(({ error }) => error?.code)).toEqual(["LOCK_BUSY", undefined, "LOCK_BUSY"]);
  });

  test("a reader of a root still waits for the one writer among many readers below it", async () => {
    const { world, at } = createStage();
    const shared = { mode: "shared" };
    at(100, (locks, process) =>
      tally(times(40, (leaf) => holding(path("w", leaf), 9000, shared)(locks, process))),
    );
    at(500, holding(path("w", "tea"), 3000, { ttl: "10s" }));
    const root = at(1000, holding("w", 0, shared));
    await world.run();
    expect(root.value).toBeGreaterThan(3500);
  });

  test("a reader does not pass the one writer who waits behind many readers", async () => {
    const { world, at } = createStage();
    const shared = { mode: "shared" };
    times(20, (index) => at(100 + index, holding("a", 3000, shared)));
    const writer = at(1000, holding("a", 100, { limit: 10 }));
    const readers = ["a", ["a", "b"]].map((key) => at(1500, holding(key, 0, shared)));
    await world.run();
    expect(readers.map(({ value }) => value > writer.value + 100)).toEqual([true, true]);
  });
});
