import fc from "fast-check";
import { path } from "lockstile";
import { expect, test } from "vitest";
import { isFree, listed } from "../support/locks.js";
import { useStore } from "../support/store.js";
import { connect, forAll } from "./support.js";
import { anyText, LOADED_TEXT, lookalikes } from "./text.js";

const store = useStore();

const anyPath = fc.array(anyText, { minLength: 1, maxLength: 4 });
const toKey = (segments) => (segments.length > 1 ? path(...segments) : segments[0]);
const startsWith = (long, short) => short.every((segment, at) => segment === long[at]);
const overlap = (one, other) => startsWith(one, other) || startsWith(other, one);

/** Two random paths would have nothing in common, so the second is made from the first. */
function relativeOf(segments) {
  const place = fc.nat(segments.length - 1);
  const separators = ["", "/", ":", ",", "\0", "\t", "\n", '","'];
  return fc.oneof(
    place.map((at) => segments.slice(0, at + 1)),
    anyPath.map((below) => [...segments, ...below]),
    anyText.map((sibling) => segments.with(-1, sibling)),
    place.chain((at) => fc.constantFrom(...lookalikes(segments[at])).map((twin) => segments.with(at, twin))),
    fc.constantFrom(...separators).map((separator) => [segments.join(separator)]),
    fc.constantFrom([JSON.stringify(segments)], [String(path(...segments))], segments.toReversed()),
  );
}
const relatedPaths = anyPath.chain((one) => fc.tuple(fc.constant(one), relativeOf(one)));

test("two keys conflict exactly when one is the other or its ancestor, and only equal ones share a record", async () => {
  const { locks } = connect(store);
  const seen = new Set();
  const check = async ([one, other]) => {
    await store.redis.flushall();
    const same = one.length === other.length && overlap(one, other);
    seen.add(same ? "same" : overlap(one, other) ? Math.sign(one.length - other.length) : "apart");

    const lease = await locks.acquire(toKey(one));
    const { holders } = await locks.inspect(path(...other));
    expect(holders.map(({ token }) => token)).toEqual(same ? [lease.token] : []);
    expect(await isFree(locks, path(...other))).toBe(!overlap(one, other));
    // Taking and releasing the other must have left this one alone.
    await lease.commit([["SET", "proof", 1]], { release: true });
    expect(await isFree(locks, toKey(other))).toBe(true);
  };
  await forAll(relatedPaths, 150, check, [
    [["\ud800"], ["\ufffd"]],
    [["\ud800"], ["\udfff"]],
  ]);
  expect(seen).toEqual(new Set(["same", "apart", 1, -1]));
});

test("two sets of keys conflict exactly when some pair does, and a refused set takes nothing", async () => {
  const { locks } = connect(store);
  await forAll(fc.array(relatedPaths, { minLength: 1, maxLength: 3 }), 40, async (pairs) => {
    await store.redis.flushall();
    const [ours, theirs] = [pairs.map(([one]) => one), pairs.map(([, other]) => other)];
    const conflict = ours.some((one) => theirs.some((other) => overlap(one, other)));
    const lease = await locks.acquire(ours.map(toKey));
    expect(await isFree(locks, theirs.map(toKey))).toBe(!conflict);
    await lease.release();
    expect(await listed(locks)).toEqual([]);
  });
});

test("a number that has all its digits is the same key as its text", async () => {
  const { locks } = connect(store);
  const SAFE = Number.MAX_SAFE_INTEGER;
  const numbers = fc.oneof(fc.integer(), fc.double({ noNaN: true, min: -SAFE, max: SAFE }));
  const check = async (number) => {
    await store.redis.flushall();
    await locks.run(number, async () => {
      expect(await isFree(locks, String(number))).toBe(false);
      expect(await listed(locks)).toEqual([String(number)]);
    });
  };
  await forAll(numbers, 20, check, [0, -0, SAFE, -SAFE]);
});

test.each([{ responseEncoding: "base64" }, { responseEncoding: false, automaticDeserialization: false }])(
  "list gives each held key back once and unchanged, with %j",
  async (settings) => {
    const { locks } = connect(store, settings);
    const names = (keys) => keys.map((key) => JSON.stringify(key.segments ?? key)).sort();
    const paths = fc.uniqueArray(anyPath, {
      minLength: 1,
      maxLength: 8,
      selector: (one) => JSON.stringify(one),
    });
    const check = async (held) => {
      await store.redis.flushall();
      const keys = held.map(toKey);
      await locks.run(keys, async () => expect(names(await listed(locks))).toEqual(names(keys)));
    };
    await forAll(paths, 30, check, [LOADED_TEXT.map((text) => [text])]);
  },
);
