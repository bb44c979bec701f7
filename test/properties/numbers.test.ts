// Two JSON bodies have one fingerprint exactly where their numbers are equal.
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExactly } from "../../src/adapters/shared/once/exact-json.js";
import { toCanonicalText } from "../../src/core/once/fingerprint.js";

const SEEDED = { seed: 1, numRuns: 2000 };
const isSame = (one, other) =>
  toCanonicalText(parseExactly(one).json, []) === toCanonicalText(parseExactly(other).json, []);

const digits = fc.oneof(fc.bigInt(-999n, 999n), fc.bigInt(-(10n ** 18n), 10n ** 18n), fc.bigInt());
const exponent = fc.oneof(fc.integer({ min: -30, max: 30 }), fc.integer({ min: -500, max: 500 }));

/** `whole` times ten to the `power`, with `zeros` more digits and the point `places` from their end. */
function spell(whole, power, zeros, places) {
  const text = `${(whole < 0n ? -whole : whole) * 10n ** BigInt(zeros)}`.padStart(places + 1, "0");
  const pointed = places ? `${text.slice(0, -places)}.${text.slice(-places)}` : text;
  const rest = power - zeros + places;
  return `{"n":${whole < 0n ? "-" : ""}${pointed}${rest ? `e${rest}` : ""}}`;
}

test("a number is the same in every spelling, and differs from its neighbour", () => {
  const shift = fc.nat(20);
  const property = fc.property(digits, exponent, shift, shift, (whole, power, zeros, places) => {
    const plain = spell(whole, power, 0, 0);
    expect(isSame(plain, spell(whole, power, zeros, places))).toBe(true);
    expect(isSame(plain, spell(whole + 1n, power, zeros, places))).toBe(false);
  });
  fc.assert(property, SEEDED);
});

test("JSON that loses nothing is read as JSON.parse reads it, whatever its strings hold", () => {
  const tricky = fc.string({ unit: fc.constantFrom('"', "\\", "12345678901234567891", "1e999", ",") });
  const property = fc.property(fc.jsonValue(), fc.dictionary(tricky, tricky), (...values) => {
    const text = JSON.stringify(values);
    expect(parseExactly(text).json).toEqual(JSON.parse(text));
  });
  fc.assert(property, SEEDED);
});

test.each([
  ["12345678901234567891", '"12345678901234567891"'],
  ["12345678901234567891", '[1e999,".12345678901234567891e20"]'],
  ["1e99999999999999999998", "1e99999999999999999999"],
  ['["\\\\",12345678901234567891]', '["\\\\",12345678901234567892]'],
])("%s is not %s", (one, other) => {
  expect(isSame(one, other)).toBe(false);
});

test.each(["{12345678901234567891:1}", "012345678901234567891"])("%s stays no JSON", (text) => {
  expect(() => parseExactly(text)).toThrow(SyntaxError);
});

test("a body of megabytes of digits and escapes is read", () => {
  const body = (last) => `["${'\\"'.repeat(1e6)}",1${"0".repeat(2e6)}${last}]`;
  expect([isSame(body(1), ` ${body(1)}`), isSame(body(1), body(2))]).toEqual([true, false]);
});
