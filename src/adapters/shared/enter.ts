import { type Hold, holdsOf, runHeld, takeHold } from "../../core/hold.js";
import type { Lease, Locks } from "../../core/types.js";
import type { Claim } from "./claim.js";
import { isFailure, isRefusal } from "./http.js";
import type { AnswerFormat } from "./once/format.js";
import { enterOnce } from "./once/index.js";
import type { Awaitable } from "./options.js";

/** The call holds the lock, so its handler runs. */
export interface Admitted<Answer> {
  hold: Hold;
  format: AnswerFormat<Answer>;
  /** Runs the handler, and resolves to the answer to send. `once` stores it here. */
  record(handle: () => Awaitable<Answer>): Promise<Answer>;
  /** Whether `record` has left the answer's body unread. `once` reads all but a large one itself. */
  leftBodyUnread(): boolean;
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
  const hold = await holdFor(locks, claim);
  return { hold, format, record: async (handle) => handle(), leftBodyUnread: () => true };
}

export const holdFor = (locks: Locks, { key, options, limits }: Claim): Promise<Hold> =>
  takeHold(locks, key, options, limits);

/** For a call that fails before it asks for its lock, which is all that the core would see. */
export function reportRefusal({ locks, once }: { locks: Locks; once?: unknown }, error: unknown): void {
  holdsOf(locks).reportRefusal(once ? "once" : "run", error);
}

/** Works out a call's claim. A throw there is the call's end, and is reported as that. */
export async function prepare(
  options: { locks: Locks; once?: unknown },
  toClaim: () => Promise<Claim | undefined>,
): Promise<Claim | undefined> {
  try {
    return await toClaim();
  } catch (error) {
    reportRefusal(options, error);
    throw error;
  }
}

export interface Served<Answer> {
  answer: Answer;
  /** Is there when the hold outlives the answer. */
  released?: Promise<void>;
}

/** Runs the handler and ends the hold, unless `holdBody` hands it to the answer's body. */
export async function runAdmitted<Answer>(
  { hold, format, record, leftBodyUnread }: Admitted<Answer>,
  handle: (lease: Lease) => Awaitable<Answer>,
  holdBody: false | ((hold: Hold, answer: Answer) => Awaitable<Served<Answer> | undefined>),
): Promise<Served<Answer>> {
  let held: Served<Answer> | undefined;
  const hasFailed = (answer: Answer): boolean => isFailure(format.statusOf(answer));

  async function work(lease: Lease): Promise<Answer> {
    const answer = await record(() => handle(lease));
    if (holdBody && leftBodyUnread() && !hasFailed(answer)) held = await holdBody(hold, answer);
    return answer;
  }

  /** Such as Next's `redirect()`. */
  function isThrownSuccess(error: unknown): boolean {
    const status = error === undefined ? undefined : format.readThrown(error)?.status;
    return status !== undefined && !isRefusal(status) && !isFailure(status);
  }

  const whileWorking: Hold = {
    ...hold,
    finish: async () => (held ? undefined : hold.finish()),
    fail: (how) => (isThrownSuccess(how?.error) ? hold.finish() : hold.fail(how)),
  };
  const answer = await runHeld(whileWorking, work, hasFailed);
  return held ?? { answer };
}
