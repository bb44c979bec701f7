// On the simulated clock, where the time between two holders is exact.
import { createLocks } from "lockstile";
import { expect, test } from "vitest";
import { beginOnce, beginRun } from "../../../src/core/internals.js";
import { createWorld } from "../../simulation/world/index.js";
import { createStage } from "../simulated.js";

/** Waiters hold in turn. Resolves to the mean time from one's end to the next one's start, in round trips. */
async function meanGap({ roundTrip, hold, push = "working", wait = "5s", limits = {}, count = 8, from = 1 }) {
  const world = createWorld({ roundTrip, push });
  const gaps = [];
  let lastEnd;
  for (let place = 0; place < count; place++) {
    world.spawn(async (process) => {
      await process.sleep(place);
      const { finish } = await beginRun(createLocks({ redis: process.connect() }), "a", { wait }, limits);
      if (lastEnd) gaps.push(process.now - lastEnd);
      await process.sleep(typeof hold === "function" ? hold(place) : hold);
      lastEnd = process.now;
      await finish();
    });
  }
  await world.run();
  expect(gaps).toHaveLength(count - 1);
  // The first release is left out: it has to load its script.
  return gaps.slice(from).reduce((sum, gap) => sum + gap) / (gaps.length - from) / roundTrip;
}

test("a hint hands the lock on in two round trips", async () => {
  expect(await meanGap({ roundTrip: 2, hold: 200 })).toBeLessThanOrEqual(2);
});

// The first few cannot know the length of a hold yet.
const LONG_QUEUE = { roundTrip: 20, count: 24, from: 4 };

test.each([1, 30, 50, 200])("steady holds of %i ms are handed on in one round trip", async (hold) => {
  expect(await meanGap({ ...LONG_QUEUE, hold, wait: "1m" })).toBeLessThan(1.15);
});

test("after a change in the length of the holds, the waiters find the new one", async () => {
  expect(await meanGap({ ...LONG_QUEUE, from: 14, hold: (place) => (place < 8 ? 90 : 30) })).toBeLessThan(
    1.15,
  );
});

test("with uneven holds, the first in line still beats a hint", async () => {
  expect(await meanGap({ ...LONG_QUEUE, hold: (place) => [100, 7, 61, 23, 2][place % 5] })).toBeLessThan(
    1.65,
  );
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
    const { run } = await beginOnce(locks, "a", { wait: "50s" }, { maxRequests: 25 });
    await run?.store("value");
  };
  const calls = [1000, 1005].map((start) => at(start, share));
  await world.run();
  expect(calls.map(({ error, endedAt }) => error ?? endedAt < 1200)).toEqual([true, true]);
});
