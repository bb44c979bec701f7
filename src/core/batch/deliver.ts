// The one fenced step in which a batch's writes, its followers' answers and the release land together.
import type { OutcomeUnderLease } from "../lease/commits.js";
import type { Tenure } from "../lease/tenure.js";
import { planCommit } from "../store/commit-plan.js";
import { keyOf, NOTE_LASTS } from "../store/wire.js";
import { byteLength } from "../text.js";
import type { Command } from "../types.js";

/** Leaves over half of Upstash's 10 MB for the writes. */
const MOST_ANSWER_BYTES = 4_000_000;

export interface Delivery {
  writes: readonly Command[];
  answers: readonly { owner: string; answer: string }[];
  group: string;
  /** What the note of taken inputs must hold afterwards. */
  otherBatches: string;
}

type Answers = Delivery["answers"];

/** Splits answers into parts that each fit in a request, where they are escaped once more. */
function inParts(answers: Answers): Answers[] {
  const parts: Answers[number][][] = [[]];
  let bytes = 0;
  for (const entry of answers) {
    const size = byteLength(JSON.stringify(entry.answer));
    if (bytes + size > MOST_ANSWER_BYTES) {
      parts.push([]);
      bytes = 0;
    }
    parts.at(-1)?.push(entry);
    bytes += size;
  }
  return parts;
}

/** Rejects for a loss or for writes that are malformed. The lease is over only if the outcome is "applied". */
export async function deliver(
  tenure: Tenure,
  { writes, answers, group, otherBatches }: Delivery,
): Promise<OutcomeUnderLease> {
  const { store } = tenure.attempt.context;
  const put = (kind: "answer" | "staged", part: Answers): Command[] =>
    part.map(({ owner, answer }) => ["SET", keyOf(store.prefix, kind, owner), answer, "PX", NOTE_LASTS]);

  // Answers that do not fit go ahead under other keys, where no caller looks, and are renamed with the writes.
  const [direct = [], ...staged] = inParts(answers);
  const renames = staged
    .flat()
    .map(
      ({ owner }): Command => [
        "RENAME",
        keyOf(store.prefix, "staged", owner),
        keyOf(store.prefix, "answer", owner),
      ],
    );

  const taken = keyOf(store.prefix, "taken", group);
  const untake: Command = otherBatches ? ["SET", taken, otherBatches, "PX", NOTE_LASTS] : ["DEL", taken];
  const commands = [...writes, ...renames, ...put("answer", direct), ...(answers.length ? [untake] : [])];
  const plan = planCommit(commands);
  store.checkKeys(plan.written);

  for (const part of staged) {
    const outcome = await tenure.commitOwn(planCommit(put("staged", part)), { release: "never" });
    if (outcome.status !== "applied") throw outcome.error;
  }
  return tenure.commitOwn(plan, { release: "ifApplied" });
}
