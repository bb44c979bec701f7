import { path } from "lockstile";
import { expect, test } from "vitest";
import { createStage } from "../simulated.js";

test.each([
  ["an exclusive", {}],
  ["a shared", { mode: "shared" }],
])("a step whose grant was lost can end %s reservation that was taken again meanwhile", async (_, kind) => {
  const { world, at, spoil } = createStage();
  const seats = (locks) => locks.reservation(["A1", path("hall", "A2")], "cart");
  const STEP_AT = 1200;
  let asks = 0;
  at(500, async (locks) => {
    await seats(locks).take({ for: 1000, ...kind });
    // Loads the script, so that the request whose reply is lost has run.
    await seats(locks).run(() => {});
  });
  world.clock.at(STEP_AT, () => spoil(() => (++asks === 1 ? 60_000 : 0)));
  const step = at(STEP_AT + 1, (locks) => seats(locks).run({ ttl: 1000 }, (lease) => lease.release()));
  const again = at(1800, (locks) => seats(locks).take({ for: "1m", wait: "5s", ...kind }));
  const nextBuyer = at(10_000, (locks) => locks.run(["A1", "hall"], { wait: 0 }, () => "served"));
  await world.run();
  expect([step.error, again.error, nextBuyer.value]).toEqual([undefined, undefined, "served"]);
});
