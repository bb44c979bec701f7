import { basename } from "node:path";

/** A slow machine could cause these with no mutant at all. */
const TIMEOUT = /(Test|Hook) timed out|did not succeed in time/;
/** These show that the mutant is not a working program, rather than that its check is missed. */
const CRASH =
  /user_script|\.lua:\d+: (?!unknown lock record)|ReferenceError|SyntaxError|is not a function|is not defined/;

/**
 * Reads vitest's JSON report, which is missing if vitest never got to the end.
 * `status` is "passed", "caught", or "unclear" for a failure that proves nothing.
 */
export function readVerdict(report) {
  if (!report) return { status: "unclear", detail: "vitest did not finish" };
  const failures = report.testResults.flatMap(({ name, assertionResults }) =>
    assertionResults
      .filter(({ status }) => status === "failed")
      .map(({ fullName, failureMessages }) => ({
        test: `${basename(name)}: ${fullName}`,
        message: failureMessages.join("\n"),
      })),
  );
  const sound = failures.find(({ message }) => !TIMEOUT.test(message) && !CRASH.test(message));
  if (sound) return { status: "caught", detail: describe(sound) };
  if (report.success && report.numPassedTests > 0) return { status: "passed", detail: "every test passed" };

  const [failure] = failures;
  const loadError = report.testResults.find(({ message }) => message)?.message ?? "no test ran";
  const detail = failure ? `${failure.test}: ${failure.message}` : loadError;
  return { status: "unclear", detail: detail.split("\n")[0] };
}

/** The simulation is one test, so the seed and the rule say more than its name. */
function describe({ test, message }) {
  const [violation] = /Seed \d+ broke "[^"]+"/.exec(message) ?? [];
  return violation ? `simulation: ${violation}` : test;
}
