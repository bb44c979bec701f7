// A free key does not wait for a waiter who sleeps. How fast it is handed on is for the benchmark to say.
import { createLocks } from "lockstile";
import { expect, test } from "vitest";
import { beginOnce, beginRun } from "../../../src/core/internals.js";
import { createWorld } from "../../simulation/world/index.js";
import { createStage } from "../simulated.js";

const [WAITERS, HOLD] = [8, 200];

/** Waiters hold in turn. Resolves to the mean time from one's end to the next one's start. */
async function meanGap({ holdOf = (_) => HOLD, push = "working", wait = "5s", limits = {} }) {
  const world = createWorld({ roundTrip: 2, push });
  const gaps = [];
  let lastEnd;
  for (let place = 0; place < WAITERS; place++) {
    world.spawn(async (process) => {
      await process.sleep(place);
      const { finish } = await beginRun(createLocks({ redis: process.connect() }), "a", { wait }, limits);
      if (lastEnd) gaps.push(process.now - lastEnd);
      await process.sleep(holdOf(place));
      lastEnd = process.now;
      await finish();
    });
  }
  await world.run();
  expect(gaps).toHaveLength(WAITERS - 1);
  // The first release is left out: it has to load its script.
  return gaps.slice(1).reduce((sum, gap) => sum + gap) / (gaps.length - 1);
}

test.each(["working", "silent", "absent"])(
  "with push %s, the lock is idle for a small part of a hold",
  async (push) => {
    expect(await meanGap({ push })).toBeLessThan(HOLD / 4);
  },
);

test("a long hold that turns short does not leave its waiters asleep", async () => {
  expect(await meanGap({ holdOf: (place) => (place < 5 ? 10 * HOLD : 1), wait: "1m" })).toBeLessThan(
    HOLD / 4,
  );
});

test.each(["5s", "2m"])("a limit on requests does not delay the turn of a wait of %s", async (wait) => {
  expect(await meanGap({ wait, limits: { maxRequests: 25 } })).toBeLessThan(HOLD / 20);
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
