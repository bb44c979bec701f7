import { type Hold, takeHold } from "../../core/hold.js";
import type { Locks } from "../../core/types.js";
import type { Claim } from "./claim.js";
import type { AnswerFormat } from "./once/format.js";
import { enterOnce } from "./once/index.js";
import type { Awaitable } from "./options.js";

/** The call holds the lock, so its handler runs. */
export interface Admitted<Answer> {
  hold: Hold;
  /** Runs the handler, and resolves to the answer to send. `once` stores it here. */
  record(handle: () => Awaitable<Answer>): Promise<Answer>;
}

/** An earlier call has answered for this one. */
export interface Replayed<Answer> {
  hold: undefined;
  answer: Answer;
}

export type Admission<Answer> = Admitted<Answer> | Replayed<Answer>;

/** Takes the lock for a claim, or finds the answer that `once` has stored for it. */
export async function enter<Answer>(
  locks: Locks,
  claim: Claim,
  format: AnswerFormat<Answer>,
): Promise<Admission<Answer>> {
  if (claim.once) return enterOnce(locks, claim, claim.once, format);
  return { hold: await holdFor(locks, claim), record: async (handle) => handle() };
}

export const holdFor = (locks: Locks, { key, options, limits }: Claim): Promise<Hold> =>
  takeHold(locks, key, options, limits);
