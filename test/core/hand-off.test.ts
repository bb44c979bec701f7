// On the simulated clock, where the time between two holders is exact.
import { createLocks } from "lockstile";
import { expect, test } from "vitest";
import { takeHold, takeOnce } from "../../src/core/hold.js";
import { createWorld } from "../simulation/world/index.js";
import { createStage } from "./simulated.js";

/** Eight waiters hold in turn. Resolves to the mean time from one's end to the next one's start, in round trips. */
async function meanGap({ roundTrip, hold, push = "working", wait = "5s", limits = {} }) {
  const world = createWorld({ roundTrip, push });
  const gaps = [];
  let lastEnd;
  for (let place = 0; place < 8; place++) {
    world.spawn(async (process) => {
      await process.sleep(place);
      const { finish } = await takeHold(createLocks({ redis: process.connect() }), "a", { wait }, limits);
      if (lastEnd) gaps.push(process.now - lastEnd);
      await process.sleep(hold);
      lastEnd = process.now;
      await finish();
    });
  }
  await world.run();
  expect(gaps).toHaveLength(7);
  // The first release is left out: it has to load its script.
  return gaps.slice(1).reduce((sum, gap) => sum + gap) / 6 / roundTrip;
}

test("a hint hands the lock on in two round trips", async () => {
  expect(await meanGap({ roundTrip: 2, hold: 200 })).toBeLessThanOrEqual(2);
});

test("the first in line beats that where a round trip is a large part of a hold", async () => {
  expect(await meanGap({ roundTrip: 20, hold: 50 })).toBeLessThan(1.75);
});

test.each(["silent", "absent"])("with push %s, the lock is idle for a small part of a hold", async (push) => {
  expect(2 * (await meanGap({ roundTrip: 2, hold: 200, push }))).toBeLessThan(200 / 4);
});

test.each(["5s", "2m"])("a limit on requests does not delay the turn of a wait of %s", async (wait) => {
  expect(await meanGap({ roundTrip: 2, hold: 200, wait, limits: { maxRequests: 25 } })).toBeLessThanOrEqual(
    2,
  );
});

test("under a limit on requests, a result that came before the stream had opened is not slept through", async () => {
  const { world, at } = createStage();
  const share = async (locks) => {
    const { hold } = await takeOnce(locks, "a", { wait: "50s" }, { maxRequests: 25 });
    await hold?.store("value");
  };
  const calls = [1000, 1005].map((start) => at(start, share));
  await world.run();
  expect(calls.map(({ error, endedAt }) => error ?? endedAt < 1200)).toEqual([true, true]);
});
