// Batches against the stores' limits: 10 MB in a request or a reply, 3,999 arguments, and memory.
import { LockKeyError } from "lockstile";
import { describe, expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { TCP_LIBRARY } from "../../support/tcp.js";
import { sleep } from "../support.js";
import { measuredCrowd } from "./measured-crowd.js";
import { calling, failed, upTo, useBatches } from "./support.js";

const { store, doubling, transaction, together } = useBatches();
const LARGE = "x".repeat(60_000);
/** The leases outlast a loaded machine's work on megabytes. */
const PATIENT = { wait: "5m", ttl: "5m", maxHold: "5m" };
const SLOW = { timeout: 300_000 };

test("an input past 64 kB, or one that is no JSON, is refused before anything is sent", async () => {
  const { locks, requests } = await startProxy(store);
  const batch = doubling({}, { locks });
  expect(await failure(batch("é".repeat(33_000)))).toBeInstanceOf(LockKeyError);
  await expect(batch(1n)).rejects.toThrow(/input .*JSON/);
  expect(requests).toEqual([]);
});

test("a result past 64 kB fails its own call, which is told that it was served", async () => {
  const work = (ids) => ({
    results: ids.map((id) => (id === 1 ? "x".repeat(70_000) : id)),
    writes: [["SET", "served", ids.length]],
  });
  const missing = { name: "LockResultError", code: "LOCK_RESULT_MISSING" };
  expect(await together(calling(doubling({}, { work }), 0, 1, 2))).toMatchObject([0, missing, 2]);
  expect(await store.redis.get("served")).toBe("3");
});

describe("every request and reply stays under 10 MB", SLOW, () => {
  test.each([
    ["inputs", '"'.repeat(32_000), 1],
    ["results", "small", '"'.repeat(32_000)],
  ])("with large %s", async (_, input, result) => {
    const { locks, largest, crowd } = await measuredCrowd(store);
    const batch = doubling(PATIENT, { locks, work: (inputs) => inputs.map(() => result) });
    const others = (await crowd(batch, Array(100).fill(input))).filter((each) => each !== result);
    expect(others).toEqual([]);
    expect(largest.bytes).toBeGreaterThan(3e6);
    expect(largest.bytes).toBeLessThan(1e7);
  });

  test("with 200 callers who each read 60 kB", async () => {
    for (const id of upTo(200)) await store.redis.set(`page:${id}`, `${id} ${LARGE}`);
    const { locks, largest, crowd } = await measuredCrowd(store);
    const work = (ids, lease) => ids.map((id) => Number.parseInt(lease.value(`page:${id}`), 10));
    const batch = doubling({ ...PATIENT, read: (id) => [`page:${id}`] }, { locks, work });
    expect(await crowd(batch, upTo(200))).toEqual(upTo(200));
    expect(batch.batches.flat()).toHaveLength(200);
    expect(largest.bytes).toBeLessThan(1e7);
  });

  test("with 200 callers of a transaction who each write 60 kB", async () => {
    const { locks, largest, crowd } = await measuredCrowd(store);
    const save = locks.transaction({ name: "save", key: "a", ...PATIENT }, (id, tx) => {
      tx.set(`page:${id}`, LARGE);
      tx.write(["INCR", "pages"]);
      return id;
    });
    expect([await crowd(save, upTo(200)), await store.redis.get("pages")]).toEqual([upTo(200), "200"]);
    expect(largest.bytes).toBeLessThan(1e7);
  });
});

// Only Upstash has this limit.
test.skipIf(TCP_LIBRARY)(
  "a batch whose writes pass 10 MB writes nothing, and its error names maxSize",
  async () => {
    const work = (ids) => ({ results: ids, writes: ids.map((id) => ["SET", `page:${id}`, "x".repeat(4e6)]) });
    const told = { ...failed("unknown"), message: expect.stringContaining("maxSize") };
    expect(await together(calling(doubling(PATIENT, { work }), 0, 1, 2))).toMatchObject([told, told, told]);
    expect(await store.redis.keys("page:*")).toEqual([]);
    await store.expectOversized();
  },
);

describe("a large answer that has been collected", () => {
  const work = (ids) => ids.map(() => "x".repeat(10_000));
  const answers = () => store.redis.keys("lockstile:answer:*");

  test("stays only while its caller may ask for it again", async () => {
    const results = await together(calling(doubling({ wait: "30s" }, { work }), 1, 2, 3));
    expect(results).toEqual(work([1, 2, 3]));
    const lifetimes = await Promise.all((await answers()).map((key) => store.redis.pttl(key)));
    expect(lifetimes.filter((ms) => ms > 0 && ms <= 45_000)).toHaveLength(2);
  });

  /** The reply that brings the second order's answer is lost, and `meanwhile` runs before its next request arrives. */
  async function orderWithLostReply(meanwhile) {
    const proxy = await startProxy(store);
    let offline;
    proxy.always("poll", async ({ apply, answer }) => {
      await offline;
      const reply = await apply();
      if (reply.length < 10_000 || offline) return answer(200, reply);
      offline = meanwhile();
      answer(500, { error: "ERR internal" });
    });
    const order = (_, tx) => tx.write(["INCR", "orders"]) ?? "x".repeat(10_000);
    const [, result] = await together(
      [store.locks, proxy.locks].map((locks) => transaction({}, order, locks)),
    );
    expect(await store.redis.get("orders")).toBe("2");
    return result;
  }

  test("is still there for a caller who is offline for 2.5 s", async () => {
    expect(await orderWithLostReply(() => sleep(2500))).toHaveLength(10_000);
  });

  test("is reported as missing once it has expired, and its input is not served again", async () => {
    const error = await orderWithLostReply(async () => store.redis.del(...(await answers())));
    expect(error.code).toBe("LOCK_RESULT_MISSING");
  });
});

describe("a default batch of 256 stays within 3,999 arguments", SLOW, () => {
  const record = (id) => ["HSET", `order:${id}`, "sku", "tea", "count", 1, "city", "Oslo", "state", "paid"];
  const options = { name: "record", key: "a", ...PATIENT };

  test("with a write for each input, in one step", async () => {
    const { locks, largest, crowd } = await measuredCrowd(store);
    const work = (ids) => ({ results: ids, writes: ids.map(record) });
    const batch = doubling(PATIENT, { locks, work });
    expect([await crowd(batch, upTo(256)), batch.batches.length]).toEqual([upTo(256), 1]);
    expect(await store.redis.keys("order:*")).toHaveLength(256);
    expect(largest.arguments).toBeLessThanOrEqual(3999);
  });

  test("in a transaction that reads 16 keys for each input, and writes 6", async () => {
    const { locks, largest, crowd } = await measuredCrowd(store);
    const read = (id) => upTo(16).map((line) => `cart:${id}:${line}`);
    const save = locks.transaction({ ...options, read }, (id, tx) => {
      for (const line of upTo(6)) tx.write(record(`${id}:${line}`));
      return id;
    });
    expect(await crowd(save, upTo(256))).toEqual(upTo(256));
    expect(await store.redis.keys("order:*")).toHaveLength(6 * 256);
    expect(largest.arguments).toBeLessThanOrEqual(3999);
  });
});
