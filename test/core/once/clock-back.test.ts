// When the store's clock steps back, a lease ends later than its ttl says. The record of its request must follow.
import { expect, test } from "vitest";
import { createStage } from "../simulated.js";

const OPTIONS = { ttl: "10s", keep: "5s" };
const [START, STEP_AT, STEP] = [1000, 1500, 60_000];

/** The first caller dies at its work. Resolves to what a repeat gets soon after that lease has run out. */
async function repeatAfterDeath({ killedAt, resendsAsk = false, commits = false }) {
  const { world, at, spoil } = createStage();
  let lastRequest;
  spoil((exchange) => {
    lastRequest = exchange;
  });
  const first = (locks, process) =>
    locks.once("a", OPTIONS, async (lease) => {
      await process.sleep(STEP_AT);
      if (commits) await lease.commit([["DECR", "stock"]]);
      await process.sleep(STEP);
    });
  at(START, first, { killedAt });
  world.clock.at(STEP_AT, () => {
    world.store.skew -= STEP;
    if (resendsAsk) lastRequest.apply();
  });
  const repeat = at(START + STEP + 12_000, (locks) => locks.once("a", OPTIONS, ({ attempt }) => attempt));
  await world.run();
  return repeat.value ?? repeat.error.code;
}

test.each([
  ["a resent grant", { killedAt: 2000, resendsAsk: true }],
  ["a renewal", { killedAt: 6000 }],
])("after %s, the try that follows a death knows that it is the second", async (_, how) => {
  expect(await repeatAfterDeath(how)).toBe(2);
});

test("after a commit, the work of a caller who died does not run again", async () => {
  expect(await repeatAfterDeath({ killedAt: 3000, commits: true })).toBe("LOCK_RESULT_MISSING");
});
