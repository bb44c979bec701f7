import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CHECKOUT, mutatedText } from "./copy.js";
import { MUTANTS } from "./mutants/index.js";
import { testFileOf } from "./suite.js";
import { readVerdict } from "./verdict.js";

test("every mutant still matches its file exactly once, and names a test that exists", () => {
  for (const mutant of MUTANTS) {
    expect.soft(() => mutatedText(CHECKOUT, mutant)).not.toThrow();
    expect
      .soft(readFileSync(testFileOf(mutant), "utf8").includes(mutant.caughtBy[1]), mutant.name)
      .toBe(true);
  }
});

const reportOf = (file) => ({ success: false, testResults: [{ name: "a.test.ts", ...file }] });
const failing = (message) =>
  reportOf({ assertionResults: [{ status: "failed", fullName: "a test", failureMessages: [message] }] });

test.each([
  ["a failed assertion", "caught", failing("AssertionError: expected 1 to be 2")],
  ["a timeout", "unclear", failing("Error: Test timed out in 60000ms.")],
  ["a crash in Lua", "unclear", failing("ERR user_script:1: attempt to index a nil value")],
  [
    "a crash in Lua that the client has placed",
    "unclear",
    failing("ERR lua/lock/include/ask.lua:9: bad argument"),
  ],
  ["a compile error", "unclear", reportOf({ assertionResults: [], message: "Transform failed" })],
  ["a run of no tests", "unclear", { success: true, numPassedTests: 0, testResults: [] }],
  ["a run that was killed", "unclear", undefined],
])("%s counts as %s", (_, status, report) => {
  expect(readVerdict(report).status).toBe(status);
});
