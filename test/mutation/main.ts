// npm run mutate -- [--only PATTERN] [--workers COUNT]
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { exitOnSignals } from "../../scripts/signals.js";
import { CHECKOUT, copyProject, mutatedText, withMutant } from "./copy.js";
import { MUTANTS } from "./mutants/index.js";
import { runTests } from "./suite.js";

const LABELS = { caught: "caught  ", passed: "got past", unclear: "unclear " };

const { values: flags } = parseArgs({
  options: {
    only: { type: "string", default: "" },
    workers: { type: "string", default: String(Math.min(availableParallelism(), 4)) },
  },
});
const workers = Number(flags.workers);
if (!Number.isInteger(workers) || workers < 1)
  throw new TypeError("--workers must be a positive whole number");
const mutants = MUTANTS.filter(({ name, file }) => new RegExp(flags.only).test(`${file}: ${name}`));
if (!mutants.length) throw new TypeError(`No mutant matches --only ${flags.only}`);

// Each child has an exit listener that kills it.
process.setMaxListeners(0);
exitOnSignals();
const folder = mkdtempSync(join(tmpdir(), "lockstile-mutation-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));

// All from the first, which is the one shown to pass, in case the checkout changes meanwhile.
const copies = Array.from({ length: workers }, (_, index) => join(folder, String(index)));
for (const copy of copies) copyProject(copy === copies[0] ? CHECKOUT : copies[0], copy);
for (const mutant of mutants) mutatedText(copies[0], mutant);

console.log("Checking that the tests pass without a mutant");
const baseline = await runTests(copies[0], mutants);
if (baseline.status !== "passed") {
  console.error(`FAILED: they do not. ${baseline.detail}`);
  process.exit(1);
}

const waiting = [...mutants];
const missed = [];
async function hunt(copy) {
  for (let mutant = waiting.shift(); mutant; mutant = waiting.shift()) {
    const { status, detail } = await withMutant(copy, mutant, () => runTests(copy, [mutant]));
    console.log(`${LABELS[status]}  ${mutant.file}: ${mutant.name}\n            ${detail}`);
    if (status !== "caught") missed.push(mutant);
  }
}
await Promise.all(copies.map(hunt));

console.log(`\n${mutants.length - missed.length} of ${mutants.length} mutants caught`);
for (const { file, name } of missed) console.error(`FAILED: nothing caught ${file}: ${name}`);
process.exit(missed.length ? 1 : 0);
