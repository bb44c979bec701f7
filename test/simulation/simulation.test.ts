import { expect, test } from "vitest";
import { COMMON_EVENTS } from "./coverage.js";
import { simulate } from "./run.js";
import { Tally } from "./tally.js";

const range = (count, first, step) => Array.from({ length: count }, (_, index) => first + index * step);

// Only every fifth seed loses writes, and every ninth is a sale, so more of those follow.
const SEEDS = [...range(45, 1, 1), ...range(3, 50, 5), ...range(3, 51, 9)];
// Any change of timing moves a seldom event to another seed, so these follow until each has occurred.
const SPARE_SEEDS = range(200, 201, 1);

test("the promises hold in simulated runs that meet every kind of lock and fault", async () => {
  const tally = new Tally();
  for (const seed of [...SEEDS, ...SPARE_SEEDS]) {
    if (seed >= SPARE_SEEDS[0] && !tally.missing(COMMON_EVENTS).length) break;
    tally.add(await simulate(seed));
    expect(tally.failures.length, tally.failures[0]).toBe(0);
  }
  expect(tally.missing(COMMON_EVENTS)).toEqual([]);
}, 300_000);

test("a seed replays identically, whatever ran before it and whether or not its history is kept", async () => {
  const first = await simulate(5, { keepLines: true });
  const other = await simulate(6, { keepLines: true });
  expect(other.lines).not.toEqual(first.lines);
  expect(await simulate(5, { keepLines: true })).toEqual(first);
  expect((await simulate(5)).counts).toEqual(first.counts);
});
