import { expect, test } from "vitest";
import { createStage } from "../simulated.js";

/** The replica confirms, except from 2 s to 3 s. `onShortWait` hears of each WAIT that falls short. */
function stageWithStall(onShortWait = (_process, _count) => {}) {
  const { world, at } = createStage();
  const { network, clock } = world;
  let shortWaits = 0;
  network.carry = (exchange) => {
    const answer = exchange.apply();
    const isShort = clock.now > 2000 && clock.now < 3000;
    if (exchange.body.includes('["WAIT"')) {
      answer.text = JSON.stringify(JSON.parse(answer.text).with(1, { result: isShort ? 0 : 1 }));
      if (isShort) onShortWait(exchange.process, ++shortWaits);
    }
    clock.after(20, () => exchange.answer(answer));
  };
  return { world, at };
}

async function statusesThroughShortStall(onShortWait) {
  const { world, at } = stageWithStall(onShortWait);
  const statuses = [];
  const onEvent = (event) => event.type === "replicas" && statuses.push(event.status);
  const twoCalls = async (locks, process) => {
    await locks.run("tea", () => {});
    await process.sleep(1500);
    await locks.run("tea", () => {}).catch(() => {});
  };
  at(1000, twoCalls, { onEvent });
  await world.run();
  return statuses;
}

test("a clock that is set forward does not make a process give its replica up", async () => {
  const statuses = await statusesThroughShortStall((process, count) => {
    if (count === 3) process.skew += 30_000;
  });
  expect(statuses).toEqual(["confirming", "stalled", "confirming"]);
});

// The second WAIT that falls short is the one beside the call.
test.each([1, 2, 3])(
  "a process that is paused over short WAIT %i does not give its replica up",
  async (at) => {
    const statuses = await statusesThroughShortStall((process, count) => count === at && process.pause(3500));
    expect([statuses.includes("gone"), statuses.at(-1)]).toEqual([false, "confirming"]);
  },
);

test("a renewal that no replica confirms does not keep the work's signal quiet", async () => {
  const { world, at } = stageWithStall();
  const work = (locks, process) => locks.run("tea", { ttl: 600 }, () => process.sleep(2500));
  const outcome = at(1000, work, { replicas: 1 });
  await world.run();
  expect(outcome.error?.code).toBe("LOCK_LOST");
});
