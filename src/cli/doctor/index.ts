import { randomUUID } from "node:crypto";
import type { Store } from "../../core/store/store.js";
import { type Database, explain } from "../database.js";
import { EXIT, type ExitCode } from "../exit.js";
import type { Terminal } from "../terminal.js";
import { type Check, Fault, type Scratch } from "./check.js";
import { COMPILER_CHECK } from "./compiler-check.js";
import { CONNECTION_CHECKS } from "./connection-checks.js";
import { CROWD_CHECKS } from "./crowd-checks.js";
import { LOCK_CHECKS } from "./lock-checks.js";
import { openScratch } from "./scratch.js";
import { SCRIPT_CHECKS } from "./script-checks.js";
import { primariesCheck, SERVER_CHECKS } from "./server-checks.js";
import { WRITE_CHECKS } from "./write-checks.js";

/** Together these run every script. */
const CHECKS = [
  ...CONNECTION_CHECKS,
  COMPILER_CHECK,
  ...SCRIPT_CHECKS,
  ...SERVER_CHECKS,
  ...LOCK_CHECKS,
  ...WRITE_CHECKS,
  ...CROWD_CHECKS,
];

interface Outcome {
  name: string;
  status: "ok" | "warning" | "failed" | "skipped";
  detail: string;
  consequence?: string;
}

/** `blocks`: the later checks are pointless. */
type Finding = Outcome & { blocks?: boolean };

export async function doctor(
  database: Database,
  { prefix: userPrefix, layout: { isSpread } }: Store,
  terminal: Terminal,
  interrupt: AbortSignal,
): Promise<ExitCode> {
  // A wrong URL or token ends here, with the same single line as in the other commands.
  if ((await database.send(["PING"])) !== "PONG") throw new Error("unexpected reply");

  // Inside the user's prefix, so that an ACL which allows only that allows this too.
  const prefix = `${userPrefix}:doctor-${randomUUID()}`;
  const { scratch, cleanUp } = await openScratch(database, prefix, isSpread);
  terminal.progress(`Checking ${database.host} under the prefix ${prefix}`);

  const checks: Outcome[] = [];
  let blocker: string | undefined;
  for (const check of [...CHECKS, ...(isSpread ? [primariesCheck(prefix)] : []), cleanUp]) {
    if (interrupt.aborted) blocker = "Interrupted.";
    const { blocks, ...outcome }: Finding =
      blocker && check !== cleanUp
        ? { name: check.name, status: "skipped", detail: blocker }
        : await perform(check, scratch);
    if (blocks) blocker = `Needs ${check.name}.`;
    checks.push(outcome);
    terminal.progress(`${outcome.status.padEnd(9)}${outcome.name.padEnd(17)}${outcome.detail}`);
    if (outcome.consequence) terminal.progress(`${"".padEnd(26)}${outcome.consequence}`);
  }

  const ok = checks.every(({ status }) => status === "ok" || status === "warning");
  const failed = checks.filter(({ status }) => status === "failed").map(({ name }) => name);
  const warned = checks.some(({ status }) => status === "warning");
  const verdict = ok
    ? `Locks work on this database${warned ? ", but see the warnings" : ""}.`
    : failed.length > 0
      ? `Failed: ${failed.join(", ")}.`
      : "Stopped before the end.";
  terminal.result({ ok, host: database.host, prefix, checks }, [verdict]);
  if (ok) return EXIT.done;
  return interrupt.aborted ? EXIT.interrupted : EXIT.no;
}

async function perform(check: Check, scratch: Scratch): Promise<Finding> {
  const { name } = check;
  try {
    return { name, status: "ok", detail: await check.run(scratch) };
  } catch (error) {
    const fault = error instanceof Fault ? error : undefined;
    const detail = fault?.message ?? explain(scratch.database, error);
    const { weight, consequence } = fault?.instead ?? check;
    return {
      name,
      status: weight === "advice" ? "warning" : "failed",
      detail,
      consequence,
      blocks: weight === "basic",
    };
  }
}
