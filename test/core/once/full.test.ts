// The store fills up while the work of `once` runs. The customer is charged once, and gets the receipt.
import { createLocks } from "lockstile";
import { expect, onTestFinished, test, vi } from "vitest";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { createStage } from "../simulated.js";

const store = useStore();

test.runIf(process.env.TEST_ENGINE === "redis").each(["nothing", "something"])(
  "a full Redis has the result when the call returns, where the work has committed %s",
  async (what) => {
    const limit = (bytes) => store.redis.exec(["CONFIG", "SET", "maxmemory", bytes]);
    onTestFinished(() => limit(0));
    const events = [];
    const locks = createLocks({
      redis: store.transport ?? store.redis,
      onEvent: (event) => events.push(event),
    });
    const charge = vi.fn(async (lease) => {
      if (what === "something") await lease.commit([["INCR", "charges"]]);
      await limit(1);
      return "receipt";
    });
    expect([await locks.once("a", charge), await locks.once("a", { wait: 0 }, charge)]).toEqual([
      "receipt",
      "receipt",
    ]);
    expect([charge.mock.calls.length, (await locks.inspect("a")).holders]).toEqual([1, []]);
    expect(events.flatMap(({ outcome }) => outcome ?? [])).toEqual(["ok", "replayed", "ok"]);
  },
);

/** From 1.5 s until `until`, no result is taken, whatever its script has written before. */
function startWithoutRoom(until, options = {}) {
  const stage = createStage();
  const { clock, store } = stage.world;
  store.refuses = (key) => key.includes(":result:") && clock.now > 1500 && clock.now < until;
  const events = [];
  let charges = 0;
  const pay = (locks, process) =>
    locks.once("a", { wait: "1m" }, () => process.sleep(1000).then(() => `receipt ${++charges}`));
  const first = stage.at(1000, pay, { onEvent: ({ type }) => events.push(type), ...options });
  return { ...stage, first, pay, events, charges: () => charges };
}

test("where it takes none for ten seconds, the first caller has it at once, and the repeats when there is room", async () => {
  const { world, at, first, pay, events, charges } = startWithoutRoom(12_000);
  const repeats = [1200, 5000, 60_000].map((when) => at(when, pay));
  await world.run();
  expect([first, ...repeats].map(({ value }) => value)).toEqual(Array(4).fill("receipt 1"));
  expect(first.endedAt).toBeLessThan(2500);
  expect([charges(), events.filter((type) => type.startsWith("release"))]).toEqual([
    1,
    ["releaseFailed", "released"],
  ]);
});

test.each([
  ["for longer than the lease lasts", 100_000, {}],
  ["and the first caller's process then ends", 12_000, { killedAt: 3000 }],
])("where it takes none %s, a repeat is told that the work has run", async (_, until, options) => {
  const { world, at, first, pay, charges } = startWithoutRoom(until, options);
  const repeat = at(120_000, pay);
  await world.run();
  expect([first.value, repeat.error?.code, charges()]).toEqual(["receipt 1", "LOCK_RESULT_MISSING", 1]);
});

test("where it is down, and then comes back without room, the result is stored once there is some", async () => {
  const { world, at, spoil, first, pay, charges } = startWithoutRoom(22_000);
  spoil(() => (world.clock.now > 1500 && world.clock.now < 14_000 ? "lost" : 0));
  const repeat = at(60_000, pay);
  await world.run();
  expect([first.value, repeat.value, charges()]).toEqual(["receipt 1", "receipt 1", 1]);
});

test("where the result is more than it takes in one request, a repeat is told so", async () => {
  const proxy = await startProxy(store);
  proxy.once("commit", ({ answer }) => answer(400, { error: "ERR max request size exceeded" }));
  const charge = vi.fn(() => "receipt");
  expect(await proxy.locks.once("a", charge)).toBe("receipt");
  await expect(store.locks.once("a", charge)).rejects.toThrow(/The work has run.*in one request/);
  expect(charge).toHaveBeenCalledOnce();
});
