import { path } from "lockstile";
import { expect, test } from "vitest";
import { createStage, holding } from "../simulated.js";

test("inspect names no waiter as a holder when a descendant queues anew between its two requests", async () => {
  const { world, at, spoil } = createStage({ push: "absent" });
  const item = path("shop", 1);
  at(500, (locks) => locks.inspect("warm-up"));
  // The reply with its grant is slow, so its lease runs out and its resend queues behind the next holder.
  const unlucky = at(1000, holding(item, 10, { ttl: 200, wait: "1m" }), { timeout: 500 });
  at(1050, holding(item, 3000, { wait: "1m" }));
  const inspector = at(1100, (locks) => locks.inspect("shop"));
  const firstReplyDelays = new Map([
    [unlucky.process, 5000],
    [inspector.process, 1500],
  ]);
  spoil(({ process }) => {
    const delay = firstReplyDelays.get(process);
    firstReplyDelays.delete(process);
    return delay;
  });
  await world.run();
  expect(unlucky.value).toBeGreaterThan(inspector.endedAt);
  expect(inspector.value.blockedBy.map(({ state }) => state)).toEqual(["running"]);
});
