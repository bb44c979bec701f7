import { path } from "lockstile";
import { lockEachRecord } from "lockstile/lambda";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { isHeld, lambdaContext, refusedLocks, sqsRecord, useErrorLog } from "./support.js";

const store = useStore();
const keyOf = (record) => JSON.parse(record.body).key;

const BY_KEY = { id: keyOf };
const THROWING = {
  once: { id: ({ messageId }) => `order ${messageId}` },
  reportBatchItemFailures: undefined,
};

/** Records with the ids "0", "1" and so on. A `[key, group]` pair makes a FIFO record. */
const batch = (...keys) => ({
  Records: keys.map((each, at) => {
    const [key, group] = [each].flat();
    return sqsRecord(`${at}`, { key }, group);
  }),
});

/** Runs a batch that never waits for a lock, and notes which records started and why the others failed. */
function consume(event, options = {}, work = () => {}, context = lambdaContext()) {
  const started = [];
  const errors = {};
  const onError = (error, { messageId }) => {
    errors[messageId] = error.code ?? error.message;
  };
  const handler = lockEachRecord(
    { locks: store.locks, key: keyOf, wait: 0, reportBatchItemFailures: true, onError, ...options },
    (record, lease) => {
      started.push(Number(record.messageId));
      return work(Number(record.messageId), lease);
    },
  );
  const failed = handler(event, context).then(({ batchItemFailures }) =>
    batchItemFailures.map(({ itemIdentifier }) => Number(itemIdentifier)),
  );
  return { started, errors, failed };
}

const failing =
  (...ids) =>
  (id) => {
    if (ids.includes(id)) throw new Error("boom");
  };

/** Lets each record finish only when the test says so. */
function stepped(event, options) {
  const gates = event.Records.map(gate);
  const run = consume(event, options, (id) => gates[id]);
  const reach = (...ids) => expect.poll(() => run.started.toSorted()).toEqual(ids);
  const finish = (...ids) => {
    for (const id of ids) gates[id].open();
  };
  return { ...run, reach, finish };
}

test("six of ten records share a key: none fails against its own batch, and they keep their order", async () => {
  const { locks, requests } = await startProxy(store);
  const keys = ["tea", "a", "tea", "tea", "b", "tea", "c", "tea", "d", "tea"];
  const { failed, started } = consume(
    batch(...keys),
    { locks, read: (record) => [`sold:${keyOf(record)}`] },
    (id, lease) =>
      lease.commit([["SET", `sold:${keys[id]}`, Number(lease.values[0]) + 1]], { release: true }),
  );
  expect(await failed).toEqual([]);
  expect(started.filter((id) => keys[id] === "tea")).toEqual([0, 2, 3, 5, 7, 9]);
  expect(Number(await store.redis.get("sold:tea"))).toBe(6);
  expect(requests).toHaveLength(20);
});

test("the order within a key holds when key functions answer out of order", async () => {
  const key = async ({ messageId }) => {
    if (messageId === "0") await store.redis.ping();
    return "tea";
  };
  const { failed, started } = consume(batch(1, 2, 3), { key });
  expect([await failed, started]).toEqual([[], [0, 1, 2]]);
});

test("a record waits for the earlier ones that share any key or overlap its path, and for no other", async () => {
  const keys = [path("shop", 1), path("shop", 2), "shop", [path("shop", 1, "tea"), "x"], "x", "y"];
  const { reach, finish, failed } = stepped(batch(...keys.keys()), { key: (record) => keys[keyOf(record)] });
  await reach(0, 1, 5);
  finish(0, 1);
  await reach(0, 1, 2, 5);
  finish(2);
  await reach(0, 1, 2, 3, 5);
  finish(3, 4, 5);
  expect(await failed).toEqual([]);
});

test("concurrency bounds the records at work, and one that waits for its key takes no place", async () => {
  const { reach, finish, failed } = stepped(batch("a", "a", "b", "c"), { concurrency: 2 });
  await reach(0, 2);
  expect(await isHeld(store.locks, "c")).toBe(false);
  finish(2);
  await reach(0, 2, 3);
  finish(0, 1, 3);
  expect(await failed).toEqual([]);
});

test("ten records run at once by default", async () => {
  const ids = [...Array(11).keys()];
  const { reach, finish, failed } = stepped(batch(...ids));
  await reach(...ids.slice(0, 10));
  expect(await isHeld(store.locks, 10)).toBe(false);
  finish(...ids);
  expect(await failed).toEqual([]);
});

describe("a record that is busy, throws, has no key or loses its lease", () => {
  const event = batch("busy", "throws", undefined, "lost", "fine", "throws");
  event.Records.push({ ...sqsRecord("6"), body: "{" });
  const work = (id) => (id === 3 ? store.locks.forceRelease("lost") : failing(1)(id));

  test("is reported, and the others are acknowledged", async () => {
    await store.locks.acquire("busy");
    const { failed, errors, started } = consume(event, {}, work);
    expect(await failed).toEqual([0, 1, 2, 3, 6]);
    expect(errors).toEqual({
      0: "LOCK_BUSY",
      1: "boom",
      2: "LOCK_BAD_KEY",
      3: "LOCK_LOST",
      6: "LOCK_BAD_KEY",
    });
    expect(started.toSorted()).toEqual([1, 3, 4, 5]);
  });

  test("makes the batch throw by default, once the rest is done and released", async () => {
    await store.locks.acquire("busy");
    const released = [];
    const onEvent = ({ type, keys }) => type === "released" && released.push(...keys);
    const { locks } = await startProxy(store, { locks: { onEvent } });
    const error = await failure(consume(event, { locks, ...THROWING }, work).failed);
    expect(released.filter((key) => key !== "lost").sort()).toEqual(["fine", "throws", "throws"]);
    expect(error).toBeInstanceOf(AggregateError);
    expect(error.errors).toHaveLength(5);
    expect(error.message).toMatch(/^5 of 7 records failed, first 0: .*held/);
  });
});

describe("records behind one that waited in vain", () => {
  async function watched() {
    const asked = [];
    const onEvent = ({ type, keys }) => type === "busy" && asked.push(keys.join());
    return { asked, locks: (await startProxy(store, { locks: { onEvent } })).locks };
  }

  test("six on one busy key fail with the first, and another key's record runs", async () => {
    await store.locks.acquire("tea");
    const { locks, asked } = await watched();
    const { failed, errors, started } = consume(batch(...Array(6).fill("tea"), "jam"), { locks, wait: 200 });
    expect([await failed, started, asked]).toEqual([[0, 1, 2, 3, 4, 5], [6], ["tea"]]);
    expect(Object.values(errors)).toEqual(Array(6).fill("LOCK_BUSY"));
  });

  test("fail only if they need the key that was in the way", async () => {
    await store.locks.acquire("shop");
    const { locks, asked } = await watched();
    const keys = [["free", path("shop", 1)], "free", path("shop", 2)];
    const key = (record) => keys[keyOf(record)];
    const { failed, started } = consume(batch(...keys.keys()), { locks, key, concurrency: 1 });
    expect([await failed, started, asked.length]).toEqual([[0, 2], [1], 1]);
  });

  test("fail with it when the store is down, and the batch's error names the cause", async () => {
    const onEvent = vi.fn();
    const options = { locks: await refusedLocks(store, { onEvent }), ...THROWING };
    await expect(consume(batch("a", "a", "a"), options).failed).rejects.toThrow(/^3 of 3 .*WRONGPASS/);
    expect(onEvent.mock.calls.flat()).toMatchObject([
      { type: "unavailable" },
      ...Array(3).fill({ type: "ended", outcome: "unavailable" }),
    ]);
  });

  test("run when it was the first one's handler that found a lock busy", async () => {
    await store.locks.acquire("a");
    const work = (id) => id === 0 && store.locks.acquire("b", { wait: 0 });
    expect(await consume(batch("b", "b"), {}, work).failed).toEqual([0]);
  });

  test("are forgotten by the next batch", async () => {
    const lease = await store.locks.acquire("a");
    const handler = lockEachRecord({ locks: store.locks, key: "a", wait: 0, ...THROWING }, () => {});
    await expect(handler(batch("a"), lambdaContext())).rejects.toThrow("1 of 1");
    await lease.release();
    expect(await handler(batch("a"), lambdaContext())).toEqual({ batchItemFailures: [] });
  });
});

describe("one poison message among ten", () => {
  useErrorLog();
  const ORDERS = [..."abcdefghij"];
  const orderOf = (record) => JSON.parse(record.body).order;
  const send = (orders, group) =>
    orders.map((order) => sqsRecord(crypto.randomUUID(), { key: "tea", order }, group));

  /** Delivers as SQS does, three times, and resolves to the dead letters. Each delivery goes to a new instance. */
  async function drain(Records, options, work) {
    let left = Records;
    for (let count = 0; count < 3 && left.length; count++) {
      const handler = lockEachRecord({ locks: store.locks, key: keyOf, ...options }, work);
      const answer = await handler({ Records: left }, lambdaContext()).catch(() => undefined);
      const failed = answer?.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
      left = left.filter(({ messageId }) => failed?.includes(messageId) ?? true);
    }
    return left;
  }

  describe.each([
    ["a standard queue", undefined],
    ["a FIFO queue", "group"],
  ])("on %s", (_, group) => {
    test.each([
      ["once", { once: { id: orderOf } }],
      ["reported failures", { reportBatchItemFailures: true }],
      [
        "both, and when",
        { once: { id: orderOf }, when: (record) => orderOf(record) < "f", reportBatchItemFailures: true },
      ],
    ])("and then a redrive of the dead letters make ten shipments, with %s", async (_, options) => {
      const shipped = [];
      const ship = (record) => shipped.push(orderOf(record));
      const poisoned = (record) =>
        orderOf(record) === "c" ? Promise.reject(new Error("boom")) : ship(record);
      const deadLetters = await drain(send(ORDERS, group), options, poisoned);
      expect(shipped).toHaveLength(group ? 2 : 9);
      expect(await drain(send(deadLetters.map(orderOf), group), options, ship)).toEqual([]);
      expect(shipped.toSorted()).toEqual(ORDERS);
    });
  });

  test.each([{}, { reportBatchItemFailures: false }, { once: false }])(
    "would repeat the nine with %o, which is refused at start-up",
    (options) => {
      const start = () => lockEachRecord({ locks: store.locks, key: keyOf, ...options }, vi.fn());
      expect(start).toThrow(TypeError);
      expect(start).toThrow(/Write once: \{ id: .*reportBatchItemFailures: true, which loses .* unless/);
    },
  );

  test("would repeat those that when exempts from once, which is refused too", () => {
    const options = { locks: store.locks, key: keyOf, once: { id: orderOf }, when: () => false };
    expect(() => lockEachRecord(options, vi.fn())).toThrow(/Leave out when.*reportBatchItemFailures: true/);
  });

  test("where the id is the message's, the batch's error says what a redrive would do", async () => {
    const errorWith = (id) =>
      failure(consume(batch("a", "b"), { ...THROWING, once: { id } }, failing(1)).failed);
    expect((await errorWith(({ messageId }) => messageId)).message).toMatch(/boom\. A redrive .*Write once/);
    expect((await errorWith(keyOf)).message).toMatch(/boom$/);
  });

  test("a record takes two requests, and one when it comes again", async () => {
    const { locks, requests } = await startProxy(store);
    for (const _ of [1, 2]) await drain(send(["a"]), { locks, once: { id: orderOf } }, vi.fn());
    expect(requests).toEqual(["once", "commit", "once"]);
  });
});

describe("once", () => {
  useErrorLog();

  test("a batch that is sent again runs only the records that failed, and a duplicate in it never", async () => {
    const event = batch("a", "b", "a", "c");
    const first = consume(event, { once: BY_KEY }, failing(1));
    expect([await first.failed, first.started.toSorted()]).toEqual([[1], [0, 1, 3]]);
    const second = consume(event, { once: BY_KEY });
    expect([await second.failed, second.started]).toEqual([[], [1]]);
  });

  test("a record is remembered for as long as a dead-letter queue can keep it", async () => {
    await consume(batch("a"), { once: BY_KEY }).failed;
    const [result] = await store.redis.keys("*result*");
    expect(Math.round((await store.redis.ttl(result)) / 86_400)).toBe(14);
  });

  test("of ten orders with the SKU as their id, none is acknowledged without running", async () => {
    const Records = Array.from({ length: 10 }, (_, order) => sqsRecord(`${order}`, { key: "tea", order }));
    const { failed, started } = consume({ Records }, { once: BY_KEY });
    expect([await failed, started]).toEqual([[1, 2, 3, 4, 5, 6, 7, 8, 9], [0]]);
  });

  test("what a record's handler returns need not be JSON", async () => {
    expect(await consume(batch("a"), { once: BY_KEY }, () => 1n).failed).toEqual([]);
  });
});

test("a record that rejects with nothing has failed all the same", async () => {
  const handler = lockEachRecord({ locks: store.locks, key: "k", ...THROWING }, () => Promise.reject());
  await expect(handler(batch("a"), lambdaContext())).rejects.toThrow("1 of 1 records failed");
});

test("a reported failure is logged unless onError hears it, and onError's own fault changes nothing", async () => {
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const onError = () => Promise.reject(new Error("listener"));
  expect(await consume(batch("a", "a"), { onError }, failing(0)).failed).toEqual([0]);
  expect(log).not.toHaveBeenCalled();
  await consume(batch("a"), { onError: undefined }, failing(0)).failed;
  expect(log.mock.calls).toEqual([["SQS record 0 failed:", new Error("boom")]]);
});

describe("on a FIFO queue", () => {
  test("a group keeps its order across keys, while other groups run", async () => {
    const { reach, finish, failed } = stepped(batch(["a", "g"], ["b", "g"], ["c", "h"]));
    await reach(0, 2);
    expect(await isHeld(store.locks, "b")).toBe(false);
    finish(0, 1, 2);
    expect(await failed).toEqual([]);
  });

  test.each([
    ["throws", "throws"],
    ["is busy", "busy"],
    ["has no key", undefined],
  ])("a record that %s fails the rest of its group, and no other", async (_, key) => {
    await store.locks.acquire("busy");
    const event = batch(["a", "g"], [key, "g"], ["b", "g"], ["b", "h"], ["c", "g"]);
    const { failed, started } = consume(event, {}, failing(1));
    expect(await failed).toEqual([1, 2, 4]);
    expect(started.filter((id) => id !== 1).sort()).toEqual([0, 3]);
  });

  test("groups that take the same keys in opposite orders do not deadlock", async () => {
    const event = batch(["a", "g"], ["b", "h"], ["b", "g"], ["a", "h"]);
    expect(await consume(event, { concurrency: 1 }).failed).toEqual([]);
  });

  test("a record that when exempts keeps its place in the group", async () => {
    const when = (record) => keyOf(record) !== "free";
    const { failed, started } = consume(batch(["a", "g"], ["free", "g"], ["b", "g"]), { when });
    expect([await failed, started]).toEqual([[], [0, 1, 2]]);
  });
});

test("on a standard queue a message group means nothing", async () => {
  const event = batch("a", "b");
  for (const record of event.Records) record.attributes.MessageGroupId = "tenant";
  expect(await consume(event, {}, failing(0)).failed).toEqual([0]);
});

describe("near the deadline", () => {
  test("records that were not reached fail, and those that ran are acknowledged", async () => {
    const context = lambdaContext();
    const work = (id) => {
      if (id === 1) context.left = 900;
    };
    const { failed, errors, started } = consume(batch("a", "b", "c", "a"), { concurrency: 1 }, work, context);
    expect([await failed, started]).toEqual([
      [2, 3],
      [0, 1],
    ]);
    expect(errors).toEqual({ 2: "LOCK_UNAVAILABLE", 3: "LOCK_UNAVAILABLE" });
  });

  test("with no time left nothing starts, not even a record that needs no lock", async () => {
    const when = (record) => keyOf(record) !== "free";
    const { failed, started } = consume(batch("a", "free"), { when }, undefined, lambdaContext(0));
    expect([await failed, started]).toEqual([[0, 1], []]);
  });
});

test("an empty batch succeeds, and another kind of event is refused", async () => {
  expect(await consume(batch()).failed).toEqual([]);
  await expect(consume({ detail: {} }).failed).rejects.toThrow("an SQS batch");
  await expect(consume({ Records: [{ Sns: {} }] }).failed).rejects.toThrow("an SQS batch");
});

test.each([
  { concurrency: 0 },
  { concurrency: 1.5 },
  { concurrency: "2" },
  { reportBatchItemFailures: "false" },
  { onError: true },
])("refuses %o when it is made", (options) => {
  expect(() => consume(batch(), options)).toThrow(Object.keys(options)[0]);
});
