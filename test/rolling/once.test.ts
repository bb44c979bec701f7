// What the repeat of a request gets when it reaches the other release.
import { describe, expect, test } from "vitest";
import { failure, gate } from "../support/promises.js";
import { inLine } from "../support/queue.js";
import { useStore } from "../support/store.js";
import { BOTH_WAYS, useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store);

const charges = async () => Number(await store.redis.get("charges"));

async function charge(lease) {
  await lease.commit([["INCR", "charges"]]);
  return "receipt";
}

async function chargeAndThrow(lease) {
  await charge(lease);
  throw new Error("The mail is down");
}

describe.each(BOTH_WAYS)("a request to the %s code, repeated to the %s", (...names) => {
  const [first, second] = names.map((name) => releases[name]);

  test.each([[{ total: 7, note: 'é"\n' }], ["=!"], [0], [null], [undefined]])(
    "gets the result %j, and does not run",
    async (result) => {
      await first.locks.once("a", () => result);
      expect([await second.locks.once("a", charge), await charges()]).toEqual([result, 0]);
    },
  );

  test("is the same request under a path, or a number", async () => {
    for (const { locks, path } of [first, second]) {
      for (const key of [path("order", 1), 7]) expect(await locks.once(key, charge)).toBe("receipt");
    }
    expect(await charges()).toBe(2);
  });

  test("gets the result with the same fingerprint or none, and a mismatch with another", async () => {
    await first.locks.once("a", { fingerprint: "10 €" }, charge);
    expect(await second.locks.once("a", { fingerprint: "10 €" }, charge)).toBe("receipt");
    expect(await second.locks.once("a", charge)).toBe("receipt");
    const { code } = await failure(second.locks.once("a", { fingerprint: "99 €" }, charge));
    expect([code, await charges()]).toEqual(["LOCK_MISMATCH", 1]);
  });

  test("fails, and does not run, where the result could not be stored", async () => {
    await Promise.allSettled([first.locks.once("a", () => new Map())]);
    expect(await failure(second.locks.once("a", charge))).toMatchObject({
      name: "LockResultError",
      message: expect.stringContaining("Map"),
    });
    expect(await charges()).toBe(0);
  });

  test("waits while the first runs, and gets its result", async () => {
    const [started, mayEnd] = [gate(), gate()];
    const running = first.locks.once("a", (lease) => {
      started.open();
      return mayEnd.then(() => charge(lease));
    });
    await started;
    const repeats = [second, first, second].map(({ locks }) => locks.once("a", charge));
    await store.queued("a", 3);
    mayEnd.open();
    expect(await Promise.all([running, ...repeats])).toEqual(Array(4).fill("receipt"));
    expect(await charges()).toBe(1);
  });

  test("gets the result on both sides of a plain waiter, which still runs", async () => {
    const once = (release) => () => release.locks.once("a", charge);
    const calls = [
      once(first),
      once(second),
      () => second.locks.run("a", () => "ran"),
      once(second),
      once(first),
    ];
    expect(await inLine(store, "a", calls)).toEqual(["receipt", "receipt", "ran", "receipt", "receipt"]);
    expect(await charges()).toBe(1);
  });

  test("runs after a throw, and the first release then gets that result", async () => {
    await failure(first.locks.once("a", () => Promise.reject(new Error("declined"))));
    for (const { locks } of [second, first]) expect(await locks.once("a", charge)).toBe("receipt");
    expect(await charges()).toBe(1);
  });

  test("runs again once the second has forgotten it", async () => {
    await first.locks.once("a", charge);
    expect(await second.locks.forget("a")).toBe(true);
    expect([await first.locks.once("a", charge), await charges()]).toEqual(["receipt", 2]);
  });

  test("does not commit again after a commit and a throw", async () => {
    await failure(first.locks.once("a", chargeAndThrow));
    const { code } = await failure(second.locks.once("a", charge));
    expect([code, await charges()]).toEqual(["LOCK_RESULT_MISSING", 1]);
  });
});
