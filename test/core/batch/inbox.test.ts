// Callers of a batch who wait without a ticket. On the simulated clock, where times are exact.
import { describe, expect, test } from "vitest";
import { createStage, holding } from "../simulated.js";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const codesOf = (calls) => calls.map(({ error }) => error?.code ?? "served");

/** A stage on which each `order` is a process of its own. `served` has the inputs of each batch. */
function createShop(stageOptions) {
  const stage = createStage(stageOptions);
  const served = [];
  const define = (locks, process, { takes = 0, ...options }) =>
    locks.batch({ name: "sell", key: "a", captures: [], ...options }, async (orders) => {
      served.push(orders);
      await process.sleep(takes);
      return orders;
    });
  const order = (start, input, { killedAt = undefined, abortsAt = 0, livesUntil = 0, ...options } = {}) =>
    stage.at(
      start,
      (locks, process) => {
        const cancel = new AbortController();
        if (abortsAt) process.sleep(abortsAt - start).then(() => cancel.abort("stop"));
        const call = define(locks, process, options)(input, { signal: cancel.signal });
        return call.finally(() => livesUntil && process.sleep(livesUntil - process.now));
      },
      { killedAt },
    );
  stage.at(100, (locks, process) => define(locks, process, {})("warm-up").then(() => served.pop()));
  const { store } = stage.world;
  const keysLike = (start) => store.execute(["KEYS", `lockstile:${start}*`]);
  return { ...stage, served, order, keysLike };
}

test("only the leader of 300 instances has a ticket, and all are served", async () => {
  const { world, at, order, served } = createShop();
  at(500, holding("a", 2000));
  const calls = times(300, (index) => order(1000 + index, index));
  const seen = at(2000, (locks) => locks.inspect("a"));
  await world.run();
  expect([seen.value.waiters.length, calls.map(({ value }) => value)]).toEqual([
    1,
    times(300, (index) => index),
  ]);
  expect(served.map(({ length }) => length)).toEqual([256, 44]);
});

test("past maxWaiters a caller is busy at once, and has room again once another has left", async () => {
  const { world, at, order } = createShop();
  at(500, holding("a", 3000));
  const options = { maxWaiters: 3 };
  const calls = [
    order(1000, 1, options),
    order(1100, 2, { ...options, wait: 500 }),
    order(1200, 3, options),
    order(1300, 4, options),
    order(2000, 5, options),
  ];
  await world.run();
  expect(codesOf(calls)).toEqual(["served", "LOCK_BUSY", "served", "LOCK_BUSY", "served"]);
  expect(calls[3].endedAt).toBeLessThan(1400);
});

test("an inbox takes no more than 50 MB", async () => {
  const { world, at, order, keysLike } = createShop();
  at(500, holding("a", 3000));
  order(1000, "leader");
  // As if 800 large inputs were waiting.
  world.clock.at(1200, () => {
    const [key] = keysLike("inbox-state:");
    const words = world.store.execute(["GET", key]).split(" ");
    world.store.execute(["SET", key, words.toSpliced(7, 1, 49_950_000).join(" "), "KEEPTTL"]);
  });
  const calls = [1300, 1400].map((start) => order(start, "x".repeat(40_000)));
  calls.push(order(1500, "small"), order(4000, "x".repeat(40_000)));
  await world.run();
  expect(codesOf(calls)).toEqual(["served", "LOCK_BUSY", "served", "served"]);
});

describe("longer than the store remembers a call", () => {
  test("a wait keeps its place", async () => {
    const { world, at, order, served } = createShop();
    at(500, holding("a", 300_000));
    const calls = times(3, (index) => order(1000 + 100 * index, index, { wait: "10m" }));
    await world.run(400_000);
    expect([calls.map(({ value }) => value), served]).toEqual([[0, 1, 2], [[0, 1, 2]]]);
  });

  test("a caller who froze before it heard that it had joined is not served again", async () => {
    const { world, at, order, served, spoil } = createShop();
    at(500, holding("a", 1000));
    order(1000, "leader", { wait: "1h" });
    const frozen = order(1100, "frozen", { wait: "1h" });
    spoil(({ process }) => process === frozen.process && world.clock.now < 1200 && 1_000_000);
    world.clock.at(1200, () => frozen.process.pause(300_000));
    await world.run(400_000);
    expect([frozen.error, served]).toMatchObject([{ applied: "unknown" }, [["leader", "frozen"]]]);
  });

  test("a batch still answers its followers", async () => {
    const { world, at, order, served } = createShop();
    at(500, holding("a", 1000));
    const options = { takes: 300_000, maxHold: "10m", ttl: "1m" };
    const calls = times(2, (index) => order(1000 + 100 * index, index, options));
    await world.run(400_000);
    expect([calls.map(({ value }) => value), served]).toEqual([[0, 1], [[0, 1]]]);
  });
});

describe("a follower's input is not served", () => {
  test.each([
    ["after its wait, once its process has died", "2s", 6000],
    ["a minute after its process has died, however long its wait", "1h", 65_000],
  ])("%s", async (_, wait, hold) => {
    const { world, at, order, served } = createShop();
    at(500, holding("a", hold));
    order(1000, "leader", { wait: "1h" });
    order(1100, "dead", { wait, killedAt: 1200 });
    order(1300, "live", { wait: "1h" });
    await world.run(100_000);
    expect(served).toEqual([["leader", "live"]]);
  });

  test("once it has given up in an outage, and the store is back", async () => {
    const { world, at, order, served, spoil } = createShop();
    at(500, holding("a", 15_000));
    order(1000, "leader", { wait: "1m" });
    const gone = order(1100, "gone", { wait: "1m", abortsAt: 2000, livesUntil: 20_000 });
    spoil(
      ({ process }) => process === gone.process && world.clock.now > 1500 && world.clock.now < 6000 && "lost",
    );
    await world.run();
    expect([gone.error, served]).toMatchObject([{ applied: "unknown" }, [["leader"]]]);
  });
});

test("followers are served although their leader dies, or gives up", async () => {
  for (const leader of [{ killedAt: 1500 }, { wait: "3s" }]) {
    const { world, at, order, served } = createShop();
    at(500, holding("a", 4000));
    order(1000, "leader", leader);
    times(2, (index) => order(1100 + index, index));
    await world.run();
    expect(served.map((orders) => orders.toSorted())).toEqual([[0, 1]]);
  }
});

test("a patient caller is served among impatient ones and plain locks", async () => {
  const { world, at, order } = createShop();
  // A second's worth of plain locks is always ahead of whoever joins the queue.
  times(5, (index) => at(500 + index, holding("a", 200)));
  times(60, (index) => at(600 + 240 * index, holding("a", 200)));
  const impatient = times(100, (index) => order(1000 + 100 * index, index, { wait: 300 }));
  const patient = order(1150, "patient");
  await world.run();
  expect([patient.value, impatient[0].error.code]).toEqual(["patient", "LOCK_BUSY"]);
});

describe("where a follower's answer key is evicted", () => {
  const evictAt = ({ world, keysLike }, time) =>
    world.clock.at(time, () => world.store.execute(["DEL", ...keysLike("answer:")]));

  test("while it waits, it is served once", async () => {
    const shop = createShop();
    shop.at(500, holding("a", 3000));
    const calls = times(3, (index) => shop.order(1000 + 100 * index, index));
    evictAt(shop, 1500);
    await shop.world.run();
    expect([calls.map(({ value }) => value), shop.served.flat().toSorted()]).toEqual(
      Array(2).fill([0, 1, 2]),
    );
  });

  test("with its answer, a transaction does not land again", async () => {
    const shop = createShop();
    const { world, at, spoil } = shop;
    const count = (locks) =>
      locks.transaction({ name: "count", key: "a", captures: [] }, (_, tx) => tx.write(["INCR", "sold"]))();
    at(500, holding("a", 1000));
    const [, follower] = [at(1000, count), at(1100, count)];
    spoil(
      ({ process }) =>
        process === follower.process && world.clock.now > 1400 && world.clock.now < 2000 && "lost",
    );
    evictAt(shop, 1900);
    await world.run();
    expect([follower.error, world.store.execute(["GET", "sold"])]).toMatchObject([
      { applied: "unknown" },
      "2",
    ]);
  });
});

test("a follower whose entry was rolled back leaves alone the one who now has its number", async () => {
  const { world, at, order, served } = createShop();
  at(500, holding("a", 3000));
  const calls = [order(1000, "leader"), order(1200, "undone"), order(1250, "later")];
  let before;
  world.clock.at(1150, () => (before = world.store.snapshot()));
  world.clock.at(1245, () => world.store.restore(before));
  await world.run();
  expect([codesOf(calls), served.flat().toSorted()]).toEqual([
    Array(3).fill("served"),
    ["later", "leader", "undone"],
  ]);
});

test("an input that hangs its process takes at most two other callers with it", async () => {
  const { world, at } = createShop();
  const died = [];
  const order = (start, input) =>
    at(start, (locks, process) => {
      const sell = (each) => {
        if (each !== "poison") return each;
        died.push(input);
        process.kill();
      };
      return locks.transaction({ name: "sell", key: "a", captures: [], wait: "1m" }, sell)(input);
    });
  at(500, holding("a", 1000));
  const calls = [...times(8, (index) => order(1000 + index, index)), order(1100, "poison")];
  // These step forward before the callers whose holder has died.
  calls.push(...times(40, (index) => order(1600 + 250 * index, 10 + index)));
  await world.run();
  expect([died.at(-1), died.length <= 3]).toEqual(["poison", true]);
  expect(calls.filter(({ value }) => value !== undefined)).toHaveLength(calls.length - died.length);
});

test("a maxSize of ten million counts as 2,000", async () => {
  const { world, order } = createShop();
  const sizes = new Set();
  world.network.onCommand = (words) =>
    words.includes("maxSize") && sizes.add(String(words[words.indexOf("maxSize") + 1]));
  const call = order(1000, 1, { maxSize: 10_000_000 });
  await world.run();
  expect([call.value, sizes]).toEqual([1, new Set(["256", "2000"])]);
});

describe("a hiccup does not hold up a sale", () => {
  const count = (locks) =>
    locks.transaction({ name: "count", key: "a", captures: [] }, (_, tx) => tx.write(["INCR", "sold"]))();

  test("where the store pauses for 300 ms under 300 buyers a second", async () => {
    const { world, at } = createShop();
    const { network, clock } = world;
    network.carry = (exchange) => {
      const arrives = clock.now + 10;
      clock.at(arrives >= 1500 && arrives < 1800 ? 1800 : arrives, () => {
        const answer = exchange.apply();
        clock.after(10, () => exchange.answer(answer));
      });
    };
    const starts = times(400, (index) => 1000 + index / 0.3);
    const calls = starts.map((start) => at(start, count));
    await world.run();
    expect(new Set(codesOf(calls))).toEqual(new Set(["served"]));
    expect(Math.max(...calls.map(({ endedAt }, index) => endedAt - starts[index]))).toBeLessThan(700);
  });

  test.each([
    ["run", (locks) => locks.run("a", (lease) => lease.commit([["INCR", "sold"]], { release: true })), 45],
    ["transaction", count, 20],
  ])("where one caller of %s in 20 has a slow first request", async (_, act, every) => {
    const { world, at, spoil } = createShop();
    const calls = times(150, (index) => at(1000 + every * index, act));
    const slow = new Set(calls.filter((_, index) => index % 20 === 7).map(({ process }) => process));
    const salesAt = [];
    spoil(({ process, body }) => {
      if (body?.includes("INCR")) salesAt.push(world.clock.now);
      return slow.delete(process) ? 300 : 0;
    });
    await world.run();
    expect(new Set(codesOf(calls))).toEqual(new Set(["served"]));
    // A grant and its commit take two round trips, in which the key is not free.
    expect(Math.max(...salesAt.slice(1).map((time, index) => time - salesAt[index]))).toBeLessThan(350 + 40);
  });
});
