// What the repeat of a request gets when it reaches the other release.
import { describe, expect, test } from "vitest";
import { failure, gate } from "../support/promises.js";
import { inLine } from "../support/queue.js";
import { useStore } from "../support/store.js";
import { BOTH_WAYS, useReleases } from "./releases.js";

const store = useStore();
const RELEASES = { "0.2.0": useReleases(store, "0.2.0"), "0.3.0": useReleases(store) };
const { old, new: current } = RELEASES["0.2.0"];
const PAIRS = Object.keys(RELEASES).flatMap((version) => BOTH_WAYS.map((names) => [version, ...names]));

const charges = async () => Number(await store.redis.get("charges"));

async function charge(lease) {
  await lease.commit([["INCR", "charges"]]);
  return "receipt";
}

async function chargeAndThrow(lease) {
  await charge(lease);
  throw new Error("The mail is down");
}

describe.each(PAIRS)("beside %s, a request to the %s code, repeated to the %s", (version, ...names) => {
  const [first, second] = names.map((name) => RELEASES[version][name]);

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
      name: second === old ? "TypeError" : "LockResultError",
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

  test.runIf(version !== "0.2.0")("does not commit again after a commit and a throw", async () => {
    await failure(first.locks.once("a", chargeAndThrow));
    const { code } = await failure(second.locks.once("a", charge));
    expect([code, await charges()]).toEqual(["LOCK_RESULT_MISSING", 1]);
  });

  // 0.2.0 neither writes nor reads the record of a commit.
  test.runIf(version === "0.2.0")(
    "commits a second time after a commit and a throw, and no third",
    async () => {
      await failure(first.locks.once("a", chargeAndThrow));
      for (const { locks } of [second, first]) expect(await locks.once("a", charge)).toBe("receipt");
      expect(await charges()).toBe(2);
    },
  );
});

test("the new code does not count a try that 0.2.0 has made", async () => {
  await failure(old.locks.once("a", chargeAndThrow));
  expect(await current.locks.once("a", ({ attempt }) => attempt)).toBe(1);
});

test("0.2.0's forget leaves the new code's record of a commit, which its own forget drops", async () => {
  await failure(current.locks.once("a", chargeAndThrow));
  expect(await old.locks.forget("a")).toBe(false);
  expect((await failure(current.locks.once("a", charge))).code).toBe("LOCK_RESULT_MISSING");
  await current.locks.forget("a");
  expect(await current.locks.once("a", charge)).toBe("receipt");
});

describe("a request that 0.2.0 has answered", () => {
  const work = () => "second receipt";

  test.each([{ name: "pay" }, { id: "order-1" }])("runs again once the user adds %j", async (added) => {
    await old.locks.once("a", charge);
    expect(await current.locks.once("a", added, work)).toBe("second receipt");
    expect(await old.locks.once("a", work)).toBe("receipt");
  });

  test("runs again where its key was an array, which now needs an id", async () => {
    await old.locks.once(["a", "b"], charge);
    expect(await current.locks.once(["a", "b"], { id: "a" }, work)).toBe("second receipt");
  });

  test("is replayed where the added id is its key", async () => {
    await old.locks.once("a", charge);
    expect(await current.locks.once("a", { id: "a" }, work)).toBe("receipt");
  });

  test("is a mismatch where its key has become the id, and another key is locked", async () => {
    await old.locks.once("a", charge);
    expect(await failure(current.locks.once("tea", { id: "a" }, work))).toMatchObject({
      differences: ["keys"],
    });
  });

  test("is a mismatch where its fingerprint was text, and is now the object", async () => {
    await old.locks.once("a", { fingerprint: JSON.stringify({ total: 7 }) }, charge);
    const error = await failure(current.locks.once("a", { fingerprint: { total: 7 } }, work));
    expect(error.differences).toEqual(["fingerprint"]);
  });
});
