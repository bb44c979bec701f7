// The one fenced step in which a batch's writes, its followers' answers and the release land together.
import type { OutcomeUnderLease } from "../lease/commits.js";
import { planStep } from "../lease/step.js";
import type { Tenure } from "../lease/tenure.js";
import { keyOf, NOTE_LASTS } from "../store/wire.js";
import type { Command } from "../types.js";

export interface Delivery {
  writes: readonly Command[];
  answers: readonly { owner: string; answer: string }[];
  group: string;
  /** What the note of taken inputs must hold afterwards. */
  otherBatches: string;
}

/** Rejects for a loss or for writes that are malformed. The lease is over only if the outcome is "applied". */
export async function deliver(
  tenure: Tenure,
  { writes, answers, group, otherBatches }: Delivery,
): Promise<OutcomeUnderLease> {
  const { ticket } = tenure.attempt;
  const { prefix } = ticket.store;
  const taken = keyOf(prefix, "taken", group);
  const untake: Command = otherBatches ? ["SET", taken, otherBatches, "PX", NOTE_LASTS] : ["DEL", taken];
  return tenure.deliver(
    planStep(ticket, {
      writes: [...writes, ...(answers.length ? [untake] : [])],
      answers: answers.map(({ owner, answer }) => ({
        key: keyOf(prefix, "answer", owner),
        text: answer,
        keep: NOTE_LASTS,
      })),
      release: true,
    }),
  );
}
