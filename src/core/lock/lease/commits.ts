import { LockCommitError, type LockUnavailableError } from "../../base/errors.js";
import { REMEMBERED_FOR } from "../../base/key-names.js";
import { stopwatch } from "../../base/time.js";
import { keysOf } from "../../commit/command-keys.js";
import type { Expectation } from "../../commit/expectations.js";
import type { CommitPlan } from "../../commit/plan.js";
import { isFull, isTooLarge, withoutSecrets } from "../../store/refusals.js";
import { request } from "../../store/request.js";
import type { CommitReply, StoredValue } from "../replies.js";
import type { CommitOptions, Ticket } from "../ticket.js";
import { PAST_DEADLINE } from "./term.js";

export type CommitOutcome =
  | { status: "applied" }
  | { status: "lost" }
  /** The fault is that of the command at `position`, of the commit's `size`, or of a store that is `full`. */
  | { status: "failed"; error: LockCommitError; fault?: "command" | "size" | "full"; position?: number }
  /** `found` has the value at the place of each expectation, or is empty. */
  | { status: "changed"; error: LockCommitError; unmet: Expectation[]; found: StoredValue[] }
  | { status: "unknown"; error: LockCommitError };

/** What is left once a loss has been thrown. */
export type OutcomeUnderLease = Exclude<CommitOutcome, { status: "lost" }>;

export type Unapplied = Exclude<OutcomeUnderLease, { status: "applied" }>;

/** From lua/commit/include/backup.lua: the number of the largest key, and the limit. */
const TOO_LARGE_TO_COPY = /^TOOLARGE (\d+) (\d+)$/;

const CHANGED =
  "A value that this commit would overwrite has changed since the lock read it, so nothing was written. " +
  "Something writes this key without this lock";

function toFailure(
  plan: CommitPlan,
  failure: NonNullable<(CommitReply & { status: "done" })["failure"]>,
): CommitOutcome {
  const [, keyNumber, mostItems] = TOO_LARGE_TO_COPY.exec(failure.error) ?? [];
  const position = plan.copiedFor[Number(keyNumber) - 1] ?? plan.positions[failure.position] ?? 0;
  // Some of Redis's errors quote the key.
  const keys = keysOf(plan.commands[failure.position] ?? []);
  const reason = keys.reduce((text, key) => text.replaceAll(`'${key}'`, "'...'"), failure.error);
  const message = mostItems
    ? `Command ${position + 1} was refused: no check shows that it will succeed, and the keys that would have to be ` +
      `copied to undo the commit hold more than ${mostItems} items. Commit it alone`
    : `Command ${position + 1} failed: ${withoutSecrets(reason)}`;
  const fault = mostItems ? "size" : isFull(failure.error) ? "full" : "command";
  return { status: "failed", error: new LockCommitError(message, failure.applied), fault, position };
}

/** Its number makes it run at most once, however often it is sent. Never rejects. */
export async function sendCommit(
  ticket: Ticket,
  plan: CommitPlan,
  options: CommitOptions,
): Promise<CommitOutcome> {
  const sent = stopwatch();
  const unknown = (cause?: unknown): CommitOutcome => ({
    status: "unknown",
    error: new LockCommitError("The commit may or may not have been applied", "unknown", { cause }),
  });

  // Its answer is worth waiting for as long as the lease can last, which is past the deadline.
  const retry = ticket.irrevocably(ticket.settings.deadline + PAST_DEADLINE);
  let reply: CommitReply;
  try {
    reply = await request(ticket.store, () => ticket.commit(plan, options), retry);
  } catch (error) {
    // No copy of such a request can have run.
    if (!isTooLarge((error as LockUnavailableError).reason)) return unknown(error);
    const message = "The commit is larger than the store takes in one request";
    return { status: "failed", error: new LockCommitError(message, 0, { cause: error }), fault: "size" };
  }

  switch (reply.status) {
    case "done":
      return reply.failure ? toFailure(plan, reply.failure) : { status: "applied" };
    case "changed": {
      const unmet = reply.unmet.map((index) => plan.expectations[index] as Expectation);
      return { status: "changed", error: new LockCommitError(CHANGED, 0), unmet, found: reply.found };
    }
    default:
      // Once its receipt may have expired, a refusal no longer shows that an earlier copy did not run.
      return reply.status === "lost" && sent() < REMEMBERED_FOR ? { status: "lost" } : unknown();
  }
}
