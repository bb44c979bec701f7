// Waiters who die or freeze keep a free key from the living for about 3 s, and the living keep their order.
import { path } from "lockstile";
import { expect, test } from "vitest";
import { createStage, holding } from "../simulated.js";

const HELD_UNTIL = 5000;

/** Two callers a second, each killed after 3 s, behind one long hold of the shop. Returns when the first is served. */
async function firstServed({ world, at }, callerOf) {
  at(1000, holding("shop", HELD_UNTIL - 1000));
  const calls = Array.from({ length: 24 }, (_, index) => {
    const start = 1100 + 500 * index;
    return at(start, holding(callerOf(index).key, 10, { wait: "1m", ...callerOf(index).options }), {
      killedAt: start + 3000,
    });
  });
  await world.run();
  return Math.min(...calls.map(({ value = Infinity }) => value));
}

test("a free path is taken although new queues keep forming on its descendants", async () => {
  const callerOf = (index) => ({ key: index % 3 ? path("shop", Math.floor(index / 3)) : "shop" });
  expect(await firstServed(createStage(), callerOf)).toBeLessThan(HELD_UNTIL + 4000);
});

test("a free path is taken although readers keep coming and going on another descendant", async () => {
  const stage = createStage();
  for (let start = HELD_UNTIL + 100; start < 14_000; start += 500) {
    stage.at(start, holding(path("shop", "other"), 10, { mode: "shared" }));
  }
  const callerOf = (index) =>
    index % 2 ? { key: path("shop", 1) } : { key: "shop", options: { mode: "shared" } };
  expect(await firstServed(stage, callerOf)).toBeLessThan(HELD_UNTIL + 4000);
});

test("waiters who sleep through the turn before theirs keep their order", async () => {
  const { world, at } = createStage({ push: "absent" });
  at(1000, holding("a", 500));
  const [first, second, third] = [1100, 1200, 1300].map((start) =>
    at(start, holding("a", 0, { wait: "1m" })),
  );
  // The key stands free from 1,550 on. The others sleep through the first's turn, and the third wakes first.
  world.clock.at(1450, () => first.process.pause(2000));
  world.clock.at(3300, () => second.process.pause(1800));
  world.clock.at(3300, () => third.process.pause(500));
  await world.run();
  expect(first.value).toBeLessThan(second.value);
  expect(second.value).toBeLessThan(third.value);
});

test("so do those who sleep through an ancestor's turn", async () => {
  const { world, at } = createStage({ push: "absent" });
  const patient = (key) => holding(key, 10, { wait: "1m" });
  at(500, holding("shop", 500));
  at(600, patient("shop"), { killedAt: 950 });
  at(650, patient("shop"), { killedAt: 2900 });
  const ancestor = at(700, patient("shop"));
  const [first, second] = [800, 900].map((start) => at(start, patient(path("shop", 1))));
  // Both sleep through the ancestor's turn, and the second wakes first.
  world.clock.at(3900, () => first.process.pause(1100));
  world.clock.at(3900, () => second.process.pause(800));
  await world.run();
  expect(ancestor.value).toBeLessThan(first.value);
  expect(first.value).toBeLessThan(second.value);
});

test("an earlier queue on another key does not delay a live waiter", async () => {
  const { world, at } = createStage({ push: "absent" });
  const patient = (key) => holding(key, 10, { wait: "1m" });
  const dying = (start, key) => at(start, patient(key), { killedAt: start + 50 });
  // A queue on "b" stalls, moves on and is gone.
  at(1000, holding("b", 200));
  dying(1050, "b");
  at(1300, patient("b"));
  // "c" stands free behind dead waiters from 5,100 on.
  at(4000, holding("c", 1000));
  for (const start of [4900, 5100, 7000]) dying(start, "c");
  const live = at(7200, patient("c"));
  // A new queue forms on "b", and its second waiter also wants "c".
  at(6000, holding("a", 300));
  dying(6100, ["a", "b"]);
  dying(7300, ["b", "c"]);
  await world.run();
  expect(live.value).toBeLessThan(5100 + 3300);
});

test("nor does a dead waiter for several keys", async () => {
  const { world, at } = createStage({ push: "absent" });
  const patient = (key) => holding(key, 10, { wait: "1m" });
  const dying = (start, key) => at(start, patient(key), { killedAt: start + 50 });
  at(1000, holding("a", 1000));
  // Its ask at the end of a pause finds the holder, and clears the stall that has begun behind it on "b" alone.
  const cart = at(1100, patient(["a", "b", "c"]), { killedAt: 1950 });
  world.clock.at(1150, () => cart.process.pause(650));
  dying(1200, "b");
  // "c" stands free behind dead waiters from 2,100 on.
  for (const start of [2100, 3900]) dying(start, "c");
  const live = at(4000, patient("c"));
  dying(4100, ["b", "c"]);
  await world.run();
  expect(live.value).toBeLessThan(2100 + 3300);
});
