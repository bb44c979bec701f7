// Every public call ends in one event, and no error's message names a key or a token.
import { createLocks, isLockError, path } from "lockstile";
import { expect, test } from "vitest";
import { listed } from "../../support/locks.js";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { createStage, holding } from "../simulated.js";
import { sleep } from "../support.js";

const store = useStore();
const KEY = "ada@example.com";
const nothing = () => {};
const fail = () => Promise.reject(new Error("declined"));
const seat = (locks) => locks.reservation(KEY, "cart");
const hold = () => store.locks.acquire(KEY);
const reserve = () => seat(store.locks).take({ for: "1m" });
const badCommit = (lease) => lease.commit([["NO-SUCH", KEY]]);
const batchOf = (locks, work) => locks.batch({ name: "sell", captures: [], key: KEY }, work);
const transactionOf = (locks, work) => locks.transaction({ name: "sell", captures: [], key: KEY }, work);

function watched(redis = store.transport ?? store.redis) {
  const events = [];
  const locks = createLocks({ redis, onEvent: (event) => events.push(event) });
  return { locks, events, ends: () => events.filter(({ type }) => type === "ended") };
}

/** The call, its outcome, the case, how to make the call, and what others do first. */
const CASES = [
  ["run", "ok", "work that returns", (locks) => locks.run(KEY, nothing)],
  ["run", "failed", "work that throws", (locks) => locks.run(KEY, fail)],
  [
    "run",
    "failed",
    "another lock's error",
    (locks) => locks.run("b", () => store.locks.acquire(KEY, { wait: 0 })),
    hold,
  ],
  ["run", "failed", "no work", (locks) => locks.run(KEY, {})],
  ["run", "failed", "a misspelt option", (locks) => locks.run(KEY, { wiat: 1 }, nothing)],
  ["run", "badKey", "no key", (locks) => locks.run(undefined, nothing)],
  ["run", "busy", "a held key", (locks) => locks.run(KEY, { wait: 50 }, nothing), hold],
  ["run", "busy", "a held ancestor", (locks) => locks.run(path(KEY, 1), { wait: 0 }, nothing), hold],
  ["run", "cancelled", "an abort", (locks) => locks.run(KEY, { signal: AbortSignal.abort() }, nothing)],
  ["run", "lost", "a forced release", (locks) => locks.run(KEY, () => store.locks.forceRelease(KEY))],
  ["run", "commitFailed", "a failed commit", (locks) => locks.run(KEY, badCommit)],
  [
    "run",
    "commitFailed",
    "one that is caught",
    (locks) => locks.run(KEY, (lease) => badCommit(lease).catch(nothing)),
  ],
  [
    "run",
    "commitFailed",
    "one that is not awaited",
    (locks) => locks.run(KEY, (lease) => void badCommit(lease)),
  ],
  ["acquire", "ok", "a free key", (locks) => locks.acquire(KEY).then((lease) => lease.release())],
  ["tryAcquire", "busy", "a held key", (locks) => locks.tryAcquire(KEY), hold],
  [
    "adopt",
    "ok",
    "a transfer",
    async (locks) => (await locks.adopt(await (await hold()).transfer())).release(),
  ],
  [
    "adopt",
    "lost",
    "a spent transfer",
    async (locks) => {
      const text = await (await hold()).transfer();
      await store.locks.adopt(text);
      return locks.adopt(text);
    },
  ],
  ["once", "ok", "a first request", (locks) => locks.once(KEY, nothing)],
  ["once", "failed", "work that throws", (locks) => locks.once(KEY, fail)],
  ["once", "failed", "no work", (locks) => locks.once(KEY, {})],
  ["once", "commitFailed", "a failed commit", (locks) => locks.once(KEY, badCommit)],
  ["once", "replayed", "a repeat", (locks) => locks.once(KEY, fail), () => store.locks.once(KEY, nothing)],
  [
    "once",
    "mismatch",
    "another request",
    (locks) => locks.once(KEY, { fingerprint: 2 }, fail),
    () => store.locks.once(KEY, { fingerprint: 1 }, nothing),
  ],
  [
    "once",
    "resultMissing",
    "a repeat of work that committed and threw",
    (locks) => locks.once(KEY, fail),
    () => failure(store.locks.once(KEY, (lease) => lease.commit([["SET", "x", 1]]).then(fail))),
  ],
  ["forget", "ok", "an unknown id", (locks) => locks.forget(KEY)],
  ["batch", "ok", "a result", (locks) => batchOf(locks, (inputs) => inputs)(1)],
  ["batch", "failed", "an error among the results", (locks) => batchOf(locks, () => [new Error("no")])(1)],
  ["transaction", "ok", "a result", (locks) => transactionOf(locks, nothing)(1)],
  [
    "transaction",
    "commitFailed",
    "a refused command",
    (locks) => transactionOf(locks, (_, tx) => tx.write(["NO-SUCH", KEY]))(1),
  ],
  ["reservation.take", "ok", "a free key", (locks) => seat(locks).take({ for: "1m" })],
  ["reservation.take", "busy", "a held key", (locks) => seat(locks).take({ for: "1m" }), hold],
  ["reservation.run", "ok", "a step", (locks) => seat(locks).run(nothing), reserve],
  ["reservation.run", "failed", "a step that throws", (locks) => seat(locks).run(fail), reserve],
  ["reservation.run", "failed", "no work", (locks) => seat(locks).run({}), reserve],
  ["reservation.run", "expired", "no reservation", (locks) => seat(locks).run(nothing)],
  ["reservation.extend", "ok", "a reservation", (locks) => seat(locks).extend("1h"), reserve],
  ["reservation.extend", "expired", "no reservation", (locks) => seat(locks).extend("1h")],
  ["reservation.release", "ok", "a reservation", (locks) => seat(locks).release(), reserve],
  [
    "reservation.release",
    "busy",
    "a running step",
    (locks) => seat(store.locks).run(() => seat(locks).release()),
    reserve,
  ],
  ["inspect", "ok", "a key", (locks) => locks.inspect(KEY)],
  ["list", "ok", "a whole scan", listed, hold],
  ["forceRelease", "ok", "a held key", (locks) => locks.forceRelease(KEY), hold],
].map(([call, outcome, name, act, prepare]) => ({ call, outcome, name, act, prepare }));

test.each(CASES)("$call ends in one event, $outcome, for $name", async ({ call, outcome, act, prepare }) => {
  const { locks, ends } = watched();
  await prepare?.();
  const rejection = await act(locks).then(nothing, (error) => error);
  expect(ends()).toMatchObject([{ call, outcome, duration: expect.any(Number) }]);
  const [{ error }] = ends();
  expect(error === undefined).toBe(outcome === "ok" || outcome === "replayed");
  if (rejection) expect(error).toBe(rejection);
  if (isLockError(error)) expect(error.message).not.toMatch(/ada@|\d{16}/);
});

test("a store that refuses ends each kind of call as unavailable, and names no key", async () => {
  const proxy = await startProxy(store);
  proxy.always("*", ({ answer }) => answer(401, { error: "WRONGPASS" }));
  const { locks, ends } = watched(proxy.redis);
  const calls = [
    locks.run(KEY, nothing),
    locks.once(KEY, nothing),
    locks.inspect(KEY),
    seat(locks).release(),
  ];
  const errors = await Promise.all([...calls, listed(locks)].map(failure));
  expect(ends().map(({ outcome }) => outcome)).toEqual(Array(5).fill("unavailable"));
  expect(errors.map(({ message }) => message).join()).not.toContain(KEY);
});

test.runIf(process.env.TEST_ENGINE === "redis")(
  "a key that Redis quotes in its error stays out of the message",
  async () => {
    const claim = (lease) => lease.commit([["XCLAIM", KEY, "group", "reader", 0, "1-1"]]);
    const { message } = await failure(store.locks.run("a", claim));
    expect(message).toMatch(/^Command 1 failed: NOGROUP No such key '\.\.\.'/);
  },
);

test("the event has the keys and label, and its duration covers the work", async () => {
  const { locks, ends } = watched();
  await locks.run(["a", 2], { label: "job" }, () => sleep(60));
  expect(ends()).toMatchObject([{ keys: ["a", "2"], label: "job" }]);
  expect(ends()[0].duration).toBeGreaterThanOrEqual(50);
});

test("a failed commit of a lease from acquire is an event of its own", async () => {
  const { locks, events } = watched();
  await using lease = await locks.acquire(KEY);
  const error = await failure(badCommit(lease));
  expect(events.at(-1)).toMatchObject({ type: "commitFailed", token: lease.token, error });
});

test("100 calls of a batch whose work throws are 100 failures, and the one that ran it tells its size", async () => {
  const { world, at } = createStage();
  const ends = [];
  const onEvent = (event) => event.type === "ended" && ends.push(event);
  const rush = (locks) =>
    Promise.all(Array.from({ length: 100 }, (_, n) => failure(batchOf(locks, fail)(n))));
  at(1000, holding(KEY, 500));
  at(1100, rush, { onEvent });
  await world.run();
  expect(ends.map(({ outcome }) => outcome)).toEqual(Array(100).fill("batchFailed"));
  expect(ends.flatMap(({ size }) => size ?? [])).toEqual([100]);
});
