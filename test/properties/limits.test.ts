import fc from "fast-check";
import { LockKeyError, path } from "lockstile";
import { describe, expect, test } from "vitest";
import { isFree } from "../support/locks.js";
import { useStore } from "../support/store.js";
import { connect, forAll } from "./support.js";
import { textOfBytes } from "./text.js";

const store = useStore();

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Paths with no ancestor in common, which is the most that the scripts can be given. */
const separatePaths = (count, depth, segment = String) =>
  times(count, (index) => path(...times(depth, () => segment(index))));
const kilobyte = (index) => String(index).padEnd(1024, "x");

/** Takes the keys through every script that handles them. */
async function expectToWork(keys, options = {}) {
  const { locks } = connect(store);
  const last = [keys].flat().at(-1);
  const first = await locks.acquire(keys, options);
  expect(await isFree(locks, last)).toBe(false);
  const lease = await locks.adopt(await first.transfer(), options);
  await lease.commit([["SET", "proof", lease.token]], { release: true });
  expect(await store.redis.get("proof")).toBe(String(first.token));
  expect(await isFree(locks, last)).toBe(true);
  return lease;
}

/** `makeKeys` is a function, because `path` itself may be the one to refuse. */
async function expectRefusal(makeKeys, options = {}) {
  const { locks, sent } = connect(store);
  for (const call of ["acquire", "tryAcquire"]) {
    await expect(async () => locks[call](makeKeys(), options)).rejects.toThrow(LockKeyError);
  }
  expect(sent).toEqual([]);
}

describe("1,024 bytes a segment", () => {
  test.each(["x", "é", "茶", "🍵", "\0", '"'])("are counted in UTF-8, for %j", async (character) => {
    await expectToWork(textOfBytes(1024, character));
    await expectToWork(path(textOfBytes(1024, character), "below"));
    await expectRefusal(() => textOfBytes(1025, character));
    await expectRefusal(() => path("above", textOfBytes(1025, character)));
  });

  test("hold for any mix of characters", async () => {
    const { locks } = connect(store);
    const mix = fc.string({ unit: "binary", maxLength: 200 });
    await forAll(fc.tuple(mix, fc.integer({ min: 1021, max: 1028 })), 30, async ([end, bytes]) => {
      const key = textOfBytes(bytes - Buffer.byteLength(end)) + end;
      if (bytes > 1024) await expectRefusal(() => key);
      else expect(await isFree(locks, key)).toBe(true);
    });
  });

  test("also bound the calls that take no lock", async () => {
    const { locks, sent } = connect(store);
    await expect(locks.inspect(textOfBytes(1025))).rejects.toThrow(LockKeyError);
    await expect(locks.forceRelease(textOfBytes(1025))).rejects.toThrow(LockKeyError);
    expect(sent).toEqual([]);
  });
});

test("16 segments a path", async () => {
  await expectToWork(separatePaths(1, 16, kilobyte));
  await expectRefusal(() => separatePaths(1, 17));
});

test("256 keys, not counting duplicates", async () => {
  await expectToWork([...times(256, Number), ...times(256, String)]);
  await expectRefusal(() => times(257, String));
});

test("1,024 segments a request", async () => {
  await expectToWork(separatePaths(64, 16));
  await expectRefusal(() => [...separatePaths(64, 16), "one more"]);
});

test("1,024 keys to read, beside the most keys and segments", async () => {
  const read = times(1024, (index) => `value:${index}`);
  await store.redis.mset(Object.fromEntries(read.map((key) => [key, `of ${key}`])));
  const { values } = await expectToWork(separatePaths(256, 4), { read });
  expect(values).toEqual(read.map((key) => `of ${key}`));
  await expectRefusal(() => "key", { read: [...read, "one more"] });
});

test("4,096 words a command", async () => {
  const { locks, sent } = connect(store);
  const push = (words) => ["RPUSH", "list", ...times(words - 2, String)];
  await locks.run("key", async (lease) => {
    sent.length = 0;
    await expect(lease.commit([["SET", "before", 1], push(4097)])).rejects.toThrow(TypeError);
    expect(sent).toEqual([]);
    await lease.commit([push(4096), push(4096), push(4096)]);
  });
  expect(await store.redis.llen("list")).toBe(3 * 4094);
});

describe("1.5 MB of paths with their ancestors", () => {
  // Such a path and its 15 ancestors have 136 segments: 10 of them make 1.39 MB, and 11 make 1.53 MB.
  test("in plain text", async () => {
    await expectToWork(separatePaths(10, 16, kilobyte));
    await expectRefusal(() => separatePaths(11, 16, kilobyte));
  });

  // A quotation mark travels as four bytes, which would take twice as many of these past Upstash's 10 MB.
  test("are counted as they are sent", async () => {
    const quotes = (index) => String(index).padEnd(1024, '"');
    await expectToWork(separatePaths(3, 15, quotes));
    await expectRefusal(() => separatePaths(4, 15, quotes));
  });
});

test("32 kB in a Redis key, as Upstash allows", async () => {
  await expectRefusal(() => separatePaths(1, 16, (index) => String(index).padEnd(1024, '"')));
  await expectRefusal(() => "key", { read: ["x".repeat(40_000)] });
});

test("input far past a limit is refused in the same way", async () => {
  await expectRefusal(() => "x".repeat(50_000_000));
  await expectRefusal(() => times(200_000, String));
  await expectRefusal(() => separatePaths(1, 20_000));
  await expectRefusal(() => "key", { read: times(200_000, String) });
});
