// npm run simulate -- [--seeds COUNT] [--from SEED] [--workers COUNT]
// npm run simulate -- --seed SEED
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { COMMON_EVENTS, RARE_EVENTS } from "./coverage.js";
import { simulateInParallel } from "./pool.js";
import { simulate } from "./run.js";
import { Tally } from "./tally.js";

const FULL_RUN = 10_000;
/** More would only repeat the same cause. */
const MOST_FAILURES = 20;

const { values: flags } = parseArgs({
  options: {
    seed: { type: "string" },
    seeds: { type: "string", default: String(FULL_RUN) },
    from: { type: "string", default: "1" },
    workers: { type: "string", default: String(availableParallelism()) },
  },
});

function wholeNumber(flag) {
  if (!/^[1-9]\d{0,8}$/.test(flags[flag])) throw new TypeError(`--${flag} must be a positive whole number`);
  return Number(flags[flag]);
}

const format = (count) => count.toLocaleString("en-US");
const list = (counts) =>
  Object.entries(counts)
    .map(([name, count]) => `${format(count)} ${name}`)
    .join(", ");

async function replay(seed) {
  const { scenario, lines, violation } = await simulate(seed, { keepLines: true });
  console.log(`Seed ${seed}: ${JSON.stringify(scenario)}\n\n${lines.join("\n")}\n`);
  console.log(violation ? `FAILED: broke "${violation.rule}". ${violation.problem}` : "No violation.");
  return !violation;
}

async function explore(first, seeds, workers) {
  console.log(`Seeds ${format(first)} to ${format(first + seeds - 1)}, ${workers} at a time`);
  const tally = new Tally();
  let next = first;
  const nextSeed = () => (next < first + seeds && tally.failures.length < MOST_FAILURES ? next++ : undefined);
  await simulateInParallel(workers, nextSeed, (result) => {
    tally.add(result);
    if (result.violation) console.error(tally.failures.at(-1));
    if (tally.seeds % 500 === 0) console.log(`${format(tally.seeds)} seeds done`);
  });

  printSummary(tally);
  const missing = tally.missing([...COMMON_EVENTS, ...(tally.seeds >= FULL_RUN ? RARE_EVENTS : [])]);
  for (const failure of tally.failures) console.error(`FAILED: ${failure}`);
  if (missing.length) console.error(`FAILED: these never occurred:\n  ${missing.join("\n  ")}`);
  return !tally.failures.length && !missing.length;
}

function printSummary(tally) {
  console.log();
  for (const event of Object.keys(tally.counts).sort()) {
    console.log(`${format(tally.counts[event]).padStart(11)}  ${event}`);
  }
  const totals = {
    seeds: tally.seeds,
    operations: tally.total("call:"),
    scripts: tally.total("script:"),
    faults: tally.total("fault:"),
    violations: tally.failures.length,
    "excused cases": tally.total("excused:"),
  };
  console.log(`\n${list(totals)}\nExcused: ${list(tally.excused)}`);
  console.log(
    `Large answers lost for a call that was served: ${tally.total("outcome: a large answer was lost")}`,
  );
  console.log(`CPU time: ${(tally.cpuTime / tally.seeds / 10).toFixed(1)} s for each 100 seeds`);
}

const passed = await (flags.seed === undefined
  ? explore(wholeNumber("from"), wholeNumber("seeds"), wholeNumber("workers"))
  : replay(wholeNumber("seed")));
process.exitCode = passed ? 0 : 1;
