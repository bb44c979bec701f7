import fc from "fast-check";
import { LockKeyError, path } from "lockstile";
import { expect, test } from "vitest";
import { isFree, listed } from "../support/locks.js";
import { useStore } from "../support/store.js";
import { connect, forAll } from "./support.js";
import { anyText } from "./text.js";

const store = useStore();
const KEYS = ["tea", path("shop", 1)];

async function transferred(locks) {
  await store.redis.flushall();
  const lease = await locks.acquire(KEYS);
  return { token: lease.token, text: await lease.transfer() };
}

/** An altered text may still mean the same lease. Otherwise it is refused, and the real one still works. */
async function expectWholeLeaseOrRefusal(locks, alter) {
  const { token, text } = await transferred(locks);
  const lease = await locks.adopt(alter(text)).catch((error) => {
    expect(["LOCK_BAD_KEY", "LOCK_LOST"], String(error)).toContain(error.code);
    return locks.adopt(text);
  });
  expect(lease.token).toBe(token);
  await lease.release();
  expect(await listed(locks)).toEqual([]);
  expect(await isFree(locks, [...KEYS, "shop"])).toBe(true);
}

/** Words, numbers and escapes stay whole, so that more alterations get past the parser. */
const piecesOf = (text) => text.match(/%[\dA-F]{2}|[a-z\d]+|./gs);

test("a made-up string is a bad key, and nothing is sent", async () => {
  const { locks, sent } = connect(store);
  const { text } = await transferred(locks);
  const start = text.slice(0, text.indexOf(".") + 1);
  const body = fc.oneof(anyText, fc.json(), fc.json().map(encodeURIComponent), fc.base64String());
  sent.length = 0;
  const check = async (parts) => {
    await expect(locks.adopt(parts.join(""))).rejects.toThrow(LockKeyError);
  };
  const huge = ["[", "%5B", "%", " ", "9", "%22"].map((unit) => [start, unit.repeat(1_000_000)]);
  await forAll(fc.tuple(fc.constantFrom("", start), body), 500, check, [
    ["", ""],
    ["", " ".repeat(2e7)],
    ...huge,
  ]);
  expect(sent).toEqual([]);
});

test("what is not a string is a bad key", async () => {
  const { locks } = connect(store);
  const notText = fc
    .anything({ withBigInt: true, withNullPrototype: true })
    .filter((it) => typeof it !== "string");
  await forAll(notText, 200, async (value) => {
    await expect(locks.adopt(value)).rejects.toThrow(LockKeyError);
  });
});

test("a real string that is cut anywhere is a bad key, and the error does not repeat it", async () => {
  const { locks, sent } = connect(store);
  const { text, token } = await transferred(locks);
  sent.length = 0;
  for (let at = 1; at < text.length; at++) {
    for (const part of [text.slice(0, at), text.slice(at)]) {
      const error = await locks.adopt(part).catch((error) => error);
      expect(error).toBeInstanceOf(LockKeyError);
      expect(`${error.message} ${error.cause}`).not.toContain(String(token));
    }
  }
  expect(sent).toEqual([]);
});

test("a real string with random damage gives the whole lease or is refused", async () => {
  const { locks } = connect(store);
  const damage = fc.tuple(fc.nat(), fc.nat(3), fc.oneof(fc.constant(""), anyText));
  await forAll(damage, 60, ([place, removed, inserted]) =>
    expectWholeLeaseOrRefusal(locks, (text) => {
      const pieces = piecesOf(text);
      return pieces.toSpliced(place % pieces.length, removed, inserted).join("");
    }),
  );
});

test.each(["0", "-1", "2", "1.5", "1e15", "1e400", "null", "true", "%2299999%22", "%5B1%5D", "%7B%7D"])(
  "so does one with %s in place of any of its numbers",
  async (replacement) => {
    const { locks } = connect(store);
    const pieces = piecesOf((await transferred(locks)).text);
    const places = [...pieces.keys()].filter((at) => /^\d+$/.test(pieces[at]));
    expect(places).not.toEqual([]);
    for (const at of places) {
      await expectWholeLeaseOrRefusal(locks, (text) => piecesOf(text).with(at, replacement).join(""));
    }
  },
);

test("so does one that has lost a key", async () => {
  const { locks } = connect(store);
  await expectWholeLeaseOrRefusal(locks, (text) => {
    const shortened = text.replace(encodeURIComponent('["tea"],'), "");
    expect(shortened).not.toBe(text);
    return shortened;
  });
});
