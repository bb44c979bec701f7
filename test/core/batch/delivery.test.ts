// Inputs and answers on a link that loses, repeats and delays requests.
import { describe, expect, test } from "vitest";
import { failure, gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { copying, loseReply, serverError, skipTime } from "../support.js";
import { calling, failed, upTo, useBatches } from "./support.js";

const { store, doubling, together } = useBatches();

describe("an input reaches the work at most once", () => {
  test("when the replies to its join, its grant and its commit are lost", async () => {
    const proxy = await startProxy(store);
    for (const script of ["combine", "poll"]) {
      proxy.always(script, (fault) => (proxy.requests.length % 2 ? loseReply(fault) : fault.pass()));
    }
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
    const first = doubling({ wait: "1h" }, { batches })(1);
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

test("a call whose reply is lost, and whose resend meets a spent quota, is not told that it was refused", async () => {
  const proxy = await startProxy(store);
  const batches = [];
  const holder = await store.locks.acquire("a");
  const first = doubling({}, { batches })(1);
  await store.queued("a", 1);
  proxy.once("combine", async ({ apply, reset }) => {
    await apply();
    await holder.release();
    await first;
    reset();
  });
  proxy.always("*", ({ answer }) => answer(400, { error: "ERR max requests limit exceeded" }));
  const error = await failure(doubling({}, { batches, locks: proxy.locks })(2));
  expect([error, batches]).toMatchObject([failed("unknown"), [[1, 2]]]);
  expect(error.message).toContain("max requests limit");
});

test("followers who are cut off are served once, and get their answers when they are back", async () => {
  const proxy = await startProxy(store);
  const batches = [];
  const holder = await store.locks.acquire("a");
  const sold = doubling({}, { batches })(100);
  await store.queued("a", 1);
  const calls = Promise.all(upTo(12).map((input) => doubling({}, { batches, locks: proxy.locks })(input)));
  await store.queued("a", 13);
  proxy.always("*", serverError);
  await holder.release();
  await sold;
  proxy.heal();
  expect(await calls).toEqual(upTo(12).map((input) => 2 * input));
  expect(batches.map(({ length }) => length)).toEqual([13]);
});

test("the inputs of a batch go with the next grant", async () => {
  const batch = doubling();
  for (let round = 0; round < 3; round++) await together(calling(batch, 1, 2, 3));
  const [inbox] = await store.redis.keys("lockstile:inbox:*");
  expect(await store.redis.zcard(inbox)).toBe(2);
  await batch(4);
  expect(await store.redis.exists(inbox)).toBe(0);
});
