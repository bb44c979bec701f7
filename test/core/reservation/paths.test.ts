import { path } from "lockstile";
import { expect, test } from "vitest";
import { createStage } from "../simulated.js";

test("an ancestor is still told the key, label and state of a reservation that was extended", async () => {
  const { world, at } = createStage();
  const seat = (locks) => locks.reservation(path("show", "A1"), "cart");
  at(1000, (locks) => seat(locks).take({ for: "1s", label: "buyer" }));
  at(1500, (locks) => seat(locks).extend("1m"));
  const look = at(5000, (locks) => locks.inspect("show"));
  await world.run();
  expect(look.value.blockedBy).toMatchObject([
    { key: path("show", "A1"), label: "buyer", state: "reserved" },
  ]);
});

test("a shared reservation that is taken again beside what a forced release left of it is found", async () => {
  const { world, at } = createStage();
  const call = at(1000, async (locks) => {
    const job = locks.reservation(["a", "b"], "job");
    const take = async () => (await job.take({ for: "1m", mode: "shared" })).token;
    await take();
    await locks.forceRelease("b");
    const shownInStep = async () => (await locks.inspect("b")).holders[0].token;
    const tokens = [await take(), await take(), await job.run(shownInStep)];
    await job.release();
    return { tokens, left: (await locks.inspect("b")).holders };
  });
  await world.run();
  expect(call.error).toBeUndefined();
  expect([new Set(call.value.tokens).size, call.value.left]).toEqual([1, []]);
});
