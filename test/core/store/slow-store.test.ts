import { expect, test } from "vitest";
import { createStage, holding } from "../simulated.js";

test.each([0, "5s"])(
  "with every reply taking 2.1 s, a free key is taken at a wait of %s, and a commit is known",
  async (wait) => {
    const { world, at, spoil } = createStage();
    spoil(() => world.clock.now >= 1000 && 2080);
    const call = at(1000, (locks) =>
      locks.run("a", { wait }, (lease) => lease.commit([["INCR", "x"]], { release: true })),
    );
    await world.run();
    expect([call.error, world.store.execute(["GET", "x"])]).toEqual([undefined, "1"]);
  },
);

test("with every reply taking 2.1 s, a held key is busy, not unavailable", async () => {
  const { world, at, spoil } = createStage();
  at(500, holding("a", 20_000));
  const call = at(1000, holding("a", 0));
  spoil(({ process }) => process === call.process && 2080);
  await world.run();
  expect(call.error.code).toBe("LOCK_BUSY");
});

test.each([3000, 20_000])(
  "a reply counts although the process was blocked for %i ms while it was on its way",
  async (ms) => {
    const { world, at, spoil } = createStage();
    const call = at(1000, (locks) =>
      locks.run("a", { wait: 0, ttl: "1m" }, (lease) => lease.commit([["INCR", "x"]])),
    );
    spoil(({ process }) => {
      if (process !== call.process || process.blocks === 2) return;
      process.blocks = (process.blocks ?? 0) + 1;
      process.pause(ms);
      // Timers fire before sockets are read.
      return ms + 1;
    });
    await world.run();
    expect([call.error, call.process.blocks]).toEqual([undefined, 2]);
  },
);

test("two sockets that died in a freeze leave time for a third try", async () => {
  const { world, at, spoil } = createStage();
  const call = at(1000, holding("a", 0));
  let dead = 2;
  spoil(({ process }) => (process === call.process && dead-- > 0 ? "lost" : 0));
  await world.run();
  expect(call.value).toBeLessThan(1000 + 5000);
});

test.each([0, 100, 2500, 4900, 4999])(
  "a store that falls silent %i ms into a wait ends the call within the wait, one timeout and a second",
  async (after) => {
    const { world, at, spoil } = createStage();
    at(500, holding("a", 20_000));
    const call = at(1000, holding("a", 0));
    spoil(({ process }) => (process === call.process && world.clock.now >= 1000 + after ? "lost" : 0));
    await world.run();
    expect(call.error.code).toBe("LOCK_UNAVAILABLE");
    expect(call.endedAt - 1000).toBeLessThanOrEqual(5000 + 2000 + 1000);
  },
);

test("a waiter keeps its place when any one of its polls gets no answer", async () => {
  for (let lost = 2; lost <= 9; lost++) {
    const { world, at, spoil } = createStage();
    at(500, holding("a", 9000));
    const [first, second] = [1000, 1100].map((start) => at(start, holding("a", 10, { wait: "1m" })));
    let polls = 0;
    spoil(({ process, subscribes }) =>
      process === first.process && !subscribes && ++polls === lost ? "lost" : 0,
    );
    await world.run();
    expect([polls > lost, first.value < second.value]).toEqual([true, true]);
  }
});

test.each([
  [
    "batch",
    (locks, signal) =>
      locks.batch({ name: "sell", captures: [], key: "a", wait: 0 }, (all) => all)(1, { signal }),
  ],
  ["take", (locks, signal) => locks.reservation("a", "cart").take({ for: "1m", signal })],
])(
  "a %s that is cancelled late on a silent store still ends within one timeout and a second",
  async (_, ask) => {
    const { world, at, spoil } = createStage();
    const call = at(1000, (locks) => {
      const cancel = new AbortController();
      setTimeout(() => cancel.abort(), 2000);
      return ask(locks, cancel.signal);
    });
    spoil(({ process }) => (process === call.process ? "lost" : 0));
    await world.run();
    expect(call.error).toBeDefined();
    expect(call.endedAt).toBeLessThanOrEqual(1000 + 2000 + 1000);
  },
);

test("a silent store is not sent a socket's worth of every try, and is used again as soon as it is back", async () => {
  const { world, at, spoil } = createStage();
  let hanging = 0;
  spoil(() => (world.clock.now >= 1000 && world.clock.now < 30_000 && ++hanging ? "lost" : 0));
  const call = at(1000, async (locks, process) => {
    await Promise.allSettled(Array.from({ length: 100 }, (_, key) => locks.run(key, () => {})));
    await process.sleep(30_000 - process.now);
    return locks.run("a", () => process.now);
  });
  await world.run();
  expect(hanging).toBeLessThan(250);
  expect(call.value).toBeLessThan(33_000);
});

test("a waiter keeps its place when its last ask gets no answer", async () => {
  const { world, at, spoil } = createStage({ push: "absent" });
  at(500, holding("a", 5700));
  const last = at(1000, holding("a", 10, { wait: "5s", mode: "shared" }));
  at(1100, holding("a", 5000, { wait: "1m" }));
  let lost = 0;
  spoil(({ process }) => (process === last.process && world.clock.now >= 6000 && !lost++ ? "lost" : 0));
  await world.run();
  expect([lost > 0, last.error]).toEqual([true, undefined]);
  expect(last.value).toBeLessThan(7000);
});

test("a large answer counts although it came to a resend whose request had been answered before", async () => {
  const { world, at } = createStage({ push: "absent" });
  const receipt = "x".repeat(1000);
  const buy = (locks, process) =>
    locks.batch({ name: "sell", captures: [], key: "a" }, (orders) =>
      process.sleep(1500).then(() => orders.map(() => receipt)),
    )(1);
  at(100, buy);
  at(2000, holding("a", 500));
  const [, follower] = [2100, 2200].map((start) => at(start, buy));
  const { network, clock } = world;
  const { carry } = network;
  // A reply is slow, its resend arrives after the answer is stored, and the next request three seconds after that.
  const delays = [
    { there: 10, back: 800 },
    { there: 1000, back: 10 },
    ...Array(4).fill({ there: 3500, back: 10 }),
  ];
  network.carry = (exchange) => {
    const delay = exchange.process === follower.process && clock.now > 3000 && delays.shift();
    if (!delay) return carry(exchange);
    clock.after(delay.there, () => {
      const answer = exchange.apply();
      clock.after(delay.back, () => exchange.answer(answer));
    });
  };
  await world.run();
  expect([delays.length < 5, follower.error?.code, follower.value]).toEqual([true, undefined, receipt]);
});
