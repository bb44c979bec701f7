import fc from "fast-check";
import { expect, test } from "vitest";
import { isFree, listed } from "../support/locks.js";
import { useStore } from "../support/store.js";
import { connect, forAll } from "./support.js";
import { anyText, LOADED_TEXT, lookalikes, wellFormedText } from "./text.js";

const store = useStore();

async function expectApart(prefix, otherPrefix, key) {
  const ours = connect(store, { prefix }).locks;
  const theirs = connect(store, { prefix: otherPrefix }).locks;
  await store.redis.flushall();
  await ours.run(key, () =>
    theirs.run([key, `${key}!`], async () => {
      expect(await listed(ours)).toEqual([key]);
      expect((await listed(theirs)).sort()).toEqual([key, `${key}!`]);
    }),
  );
}

test("any prefix is plain text: it starts every Redis key, and its locks exclude, list and transfer", async () => {
  const check = async (prefix) => {
    await store.redis.flushall();
    const { locks } = connect(store, { prefix });
    const lease = await locks.adopt(await (await locks.acquire("key")).transfer());
    expect(await isFree(locks, "key")).toBe(false);
    expect(await listed(locks)).toEqual(["key"]);
    const stored = await store.redis.keys("*");
    expect(new Set(stored.map((key) => key.slice(0, prefix.length)))).toEqual(new Set([prefix]));
    await lease.release();
  };
  await forAll(wellFormedText, 40, check, [LOADED_TEXT.join("")]);
});

test("locks under similar prefixes never meet", async () => {
  const pairs = wellFormedText.chain((prefix) => {
    const others = [...lookalikes(prefix), `${prefix}:lock`, `${prefix}*`, "*", "?".repeat(prefix.length)];
    const usable = others.filter((other) => other.isWellFormed() && other !== prefix);
    return fc.tuple(fc.constant(prefix), fc.constantFrom(...usable), anyText);
  });
  await forAll(pairs, 40, (pair) => expectApart(...pair));
});

test("nor do they when one prefix is the start of the other's Redis keys", async () => {
  const [record] = await connect(store, { prefix: "p" }).locks.run("key", () => store.redis.keys("*key*"));
  for (let length = 2; length <= record.length; length++)
    await expectApart("p", record.slice(0, length), "key");
});

test.each(["", "\ud800", "a\udfff"])(
  "the prefix %j, which Redis could not keep apart, is refused",
  (prefix) => {
    expect(() => connect(store, { prefix })).toThrow(TypeError);
  },
);
