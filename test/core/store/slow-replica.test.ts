// A slow replica is not a missing one. On the simulated clock, with a store whose WAIT lasts as Redis's does.
import { describe, expect, test } from "vitest";
import { createStage } from "../simulated.js";

const [SECOND, HOUR, DAY] = [1000, 3_600_000, 86_400_000];
/** By then the database has had its first confirmation. */
const START = 2 * SECOND;

/** `lagAt(time)` is how long a write that is made then takes to reach the replica. */
function stageWith(lagAt, { waits = true } = {}) {
  const { world, at } = createStage();
  const { network, clock } = world;
  const sent = [];
  let caughtUpAt = 0;
  /** When the replica got each order. */
  const arrivals = new Map();
  network.carry = (exchange) =>
    clock.after(10, () => {
      // As on Lambda, a request that has not got far ends with its process.
      if (exchange.process.dead) return;
      const answer = exchange.apply();
      const body = exchange.subscribes ? [] : JSON.parse(exchange.body);
      const commands = Array.isArray(body[0]) ? body : [body];
      const index = commands.findIndex(([name]) => name === "WAIT");
      sent.push({ process: exchange.process, names: commands.map(([name]) => name) });
      if (index !== 0) caughtUpAt = clock.now + lagAt(clock.now);
      for (const [name] of exchange.body?.matchAll(/order-\d+-end/g) ?? []) {
        arrivals.set(name, Math.min(arrivals.get(name) ?? Infinity, caughtUpAt));
      }
      if (index < 0) return clock.after(10, () => exchange.answer(answer));
      const [ms, behind] = [Number(commands[index][2]), Math.max(0, caughtUpAt - clock.now)];
      const count = { result: Number(behind <= ms) };
      const text = JSON.stringify(commands === body ? JSON.parse(answer.text).with(index, count) : count);
      const lasts = behind === Infinity && !waits ? 0 : Math.min(ms, behind);
      clock.after(lasts + 10, () => exchange.answer({ ...answer, text }));
    });

  const told = [];
  let orders = 0;
  /** Resolves to whether the order was confirmed. */
  async function order(locks, process, options = {}) {
    const name = `order-${orders++}-end`;
    const commit = (lease) => lease.commit([["SET", name, 1]], { release: true });
    return locks.run(`key ${orders}`, options, commit).then(
      () => told.push({ at: process.now, isOnReplica: arrivals.get(name) <= process.now }) > 0,
      () => false,
    );
  }
  /** Processes that each make one call, and end when they have its outcome, or at the end of their `life`. */
  function coldCalls({ from = START, count, gap, life = undefined }) {
    const callAndEnd = (locks, process) => order(locks, process).finally(() => process.kill());
    return Array.from({ length: count }, (_, index) => {
      const start = from + index * gap;
      return at(start, callAndEnd, { killedAt: life && start + life });
    });
  }
  const toldTooSoon = () => told.filter(({ isOnReplica }) => !isOnReplica);
  return { world, at, order, coldCalls, told, toldTooSoon, sent };
}

const fromStart = (lag) => (time) => (time < START ? 1 : lag);
const noteIn = (world) => world.store.peek("lockstile:replicated");

function withStatuses() {
  const statuses = [];
  return { statuses, onEvent: ({ type, status }) => type === "replicas" && statuses.push(status) };
}

describe.each([150, 700, 1000])("with a replica that is %i ms behind", (lag) => {
  test.each([{}, { wait: 0 }])("a warm process and a cold one are served, with %j", async (options) => {
    const { world, at, order, toldTooSoon } = stageWith(fromStart(lag));
    const { statuses, onEvent } = withStatuses();
    const warm = at(
      1000,
      async (locks, process) => {
        await order(locks, process);
        await process.sleep(START);
        return [await order(locks, process, options), await order(locks, process, options)];
      },
      { onEvent },
    );
    const cold = at(START, (locks, process) => order(locks, process, options), { onEvent });
    await world.run();
    expect([warm.value, cold.value, toldTooSoon()]).toEqual([[true, true], true, []]);
    expect(statuses).toEqual(["confirming", "confirming"]);
  });

  test("so are cold processes far apart that each end with their first reply", async () => {
    const { world, at } = stageWith(fromStart(lag));
    const { statuses, onEvent } = withStatuses();
    const takeSeat = (locks, process) =>
      locks
        .reservation(process.name, "cart")
        .take({ for: "1s" })
        .finally(() => process.kill());
    for (const start of [START, 20 * SECOND, 40 * SECOND]) at(start, takeSeat, { onEvent });
    await world.run();
    expect(statuses).toEqual(["confirming", "confirming", "confirming"]);
    expect(noteIn(world).expiresAt - world.store.wallTime()).toBeGreaterThan(21 * DAY);
  });

  test("the first cold process after three quiet weeks waits for it, and so does the next", async () => {
    const { world, coldCalls, toldTooSoon } = stageWith(fromStart(lag));
    const calls = coldCalls({ from: 21 * DAY, count: 2, gap: 21 * DAY });
    await world.run(50 * DAY);
    expect([calls.map(({ value }) => value), toldTooSoon()]).toEqual([[true, true], []]);
  });
});

describe.each([1800, 2000])("with a replica that is %i ms behind for a minute", (lag) => {
  const lagAt = (time) => (time > START && time < 62 * SECOND ? lag : 1);

  test("a warm process tells nobody what the replica lacks, and then sells again", async () => {
    const { world, at, order, told, toldTooSoon } = stageWith(lagAt);
    const { statuses, onEvent } = withStatuses();
    const keepSelling = async (locks, process) => {
      while (process.now < 70 * SECOND) await order(locks, process).then(() => process.sleep(300));
    };
    at(1000, keepSelling, { onEvent });
    await world.run();
    expect([toldTooSoon(), [...new Set(statuses)]]).toEqual([[], ["confirming", "stalled"]]);
    expect(told.at(-1).at).toBeGreaterThan(65 * SECOND);
  });

  test.each([
    ["in a rush", { count: 100, gap: 500, life: 3000 }],
    ["far apart", { count: 4, gap: 15 * SECOND, life: 3000 }],
    ["that live until their call fails", { count: 4, gap: 15 * SECOND }],
  ])("nor do cold processes %s", async (_, crowd) => {
    const { world, coldCalls, toldTooSoon } = stageWith(lagAt);
    coldCalls(crowd);
    const [late] = coldCalls({ from: 70 * SECOND, count: 1, gap: 0 });
    await world.run();
    expect([toldTooSoon(), late.value]).toEqual([[], true]);
  });
});

describe.each([
  ["runs out", true],
  ["is 0 at once", false],
])("once the replica is gone for good, and WAIT %s,", (_, waits) => {
  const start = () => stageWith(fromStart(Infinity), { waits });

  test("one call is held back for 3 s and served, and later processes are not held back", async () => {
    const { world, at, order, coldCalls, told } = start();
    at(1000, async (locks, process) => {
      await locks.run("warm", () => {});
      await process.sleep(1500);
      await order(locks, process);
    });
    coldCalls({ from: HOUR, count: 1, gap: 0 });
    await world.run(2 * HOUR);
    expect(told[0].at - 2500).toBeGreaterThan(3 * SECOND);
    expect(told[0].at - 2500).toBeLessThan(6 * SECOND);
    expect(told[1].at - HOUR).toBeLessThan(200);
  });

  test.each([500, 1500, 3000])("processes that live for %i ms are served within 15 s", async (life) => {
    const { world, coldCalls } = start();
    const calls = coldCalls({ count: 20, gap: SECOND, life });
    await world.run();
    expect([calls[0].value, calls.slice(12).map(({ value }) => value)]).toEqual([
      undefined,
      Array(8).fill(true),
    ]);
  });

  test("so is one that is frozen after each call of 2 s", async () => {
    const { world, at, order, told } = start();
    at(1000, async (locks, process) => {
      await locks.run("warm", () => {});
      await process.sleep(1000);
      while (!told.length && process.now < 60 * SECOND) {
        await order(locks, process, { deadline: Date.now() + 2000 });
        process.pause(3000, { freeze: true });
        await process.sleep(1);
      }
    });
    await world.run();
    expect(told[0].at - START).toBeLessThan(15 * SECOND);
  });
});

test("a replica that was silent for 4 s is not given up by a process that was frozen meanwhile", async () => {
  const { world, at, order, toldTooSoon } = stageWith((time) =>
    time < START ? 1 : time < 6000 ? Infinity : 700,
  );
  const { statuses, onEvent } = withStatuses();
  const call = at(
    START,
    async (locks, process) => {
      await order(locks, process, { deadline: Date.now() + 1000 });
      process.pause(4500);
      await process.sleep(1);
      return order(locks, process);
    },
    { onEvent },
  );
  await world.run();
  expect([call.value, toldTooSoon(), statuses.includes("gone")]).toEqual([true, [], false]);
});

test("an idle process does not give the replica up for a WAIT that a replaced primary let run out", async () => {
  const { world, at, order } = stageWith((time) => (time < START || time > 4700 ? 1 : Infinity));
  const { statuses, onEvent } = withStatuses();
  at(START, (locks) => locks.reservation("seat", "cart").take({ for: "1m", deadline: Date.now() + 1000 }), {
    onEvent,
  });
  const onNewPrimary = at(4800, order);
  await world.run();
  expect([onNewPrimary.value, statuses.includes("gone")]).toEqual([true, false]);
  expect(noteIn(world).expiresAt - world.store.wallTime()).toBeGreaterThan(21 * DAY);
});

test("a replica that was given up is found again while it is still slow", async () => {
  const { world, at, order } = stageWith((time) => (time < START ? 1 : time < 7000 ? Infinity : 1800));
  const { statuses, onEvent } = withStatuses();
  const keepSelling = async (locks, process) => {
    while (process.now < 30 * SECOND) await order(locks, process).then(() => process.sleep(300));
  };
  at(1000, keepSelling, { onEvent });
  await world.run();
  expect(statuses).toEqual(["confirming", "stalled", "gone", "confirming", "stalled"]);
});

test("a process that only ever makes one request notes the replica for the others", async () => {
  const { world, at } = stageWith((time) => (time < START ? Infinity : 1));
  world.clock.at(START - 1, () => expect(noteIn(world)).toBeUndefined());
  at(START, (locks, process) => locks.forget("x").finally(() => process.kill()));
  await world.run();
  expect(noteIn(world).expiresAt - world.store.wallTime()).toBeGreaterThan(21 * DAY);
});

test("a call that is aborted while it notes the replica ends at once, and frees the lock", async () => {
  const { world, at } = stageWith((time) => (time < START ? Infinity : 1));
  const { network, clock } = world;
  const [carry, controller] = [network.carry, new AbortController()];
  network.carry = (exchange) => {
    const isNote = !controller.signal.aborted && /"SET","lockstile:replicated"/i.test(exchange.body ?? "");
    if (!isNote) return carry(exchange);
    clock.after(10, () => exchange.process.deliver(() => controller.abort()));
  };
  const aborted = at(START, (locks) => locks.run("x", { signal: controller.signal }, () => {}));
  const next = at(START + 150, (locks) => locks.run("x", { wait: 0 }, () => "granted"));
  await world.run();
  expect([aborted.error?.name, next.value]).toEqual(["AbortError", "granted"]);
  expect(aborted.endedAt).toBeLessThan(START + 150);
});

test.each([
  ["a replica", 1, ["EVALSHA WAIT PTTL", "EVALSHA WAIT"]],
  ["none", Infinity, ["EVALSHA WAIT PTTL", "EVALSHA"]],
])("a cold process's lock on a database with %s is two requests", async (_, lag, expected) => {
  const { world, coldCalls, sent } = stageWith(() => lag, { waits: false });
  coldCalls({ from: 1000, count: 1, gap: 0 });
  const [{ process }] = coldCalls({ count: 1, gap: 0 });
  await world.run();
  expect(sent.filter((request) => request.process === process).map(({ names }) => names.join(" "))).toEqual(
    expected,
  );
});
