import { expect, test } from "vitest";
import { FAILOVER_EVENTS } from "./coverage.js";
import { simulate } from "./run.js";
import { FIRST_REPLICA_SEED } from "./scenario.js";
import { Tally } from "./tally.js";

const SEEDS = Array.from({ length: 18 }, (_, index) => FIRST_REPLICA_SEED + 5 * index);

test("no failover to a replica that lags takes back what a caller was told", async () => {
  const tally = new Tally();
  for (const seed of SEEDS) {
    tally.add(await simulate(seed));
    expect(tally.failures.length, tally.failures[0]).toBe(0);
  }
  expect(tally.missing(FAILOVER_EVENTS)).toEqual([]);
}, 300_000);

test("with replicas: 0, the same seeds take back leases, commits, orders and reservations", async () => {
  const broken = [];
  const rules = ["work under a lease", "commit kept", "order kept", "reservation kept"];
  for (const seed of SEEDS) {
    if (rules.every((rule) => broken.includes(rule))) break;
    broken.push((await simulate(seed, { replicas: 0 })).violation?.rule);
  }
  expect(broken).toEqual(expect.arrayContaining(rules));
}, 300_000);
