import { createLocks, LockKeyError, path } from "lockstile";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { copying, hang, lockKeys, loseReply, serverError, skipTime } from "./support.js";

const store = useStore();

/** A batch that doubles its inputs and notes each group that its work was given. */
function doubling(options = {}, { locks = store.locks, batches = [], work = undefined } = {}) {
  const call = locks.batch({ name: "double", key: "a", wait: "1m", ...options }, (inputs, lease) => {
    batches.push(inputs);
    return work ? work(inputs, lease) : inputs.map((input) => 2 * input);
  });
  return Object.assign(call, { batches });
}

/** Starts the calls one after another behind a holder, who then leaves. Resolves to their results or errors. */
async function together(starts, { key = "a", before = () => {} } = {}) {
  const holder = await store.locks.acquire(key);
  const calls = [];
  for (const start of starts) {
    calls.push(start().catch((error) => error));
    await store.queued(key, calls.length);
  }
  await before();
  await holder.release();
  return Promise.all(calls);
}

const calling = (batch, ...inputs) => inputs.map((input) => () => batch(input));

test("a lone call is a batch of one, in two requests", async () => {
  await store.redis.set("stock", 10);
  const { locks, requests } = await startProxy(store);
  const sell = locks.batch({ name: "sell", key: "tea", read: ["stock"] }, (counts, lease) => ({
    results: counts.map(() => "sold"),
    writes: [["SET", "stock", Number(lease.value("stock")) - counts[0]]],
  }));
  expect([await sell(3), await store.redis.get("stock"), requests]).toEqual([
    "sold",
    "7",
    ["combine", "commit"],
  ]);
  expect(await store.locks.inspect("tea")).toMatchObject({ holders: [] });
});

test.each(["working", "absent"])(
  "the holder serves waiters of other clients in order, with push %s",
  async (push) => {
    const proxy = await startProxy(store);
    if (push === "absent") proxy.always("subscribe", serverError);
    const batches = [];
    const [one, other] = [doubling({}, { batches }), doubling({}, { batches, locks: proxy.locks })];
    expect(await together([...calling(other, 1), ...calling(one, 2, 3), ...calling(other, 4)])).toEqual([
      2, 4, 6, 8,
    ]);
    expect(batches).toEqual([[1, 2, 3, 4]]);
    expect(await store.locks.inspect("a")).toMatchObject({ holders: [], waiters: [] });
    for (const key of await lockKeys(store)) expect(await store.redis.pttl(key)).toBeGreaterThan(0);
  },
);

test("a hundred buyers of one process get fifty items, and nobody is served twice", async () => {
  await store.redis.set("stock", 50);
  const seen = [];
  const sell = store.locks.batch(
    { name: "sell", key: "tea", read: ["stock"], wait: "1m" },
    (buyers, lease) => {
      seen.push(...buyers);
      const left = Number(lease.value("stock"));
      const sold = Math.min(left, buyers.length);
      return {
        results: buyers.map((buyer, at) => ({ buyer, sold: at < sold })),
        writes: [["SET", "stock", left - sold]],
      };
    },
  );
  const buyers = Array.from({ length: 100 }, (_, index) => index);
  const results = await Promise.all(buyers.map((buyer) => sell(buyer)));
  expect(results.map(({ buyer }) => buyer)).toEqual(buyers);
  expect([results.filter(({ sold }) => sold).length, await store.redis.get("stock")]).toEqual([50, "0"]);
  expect(seen.sort((one, other) => one - other)).toEqual(buyers);
});

describe("nobody is overtaken", () => {
  test.each([
    ["a plain lock", (note) => store.locks.run("a", { wait: "1m" }, note)],
    ["a shared lock", (note) => store.locks.run("a", { mode: "shared", wait: "1m" }, note)],
    ["a batch of another name", (note) => doubling({ name: "other" }, { work: () => [note()] })(0)],
    ["a batch on more keys", (note) => doubling({ key: ["a", "b"] }, { work: () => [note()] })(0)],
  ])("a batch stops at %s", async (_, other) => {
    const batch = doubling();
    await together([
      ...calling(batch, 1, 2),
      () => other(() => batch.batches.push("other")),
      ...calling(batch, 3, 4),
    ]);
    expect(batch.batches).toEqual([[1, 2], "other", [3, 4]]);
  });

  test.each([
    ["its second key", ["a", "b"], "b"],
    ["an ancestor", path("w", "a"), "w"],
    ["a descendant", "a", path("a", "below")],
  ])("a batch stops at a waiter for %s", async (_, key, otherKey) => {
    const batch = doubling({ key });
    const first = [key].flat()[0];
    const holder = await store.locks.acquire(key);
    const calls = [];
    for (const input of [1, 2, 3, 4]) {
      calls.push(batch(input));
      await store.queued(first, input);
      if (input !== 2) continue;
      calls.push(store.locks.run(otherKey, { wait: "1m" }, () => batch.batches.push("other")));
      await store.queued(otherKey, otherKey === "b" ? 3 : 1);
    }
    await holder.release();
    await Promise.all(calls);
    expect(batch.batches).toEqual([[1, 2], "other", [3, 4]]);
  });
});

test("the same keys in another order are one batch, and its followers leave every queue", async () => {
  const batch = doubling({ key: (input) => (input % 2 ? ["a", path("w", "b")] : [path("w", "b"), "a"]) });
  await together(calling(batch, 1, 2, 3));
  expect(batch.batches).toEqual([[1, 2, 3]]);
  await using all = await store.locks.tryAcquire(["a", "w"]);
  expect(all).not.toBe(null);
});

test("maxSize cuts a batch", async () => {
  const batch = doubling({ maxSize: 2 });
  await together(calling(batch, 1, 2, 3, 4, 5));
  expect(batch.batches).toEqual([[1, 2], [3, 4], [5]]);
});

test("the lease has the keys to read of all inputs, and nothing that ends it", async () => {
  await store.redis.mset({ "price:1": "10", "price:3": "30" });
  const work = (ids, lease) =>
    ids.map((id) => [lease.value(`price:${id}`), Object.keys(lease).sort().join()]);
  const results = await together(calling(doubling({ read: (id) => [`price:${id}`] }, { work }), 1, 2, 3));
  expect(results).toEqual(["10", null, "30"].map((price) => [price, "signal,token,value,values"]));
});

test("a key that cannot be read rejects only the call that named it", async () => {
  await store.redis.hset("price:2", { net: 1 });
  const batch = doubling({ read: (id) => [`price:${id}`] });
  const [first, second, third] = await together(calling(batch, 1, 2, 3));
  expect([first, third, batch.batches]).toEqual([2, 6, [[1, 3]]]);
  expect(second).toMatchObject({ name: "TypeError", message: expect.stringContaining('"price:2"') });
});

test("everyone sees inputs and results as JSON gives them back, and an Error rejects one call", async () => {
  const work = (inputs) =>
    inputs.map(({ at, id }) => (id % 2 ? { at, now: new Date(0) } : new RangeError(`no ${id}`)));
  const batch = doubling({}, { work });
  const at = new Date(0);
  const results = await together(calling(batch, { id: 1, at }, { id: 2, at }, { id: 3, at }));
  const text = at.toISOString();
  expect(results).toEqual([{ at: text, now: text }, new Error("no 2"), { at: text, now: text }]);
  expect(await failure(batch({ id: 4 }))).toEqual(new Error("no 4"));
});

test("results that are promises are awaited under the lock, and a rejection rejects one call", async () => {
  const work = (ids) =>
    ids.map(async (id) =>
      id === 2 ? Promise.reject("no 2") : (await store.locks.inspect("a")).holders.length,
    );
  expect(await together(calling(doubling({}, { work }), 1, 2, 3))).toEqual([1, new Error("no 2"), 1]);
});

describe("a batch that fails", () => {
  const failed = { name: "LockBatchError", code: "LOCK_BATCH_FAILED", statusCode: 500, applied: 0 };

  test("gives the holder the work's error and the others theirs, after the signal has aborted", async () => {
    const error = new Error("the warehouse is down");
    let signal;
    const work = (_, lease) => {
      signal = lease.signal;
      throw error;
    };
    const batch = doubling({}, { work });
    const [own, ...others] = await together(calling(batch, 1, 2, 3));
    expect(own).toBe(error);
    expect(others).toMatchObject([failed, { ...failed, cause: { message: error.message } }]);
    expect([signal.aborted, batch.batches]).toEqual([true, [[1, 2, 3]]]);
    expect(await store.redis.keys("lockstile:taken:*")).toEqual([]);
  });

  test("in a write leaves none of its writes, and no result", async () => {
    const writes = [
      ["SET", "x", "text"],
      ["INCR", "x"],
    ];
    const results = await together(calling(doubling({}, { work: (results) => ({ results, writes }) }), 1, 2));
    expect([results, await store.redis.get("x")]).toMatchObject([[failed, failed], null]);
    expect(results[0].cause.message).toMatch(/Command 2/);
  });

  test.each([
    ["too few results", () => [1], /array of 2/],
    ["a misspelt field", (results) => ({ results, write: [] }), /"write"/],
    [
      "a result past 64 kB",
      () => ({ results: [1, "x".repeat(66_000)], writes: [["SET", "x", 1]] }),
      /Result 2 .*bytes/,
    ],
    ["a malformed write", (results) => ({ results, writes: [["SET", "x", undefined]] }), /Command 1/],
    ["writes that are no list", (results) => ({ results, writes: "SET x 1" }), /writes of a batch/],
  ])("by %s says so, and writes nothing", async (_, work, cause) => {
    const [own, other] = await together(calling(doubling({}, { work }), 1, 2));
    expect([own.name, own.message]).toEqual(["TypeError", expect.stringMatching(cause)]);
    expect([other, await store.redis.get("x")]).toMatchObject([failed, null]);
  });

  test("by losing its lease writes nothing, and its inputs do not run again", async () => {
    const work = async (results) => {
      await store.locks.forceRelease("a");
      return { results, writes: [["SET", "x", 1]] };
    };
    const batch = doubling({}, { work });
    expect(await together(calling(batch, 1, 2, 3))).toMatchObject([failed, failed, failed]);
    expect([batch.batches, await store.redis.get("x")]).toEqual([[[1, 2, 3]], null]);
  });

  test("by stopping on its signal writes nothing, though the store still has its lease", async () => {
    const work = (results) => {
      skipTime(29_600);
      return { results, writes: [["SET", "x", 1]] };
    };
    const results = await together(calling(doubling({}, { work }), 1, 2));
    expect([results, await store.redis.get("x")]).toMatchObject([[failed, failed], null]);
  });

  test.runIf(process.env.TEST_ENGINE === "redis")(
    "half way, by a write that the store forbids, tells nobody that nothing landed",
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
        "1",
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
    expect([await follower, batches]).toMatchObject([failed, [[1, 2]]]);
    proxy.heal();
    stuck.open();
    expect(await doomed).toMatchObject(failed);
  });
});

describe("an input reaches the work at most once", () => {
  test("when the replies to its join, its grant and its commit are lost", async () => {
    const proxy = await startProxy(store);
    proxy.always("combine", async (fault) => {
      if (proxy.requests.length % 2) return loseReply(fault);
      fault.pass();
    });
    proxy.once("commit", loseReply);
    const work = (results) => ({ results, writes: [["INCRBY", "count", results.length]] });
    const batch = doubling({}, { locks: proxy.locks, work });
    expect(await together(calling(batch, 1, 2, 3))).toEqual([1, 2, 3]);
    expect([batch.batches.flat(), await store.redis.get("count")]).toEqual([[1, 2, 3], "3"]);
  });

  test.each(["during the work", "after the answer"])("when a copy of its join arrives %s", async (when) => {
    const proxy = await startProxy(store);
    const deliverCopy = copying(proxy, "combine");
    const batches = [];
    const work = async (inputs) => {
      if (when === "during the work") await deliverCopy();
      return inputs;
    };
    await together([
      ...calling(doubling({}, { batches, work }), 1),
      ...calling(doubling({}, { batches, locks: proxy.locks }), 2),
    ]);
    if (when === "after the answer") await deliverCopy();
    expect(await store.locks.inspect("a")).toMatchObject({ holders: [], waiters: [] });
    expect(batches).toEqual([[1, 2]]);
  });

  test("when its caller was frozen for longer than the store remembers", async () => {
    const proxy = await startProxy(store, { locks: { timeout: "1h" } });
    const batches = [];
    const holder = await store.locks.acquire("a");
    const first = doubling({}, { batches })(1);
    await store.queued("a", 1);
    const thaw = gate();
    proxy.once("combine", async ({ apply, answer }) =>
      answer(200, await apply().then((reply) => thaw.then(() => reply))),
    );
    const frozen = failure(doubling({ wait: "1h" }, { batches, locks: proxy.locks })(2));
    await store.queued("a", 2);
    await holder.release();
    await first;
    await store.redis.flushall();
    skipTime(130_000);
    thaw.open();
    expect([await frozen, batches]).toMatchObject([
      { code: "LOCK_BATCH_FAILED", applied: "unknown" },
      [[1, 2]],
    ]);
  });

  test("and never after its call was told busy or was cancelled", async () => {
    const holder = await store.locks.acquire("a");
    const batch = doubling();
    const first = batch(1);
    await store.queued("a", 1);
    expect((await failure(doubling({ wait: 100 })(2))).code).toBe("LOCK_BUSY");
    const cancel = new AbortController();
    const cancelled = failure(batch(3, { signal: cancel.signal }));
    await store.queued("a", 2);
    cancel.abort("stop");
    expect(await cancelled).toBe("stop");
    await holder.release();
    expect([await first, batch.batches]).toEqual([2, [[1]]]);
  });

  test("and a call that could not leave the queue is not told that it did", async () => {
    await using _holder = await store.locks.acquire("a");
    const proxy = await startProxy(store, { locks: { timeout: 500 } });
    const cancel = new AbortController();
    const call = failure(doubling({}, { locks: proxy.locks })(1, { signal: cancel.signal }));
    await store.queued("a", 1);
    proxy.always("*", serverError);
    cancel.abort("stop");
    expect(await call).toMatchObject({ code: "LOCK_BATCH_FAILED", applied: "unknown" });
  });
});

describe("once it is taken", () => {
  async function taken(options, callOptions) {
    const [started, done] = [gate(), gate()];
    const work = (inputs) => {
      started.open();
      return done.then(() => inputs);
    };
    const holder = await store.locks.acquire("a");
    const first = doubling({}, { work })(1);
    await store.queued("a", 1);
    const proxy = await startProxy(store);
    const call = doubling(options, { locks: proxy.locks })(2, callOptions).catch((error) => error);
    await store.queued("a", 2);
    await holder.release();
    await started;
    return { call, proxy, finish: () => done.open() ?? first };
  }

  test("a call outlasts its wait and its signal", async () => {
    const cancel = new AbortController();
    const { call, proxy, finish } = await taken({ wait: "10s" }, { signal: cancel.signal });
    cancel.abort("stop");
    skipTime(11_000);
    const asked = proxy.requests.length;
    await expect.poll(() => proxy.requests.length).toBeGreaterThan(asked + 1);
    await finish();
    expect(await call).toBe(2);
  });

  test("a call ends at its deadline, and does not know the outcome", async () => {
    const { call, finish } = await taken({}, { deadline: Date.now() + 5000 });
    expect(await call).toMatchObject({ code: "LOCK_BATCH_FAILED", applied: "unknown" });
    await finish();
  });
});

describe("sizes", () => {
  test("an input past 64 kB, or one that is no JSON, is refused before anything is sent", async () => {
    const { locks, requests } = await startProxy(store);
    const batch = doubling({}, { locks });
    expect(await failure(batch("é".repeat(33_000)))).toBeInstanceOf(LockKeyError);
    await expect(batch(1n)).rejects.toThrow(/input .*JSON/);
    expect(requests).toEqual([]);
  });

  test.each([
    ["inputs", '"'.repeat(32_000), 1],
    ["results", "small", '"'.repeat(32_000)],
  ])("large %s keep every request and reply under 10 MB", async (_, input, result) => {
    let largest = 0;
    const exec = async (command) => {
      const reply = await store.redis.exec(command);
      largest = Math.max(largest, JSON.stringify(command).length, JSON.stringify(reply).length);
      return reply;
    };
    const locks = createLocks({
      redis: { exec, subscribe: (channel) => store.redis.subscribe(channel) },
      timeout: "1m",
    });
    const batch = doubling({ maxSize: 1000 }, { locks, work: (inputs) => inputs.map(() => result) });
    const holder = await store.locks.acquire("a");
    const calls = Array.from({ length: 100 }, () => batch(input));
    await store.queued("a", 100);
    await holder.release();
    expect((await Promise.all(calls)).every((each) => each === result)).toBe(true);
    expect(largest).toBeGreaterThan(3e6);
    expect(largest).toBeLessThan(1e7);
  });
});

test("the inputs of callers who were served do not pile up", async () => {
  const batch = doubling();
  for (let round = 0; round < 3; round++) await together(calling(batch, 1, 2));
  const [inputs] = await store.redis.keys("lockstile:inputs:*");
  expect(await store.redis.hlen(inputs)).toBe(2);
});

test.each([
  [{ name: "" }, /name/],
  [{ maxSize: 0 }, /maxSize/],
  [{ mode: "shared" }, /"mode"/],
  [{ ttl: 5 }, /ttl/],
  [{ key: undefined }, /key/],
])("the options %j are refused when the batch is made", (options, cause) => {
  expect(() => store.locks.batch({ name: "n", key: "a", ...options }, vi.fn())).toThrow(cause);
});
