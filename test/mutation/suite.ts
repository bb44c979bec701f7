import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./copy.js";
import { readVerdict } from "./verdict.js";

const SIMULATION = "test/simulation/simulation.test.ts";
const CORE_TESTS = readdirSync(join(CHECKOUT, "test/core")).filter((name) => name.endsWith(".test.ts"));

export const SUITE = [
  SIMULATION,
  "test/simulation/failover.test.ts",
  "test/adapters/web-nesting.test.ts",
  ...CORE_TESTS.map((name) => `test/core/${name}`),
];

/** Many times what the suite takes: this only ends a mutant that loops for ever. */
const TIME_LIMIT = 600_000;

/** Runs test files in a copy, up to the first failure. */
export async function runTests(copy, files) {
  const reportFile = join(copy, "report.json");
  rmSync(reportFile, { force: true });
  // Threads, so that one signal ends it all.
  const flags = ["--bail=1", "--pool=threads", "--maxWorkers=1", "--no-cache", "--reporter=json"];
  const vitest = spawn(
    process.execPath,
    ["node_modules/vitest/vitest.mjs", "run", ...flags, `--outputFile=${reportFile}`, ...files],
    { cwd: copy, stdio: "ignore", timeout: TIME_LIMIT, killSignal: "SIGKILL" },
  );
  const kill = () => vitest.kill("SIGKILL");
  process.prependListener("exit", kill);
  await once(vitest, "exit");
  process.off("exit", kill);
  return readVerdict(existsSync(reportFile) ? JSON.parse(readFileSync(reportFile, "utf8")) : undefined);
}

/** The file that is likeliest to catch a mutant at once: the simulation, unless it names another. */
export const firstFileFor = ({ tryFirst = "simulation/simulation" }) =>
  `test/${tryFirst.includes("/") ? "" : "core/"}${tryFirst}.test.ts`;

/** First the likeliest file, and for a mutant that gets past it the rest of the suite. */
export const ROUNDS = [
  (mutant) => [firstFileFor(mutant)],
  (mutant) => SUITE.filter((file) => file !== firstFileFor(mutant)),
];
