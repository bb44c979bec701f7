import { expect, test, vi } from "vitest";
import { createStage, holding } from "../simulated.js";

/** Delivers the last request that a process has sent by `sentBy` once more, at `time`. */
function deliverAgain({ world, spoil }, call, { sentBy, time }) {
  let last;
  spoil((exchange) => {
    if (exchange.process === call.process && !exchange.subscribes && world.clock.now <= sentBy)
      last = exchange;
  });
  world.clock.at(time, () => last.apply());
}

test.each([
  ["at once", 0],
  ["after a wait", 1300],
])(
  "the input of a dead holder who got its turn %s is not served again for a late copy",
  async (_, blockedFor) => {
    const stage = createStage({ push: "absent" });
    const { world, at } = stage;
    const served = [];
    const sell = (input) => (locks, process) =>
      locks.batch({ name: "sell", captures: [], key: "a", ttl: "1s" }, async (inputs) => {
        served.push(...inputs);
        await process.sleep(200);
        return inputs;
      })(input);
    at(100, sell("warm-up"));
    if (blockedFor) at(900, holding("a", blockedFor - 900));
    const dead = at(1000, sell("dead"), { killedAt: Math.max(1000, blockedFor) + 180 });
    at(4000, holding("a", 1000));
    at(4100, sell("next"));
    deliverAgain(stage, dead, { sentBy: 1100, time: 4500 });
    await world.run();
    expect(served).toEqual(["warm-up", "dead", "next"]);
  },
);

test("an extend whose first copy found no reservation does not report a newer one as extended", async () => {
  const { world, at, spoil } = createStage();
  const seat = (locks) => locks.reservation("seat", "cart");
  at(100, (locks) => seat(locks).extend("1m"));
  const call = at(1000, (locks) => seat(locks).extend("1h"));
  at(1500, (locks) => seat(locks).take({ for: "10s" }));
  spoil(({ process }) => process === call.process && world.clock.now < 1500 && 60_000);
  await world.run();
  expect(call.error?.code).toBe("LOCK_LOST");
});

test("a step without a reservation is told so although the first reply was lost", async () => {
  const { world, at, spoil } = createStage();
  const step = (locks) => locks.reservation("seat", "cart").run(() => {});
  at(100, step);
  const call = at(1000, step);
  spoil(({ process }) => process === call.process && world.clock.now < 1500 && 60_000);
  await world.run();
  expect(call.error.code).toBe("LOCK_LOST");
});

const work = vi.fn(() => [true]);

test.each([
  ["run", "LOCK_LOST", (locks) => locks.run(["a", "b"], work)],
  ["once", "LOCK_LOST", (locks) => locks.once(["a", "b"], { id: 1 }, work)],
  ["take", "LOCK_LOST", (locks) => locks.reservation(["a", "b"], "cart").take({ for: "1s" })],
  [
    "batch",
    "LOCK_BATCH_FAILED",
    (locks) => locks.batch({ name: "sell", captures: [], key: ["a", "b"] }, work)(1),
  ],
])("a %s whose grant is lost and then released by force is told of the loss", async (_, code, action) => {
  const { world, at, spoil } = createStage();
  at(100, (locks) => locks.reservation("warm-up", 1).take({ for: 100 }));
  at(100, (locks) => locks.batch({ name: "warm-up", captures: [], key: "warm-up" }, (inputs) => inputs)(1));
  at(100, (locks) => locks.once("warm-up", () => {}));
  const call = at(1000, action);
  const forced = at(1200, (locks) => locks.forceRelease("a"));
  const later = at(4000, holding(["a", "b"], 10, { wait: 0 }));
  spoil(({ process }) => process === call.process && world.clock.now < 1200 && 60_000);
  await world.run();
  expect(forced.value).toHaveLength(1);
  expect(call.error.code).toBe(code);
  expect(work).not.toHaveBeenCalled();
  expect(later.error).toBeUndefined();
});
