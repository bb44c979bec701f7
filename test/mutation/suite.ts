import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readVerdict } from "./verdict.js";

/** Many times what the tests take: this only ends a mutant that loops for ever. */
const TIME_LIMIT = 600_000;

export const testFileOf = ({ caughtBy: [file] }) => `test/${file}.test.ts`;
const testNameOf = ({ caughtBy: [, name] }) => name.replace(/[^\w ]/g, "\\$&");

/** Runs in a copy the tests that these mutants name, up to the first failure. */
export async function runTests(copy, mutants) {
  const tests = [
    `--testNamePattern=${mutants.map(testNameOf).join("|")}`,
    ...new Set(mutants.map(testFileOf)),
  ];
  const reportFile = join(copy, "report.json");
  rmSync(reportFile, { force: true });
  // Threads, so that one signal ends it all.
  const flags = ["--bail=1", "--pool=threads", "--maxWorkers=1", "--no-cache", "--reporter=json"];
  const vitest = spawn(
    process.execPath,
    ["node_modules/vitest/vitest.mjs", "run", ...flags, `--outputFile=${reportFile}`, ...tests],
    { cwd: copy, stdio: "ignore", timeout: TIME_LIMIT, killSignal: "SIGKILL" },
  );
  const kill = () => vitest.kill("SIGKILL");
  process.prependListener("exit", kill);
  await once(vitest, "exit");
  process.off("exit", kill);
  return readVerdict(existsSync(reportFile) ? JSON.parse(readFileSync(reportFile, "utf8")) : undefined);
}
