import { path } from "lockstile";
import { expect, test } from "vitest";
import { createStage } from "../simulated.js";

test("a reservation that ends during an inspect is not shown as an earlier one with its id", async () => {
  const { world, at } = createStage();
  const outcome = at(1000, async (locks, process) => {
    const seat = locks.reservation(path("show", "7"), "cart");
    await locks.inspect("show");
    await seat.take({ for: 1000, label: "earlier" });
    await seat.extend(60_000);
    await seat.release();
    const { token } = await seat.take({ for: 100, label: "later" });
    // The two requests of the inspect arrive 90 and 110 ms after it began.
    await process.sleep(70);
    return { token, ...(await locks.inspect("show")) };
  });
  await world.run();
  expect(outcome.error).toBeUndefined();
  expect(outcome.value.blockedBy.map(({ token }) => token)).toEqual([outcome.value.token]);
});
