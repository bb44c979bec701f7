// What one commit can do: write, store answers for other callers, and release.
import { check } from "../../base/options.js";
import { byteLength } from "../../base/text.js";
import type { Expectation } from "../../commit/expectations.js";
import type { Command } from "../../commit/plan.js";
import { type CommitPlan, planCommit } from "../../commit/plan.js";
import type { Ticket } from "../ticket.js";

/** Leaves over half of Upstash's 10 MB for the writes. */
const MOST_ANSWER_BYTES = 4_000_000;

export interface Answer {
  key: string;
  text: string;
  /** In milliseconds. */
  keep: number;
}

export interface CommitParts {
  writes?: readonly Command[];
  expectations?: readonly Expectation[];
  answers?: Answer[];
}

export interface PreparedCommit {
  /** Commits that go first, and that no caller can see. */
  ahead: CommitPlan[];
  plan: CommitPlan;
  release: boolean;
}

/** Splits answers into parts that each fit in a request, where they are escaped once more. */
function inParts(answers: readonly Answer[]): Answer[][] {
  const parts: Answer[][] = [[]];
  let bytes = 0;
  for (const answer of answers) {
    const size = byteLength(JSON.stringify(answer.text));
    if (bytes + size > MOST_ANSWER_BYTES) {
      parts.push([]);
      bytes = 0;
    }
    parts.at(-1)?.push(answer);
    bytes += size;
  }
  return parts;
}

const put = ({ key, text, keep }: Answer): Command => ["SET", key, text, "PX", keep];

/** Throws a `TypeError` for writes that are malformed. They keep their positions in the plan. */
export function prepareCommit(
  ticket: Ticket,
  { writes = [], expectations = [], answers = [] }: CommitParts,
  { release }: { release: boolean },
): PreparedCommit {
  check(Array.isArray(writes), "commands", "an array");
  // Answers that do not fit go ahead under other keys, where no caller looks, and are renamed with the writes.
  const [direct = [], ...others] = inParts(answers);
  const renames: Command[] = [];
  const ahead = others.map((part) =>
    planCommit(
      part.map((answer) => {
        const key = ticket.key("staged", `${ticket.owner}:${renames.length}`);
        renames.push(["RENAME", key, answer.key]);
        return put({ ...answer, key });
      }),
    ),
  );
  const plan = planCommit([...writes, ...renames, ...direct.map(put)], expectations);
  ticket.home.checkKeys(plan.written);
  return { ahead, plan, release };
}
