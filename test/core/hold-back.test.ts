import { expect, test } from "vitest";
import { createStage } from "./simulated.js";

/** The replica confirms, except from 2 s to 3 s. `onShortWait` hears of each WAIT that falls short. */
function stageWithStall(onShortWait = (_process, _count) => {}) {
  const { world, at } = createStage();
  const { network, clock } = world;
  let shortWaits = 0;
  network.carry = (exchange) => {
    const answer = exchange.apply();
    const isShort = clock.now > 2000 && clock.now < 3000;
    if (exchange.body.includes('["WAIT"')) {
      const [script] = [JSON.parse(answer.text)].flat();
      answer.text = JSON.stringify([script, { result: isShort ? 0 : 1 }]);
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
    if (count === 2) process.skew += 30_000;
  });
  expect(statuses).toEqual(["confirming", "stalled", "confirming"]);
});

test("a process that was paused does not give its replica up over an answer from before", async () => {
  const statuses = await statusesThroughShortStall((process, count) => count === 2 && process.pause(4000));
  expect(statuses).toEqual(["confirming", "stalled", "confirming"]);
});

test("a renewal that no replica confirms does not keep the work's signal quiet", async () => {
  const { world, at } = stageWithStall();
  const work = (locks, process) => locks.run("tea", { ttl: 600 }, () => process.sleep(2500));
  const outcome = at(1000, work, { replicas: 1 });
  await world.run();
  expect(outcome.error?.code).toBe("LOCK_LOST");
});
