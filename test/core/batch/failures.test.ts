// What each caller is told when a batch fails, or runs out of time.
import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import { failure, gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { hang, skipTime } from "../support.js";
import { calling, failed, upTo, useBatches } from "./support.js";

const { store, doubling, together } = useBatches();
const unknown = failed("unknown");

describe("a batch that fails", () => {
  test("by a throw gives all the same kind of error, after the signal has aborted", async () => {
    const error = new Error("the warehouse is down");
    let signal;
    const work = (_, lease) => {
      signal = lease.signal;
      throw error;
    };
    const batch = doubling({}, { work });
    const errors = await together(calling(batch, 1, 2, 3));
    expect(errors).toMatchObject(Array(3).fill({ ...unknown, cause: { message: error.message } }));
    // It may tell of another caller's input.
    expect(errors.map(({ message }) => message).join()).not.toContain("warehouse");
    expect([signal.aborted, batch.batches]).toEqual([true, [[1, 2, 3]]]);
  });

  test("with one input gives its caller the work's own error", async () => {
    const error = new Error("the warehouse is down");
    expect(await failure(doubling({}, { work: () => Promise.reject(error) })(1))).toBe(error);
  });

  test("before its work tells everybody that nothing was applied", async () => {
    const proxy = await startProxy(store);
    proxy.always("read", ({ answer }) => answer(401, { error: "WRONGPASS" }));
    const batch = doubling({ read: (id) => [`price:${id}`] }, { locks: proxy.locks });
    expect([await together(calling(batch, 1, 2)), batch.batches]).toMatchObject([[failed(0), failed(0)], []]);
  });

  test("in a write leaves none of its writes, and no result", async () => {
    const writes = [
      ["SET", "x", "text"],
      ["INCR", "x"],
    ];
    const results = await together(calling(doubling({}, { work: (results) => ({ results, writes }) }), 1, 2));
    expect([results, await store.redis.get("x")]).toMatchObject([[unknown, unknown], null]);
    expect(results[0].cause.message).toMatch(/Command 2/);
  });

  test.each([
    ["too few results", () => [1], /array of 2/],
    ["a misspelt field", (results) => ({ results, write: [] }), /"write"/],
    ["a malformed write", (results) => ({ results, writes: [["SET", "x", undefined]] }), /Command 1/],
    ["writes that are no list", (results) => ({ results, writes: "SET x 1" }), /writes of a batch/],
  ])("by %s says so, and writes nothing", async (_, work, cause) => {
    const told = { ...unknown, cause: { message: expect.stringMatching(cause) } };
    const errors = await together(calling(doubling({}, { work }), 1, 2));
    expect([errors, await store.redis.get("x")]).toMatchObject([[told, told], null]);
  });

  test("by losing its lease writes nothing, runs no input again, and tells nobody that the work had no effect", async () => {
    const work = async (results) => {
      await store.locks.forceRelease("a");
      return { results, writes: [["SET", "x", 1]] };
    };
    const batch = doubling({}, { work });
    expect(await together(calling(batch, 1, 2, 3))).toMatchObject([unknown, unknown, unknown]);
    expect([batch.batches, await store.redis.get("x")]).toEqual([[[1, 2, 3]], null]);
  });

  test("by stopping on its signal writes nothing, though the store still has its lease", async () => {
    const work = (results) => {
      skipTime(4950);
      return { results, writes: [["SET", "x", 1]] };
    };
    const results = await together(calling(doubling({}, { work }), 1, 2));
    expect([results, await store.redis.get("x")]).toMatchObject([[unknown, unknown], null]);
  });

  test.runIf(process.env.TEST_ENGINE === "redis")(
    "by a write that the store forbids writes nothing, though its work has run",
    async () => {
      await store.redis.exec(["ACL", "SETUSER", "default", "-rpush"]);
      onTestFinished(() => store.redis.exec(["ACL", "SETUSER", "default", "+rpush"]));
      const writes = [
        ["INCR", "sold"],
        ["RPUSH", "orders", 1],
      ];
      const results = await together(
        calling(doubling({}, { work: (results) => ({ results, writes }) }), 1, 2),
      );
      expect([results.map(({ applied }) => applied), await store.redis.get("sold")]).toEqual([
        ["unknown", "unknown"],
        null,
      ]);
    },
  );

  test("by its holder's death tells the others when the lease ends", async () => {
    const proxy = await startProxy(store);
    const [batches, stuck] = [[], gate()];
    const work = (inputs) => {
      proxy.always("*", hang);
      return stuck.then(() => inputs);
    };
    const holder = await store.locks.acquire("a");
    const doomed = failure(doubling({ ttl: "1s" }, { locks: proxy.locks, batches, work })(1));
    await store.queued("a", 1);
    const follower = failure(doubling({}, { batches })(2));
    await store.queued("a", 2);
    await holder.release();
    expect([await follower, batches]).toMatchObject([unknown, [[1, 2]]]);
    proxy.heal();
    stuck.open();
    expect(await doomed).toMatchObject(unknown);
  });

  test("by work that never returns ends all calls at maxHold, and frees the lock", async () => {
    const batch = doubling({ maxHold: "1s" }, { work: () => new Promise(hang) });
    expect(await together(calling(batch, 1, 2, 3))).toMatchObject([unknown, unknown, unknown]);
    expect(await doubling()(4)).toBe(8);
  });
});

test("a holder who is short of time takes along only those who have little more", async () => {
  const work = async (inputs) => {
    if (inputs.includes("hurried")) await new Promise(hang);
    return inputs;
  };
  const batch = doubling({}, { work });
  const within = (ms, input) => () => batch(input, { deadline: Date.now() + ms });
  const calls = [
    within(4000, "hurried"),
    within(60_000, "calm"),
    within(4000, "hurried too"),
    () => batch("idle"),
  ];
  expect(await together(calls)).toMatchObject([unknown, "calm", unknown, "idle"]);
  expect(batch.batches).toEqual([
    ["hurried", "hurried too"],
    ["calm", "idle"],
  ]);
});

describe("once its input is taken", () => {
  async function taken(options, callOptions) {
    const [started, done] = [gate(), gate()];
    const work = (inputs) => {
      started.open();
      return done.then(() => inputs);
    };
    const holder = await store.locks.acquire("a");
    const first = doubling({ ttl: "1m", maxHold: "1m" }, { work })(1);
    await store.queued("a", 1);
    const proxy = await startProxy(store);
    const call = doubling(options, { locks: proxy.locks })(2, callOptions).catch((error) => error);
    await store.queued("a", 2);
    await holder.release();
    await started;
    return { call, proxy, finish: () => done.open() ?? first };
  }

  test("a call outlasts its wait", async () => {
    const { call, proxy, finish } = await taken({ wait: "10s" });
    skipTime(11_000);
    const asked = proxy.requests.length;
    await expect.poll(() => proxy.requests.length).toBeGreaterThan(asked + 1);
    await finish();
    expect(await call).toBe(2);
  });

  test("calls end when their signals abort, while the holder first ends its batch", async () => {
    const [cancel, done] = [new AbortController(), gate()];
    const work = (inputs) => {
      cancel.abort("stop");
      return done.then(() => inputs);
    };
    const batch = doubling({}, { work });
    const calls = [];
    const start = (input) => () => (calls[input] = batch(input, { signal: cancel.signal }));
    const all = together(upTo(3).map(start));
    await once(cancel.signal, "abort");
    expect(await Promise.all(calls.slice(1).map(failure))).toMatchObject([unknown, unknown]);
    done.open();
    expect((await all)[0]).toBe(0);
  });

  test("a call ends at its deadline, and does not know the outcome", async () => {
    const { call, finish } = await taken({}, { deadline: Date.now() + 5000 });
    expect(await call).toMatchObject({ code: "LOCK_BATCH_FAILED", applied: "unknown" });
    await finish();
  });
});
