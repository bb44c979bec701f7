// A reservation's steps draw tokens while others wait, and tokens still rise in the order of the grants.
import { path } from "lockstile";
import { describe, expect, test } from "vitest";
import { createStage } from "../simulated.js";

const PATIENT = { wait: "5m" };

/** A job reserves the key at 1 s, runs steps from 3 s, and releases. `granted` gets each lease's token, in order. */
function startJob(key, { releasedAfter = 100 } = {}) {
  const { world, at } = createStage();
  const granted = [];
  const note = (name) => (lease) => granted.push({ name, token: lease.token });
  const job = at(1000, async (locks, process) => {
    const reservation = locks.reservation(key, "job");
    await reservation.take({ for: "10m" });
    await process.sleep(2000);
    for (let step = 0; step < 2; step++) await reservation.run(note("step"));
    await process.sleep(releasedAfter);
    await reservation.release();
  });
  const waiter = (start, name, keys, options = {}) =>
    at(start, (locks) => locks.run(keys, { ...PATIENT, ...options }, note(name)));

  async function expectRisingAfterSteps(...names) {
    await world.run();
    const tokens = granted.map(({ token }) => token);
    expect([job.error, granted.map(({ name }) => name)]).toEqual([undefined, ["step", "step", ...names]]);
    expect(tokens).toEqual([...new Set(tokens)].sort((one, other) => one - other));
  }
  return { at, note, waiter, expectRisingAfterSteps };
}

test.each([
  ["at once", 100],
  ["half a minute later", 30_000],
])(
  "a waiter who joined before the steps gets a higher token, if its turn comes %s",
  async (_, releasedAfter) => {
    const { waiter, expectRisingAfterSteps } = startJob("a", { releasedAfter });
    waiter(2000, "early", "a");
    await expectRisingAfterSteps("early");
  },
);

test("so do those behind that waiter, whether they joined before the steps or after", async () => {
  const { waiter, expectRisingAfterSteps } = startJob("a", { releasedAfter: 15_000 });
  waiter(2000, "first", "a");
  waiter(2200, "reader", "a", { mode: "shared" });
  waiter(5000, "late", "a");
  waiter(16_000, "later", "a");
  await expectRisingAfterSteps("first", "reader", "late", "later");
});

test.each([
  ["an ancestor", path("hall", "A1"), "hall"],
  ["a descendant", "hall", path("hall", "A1")],
])("so does a waiter for %s of the reserved path", async (_, reserved, wanted) => {
  const { waiter, expectRisingAfterSteps } = startJob(reserved);
  waiter(2000, "early", wanted);
  await expectRisingAfterSteps("early");
});

test("so does a waiter who meets the job only through another waiter's keys", async () => {
  const { waiter, expectRisingAfterSteps } = startJob("a");
  waiter(2000, "cart", ["a", "b"]);
  waiter(2200, "other", "b");
  await expectRisingAfterSteps("cart", "other");
});

test("so do waiters of once and of a batch", async () => {
  const { at, note, expectRisingAfterSteps } = startJob("a");
  at(2000, (locks) => locks.once("a", PATIENT, note("once")));
  at(2200, (locks) =>
    locks.batch({ name: "b", key: "a", ...PATIENT }, (_, lease) => [note("batch")(lease)])(1),
  );
  await expectRisingAfterSteps("once", "batch");
});

test("the higher token goes with a transfer, and its adopter can commit", async () => {
  const { at, note, waiter, expectRisingAfterSteps } = startJob("a");
  const handOver = at(2000, async (locks) => {
    const given = await locks.acquire("a", PATIENT);
    await given.commit([["INCR", "x"]]);
    const adopted = await locks.adopt(await given.transfer());
    note("adopter")(adopted);
    await adopted.commit([["INCR", "x"]], { release: true });
    return adopted.token === given.token;
  });
  waiter(2200, "next", "a");
  await expectRisingAfterSteps("adopter", "next");
  expect(handOver.value).toBe(true);
});

test("a waiter for a sibling keeps the token that inspect shows", async () => {
  const { at, expectRisingAfterSteps } = startJob(path("hall", "A1"));
  const sibling = path("hall", "A2");
  at(1500, (locks, process) => locks.run(sibling, () => process.sleep(3000)));
  const call = at(2000, (locks) =>
    locks.run(
      sibling,
      PATIENT,
      async ({ token }) => token === (await locks.inspect(sibling)).holders[0].token,
    ),
  );
  await expectRisingAfterSteps();
  expect(call.value).toBe(true);
});

describe("forceRelease with the token of a lease", () => {
  const force = (key, token) => (locks) => locks.forceRelease(key, { tokens: [token()] });
  const slowly = (process, note, ms) => async (lease) => {
    note(lease.token);
    for (const _ of [1, 2]) await lease.commit([["INCR", "pages"]]);
    await process.sleep(ms);
    await lease.commit([["SET", "late", 1]]);
  };

  /** A job whose second step runs from about 2 s, for two minutes. */
  function startSteps(stage, options = {}) {
    const tokens = [];
    const job = stage.at(
      1000,
      async (locks, process) => {
        const reservation = locks.reservation(["b", path("hall", "A1")], "job");
        await reservation.take({ for: "10m" });
        await reservation.run((lease) => process.sleep(1000).then(() => tokens.push(lease.token)));
        await reservation.run(slowly(process, (token) => tokens.push(token), 120_000));
      },
      options,
    );
    return { job, tokens };
  }

  test.each([
    ["at once", 3000],
    ["after several renewals", 100_000],
  ])("ends a step that has committed, %s", async (_, when) => {
    const stage = createStage();
    const { job, tokens } = startSteps(stage);
    const forced = stage.at(
      when,
      force(path("hall", "A1"), () => tokens[1]),
    );
    const next = stage.at(when + 500, (locks) => locks.run("hall", { wait: 0 }, () => "ran"));
    await stage.world.run();
    expect(forced.value).toMatchObject([{ token: tokens[1], state: "running" }]);
    expect([job.error?.code, next.value, stage.world.store.peek("late")]).toEqual([
      "LOCK_LOST",
      "ran",
      undefined,
    ]);
  });

  test("spares the next step, where that of the token is over", async () => {
    const stage = createStage();
    const { job, tokens } = startSteps(stage);
    const forced = [3000, 100_000, 130_000].map((when) =>
      stage.at(
        when,
        force("b", () => tokens[0]),
      ),
    );
    const between = stage.at(
      131_000,
      force("b", () => tokens[1]),
    );
    await stage.world.run();
    expect([job.error, ...[...forced, between].map(({ value }) => value)]).toEqual([
      undefined,
      [],
      [],
      [],
      [],
    ]);
  });

  test("spares the next step, where that begins while the call is on its way", async () => {
    const stage = createStage();
    const { job } = startSteps(stage);
    // This loads the script of a look, so that the late reply is the one that shows the first step.
    stage.at(500, (locks) => locks.inspect("b"));
    stage.spoil(({ process }) => (process === forced.process ? 1000 : 0));
    const forced = stage.at(1500, (locks) => {
      const [fence] = stage.world.store.peek('lockstile:fence:["b"]').value.split(" ");
      return locks.forceRelease("b", { tokens: [Number(fence)] });
    });
    await stage.world.run();
    expect([forced.value, job.error]).toEqual([[], undefined]);
  });

  test.each(["exclusive", "shared"])("ends a waiter whom a step overtook, in the mode %s", async (mode) => {
    const { world, at } = createStage();
    at(1000, async (locks, process) => {
      const reservation = locks.reservation("a", "job");
      await reservation.take({ for: "3s" });
      await process.sleep(2000).then(() => reservation.run(() => {}));
    });
    let token;
    const waiter = at(2000, (locks, process) =>
      locks.run("a", { ...PATIENT, mode }, async (lease) => {
        token = lease.token;
        if (mode === "exclusive") await lease.commit([["INCR", "x"]]);
        await process.sleep(90_000);
      }),
    );
    const forced = at(
      70_000,
      force("a", () => token),
    );
    await world.run();
    expect([forced.value, waiter.error?.code]).toMatchObject([[{ token, mode }], "LOCK_LOST"]);
  });

  test("events show that token", async () => {
    const stage = createStage();
    const shown = [];
    const onEvent = ({ type, token }) => token && shown.push(`${type} ${token}`);
    const { tokens } = startSteps(stage, { onEvent });
    stage.at(
      20_000,
      force("b", () => tokens[1]),
    );
    await stage.world.run();
    const [first, second] = tokens;
    expect(shown).toEqual([
      ...["acquired", "released"].map((type) => `${type} ${first}`),
      ...["acquired", "renewed", "lost", "released"].map((type) => `${type} ${second}`),
    ]);
  });
});
