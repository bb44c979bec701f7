// [TEST_ENGINE=gopher] npm run chaos -- [--short] [--seed TEXT] [--rounds COUNT]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { exitOnSignals } from "../../scripts/signals.js";
import { table } from "../../src/cli/table.js";
import { ON_GOPHER } from "./database.js";
import { bundleSeller } from "./sellers.js";
import { SHOPS } from "./shops.js";
import { MOST_EXTRA_ROUNDS, ORDERS_BETWEEN_ROUNDS, runStorm, SELLERS } from "./storm.js";
import { BATCH_EVIDENCE, DAMAGE, judge } from "./verdict.js";

const { values: flags } = parseArgs({
  options: { short: { type: "boolean" }, seed: { type: "string", default: "1" }, rounds: { type: "string" } },
});
const { seed } = flags;
const rounds = Number(flags.rounds ?? (flags.short ? 2 : 20));
if (!Number.isInteger(rounds) || rounds < 1) throw new TypeError("--rounds must be a positive whole number");

// Each child has an exit listener that kills it.
process.setMaxListeners(0);
exitOnSignals();
const folder = mkdtempSync(join(tmpdir(), "lockstile-chaos-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));

// Many times what a round takes: this only ends a storm in which orders have stopped getting through.
setTimeout(
  () => {
    console.error(`FAILED with --seed ${seed}: too few orders got through for the storm to end`);
    process.exit(1);
  },
  (rounds + MOST_EXTRA_ROUNDS) * 90_000,
);

const lua = ON_GOPHER ? "gopher-lua" : "Redis's own Lua";
console.log(`Seed ${seed}: ${rounds} rounds of faults against ${SELLERS} sellers in each shop, on ${lua}`);
const bundle = await bundleSeller(folder);
// Side by side, so that all meet the same load on the machine.
const results = Object.fromEntries(
  await Promise.all(
    Object.keys(SHOPS).map(async (shop) => [shop, await runStorm(shop, { seed, rounds, folder, bundle })]),
  ),
);

const row = (title, read) => [title, ...Object.values(results).map((found) => String(read(found) ?? "-"))];
const faultNames = new Set(Object.values(results).flatMap(({ faults }) => Object.keys(faults)));
const outcomes = {
  sold: "orders sold",
  soldOut: "refused as sold out",
  largestBatch: "most orders in one write",
  ...BATCH_EVIDENCE,
  ...DAMAGE,
};
const rows = [
  ["", ...Object.keys(results)],
  ...[...faultNames].map((name) => row(`fault: ${name}`, ({ faults }) => faults[name])),
  ...Object.entries(outcomes).map(([field, name]) => row(name, (found) => found[field])),
];
console.log(table(rows).join("\n"));

const problems = judge(results, (rounds + 1) * ORDERS_BETWEEN_ROUNDS * 0.75);
for (const problem of problems) console.error(`FAILED with --seed ${seed}: ${problem}`);
if (!problems.length)
  console.log(
    "The books of the fenced, the batching and the transacting shop are exact, and both controls lost updates.",
  );
process.exit(problems.length ? 1 : 0);
