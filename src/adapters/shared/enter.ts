import { beginRun, internalsOf } from "../../core/internals.js";
import { type Run, workAndEnd } from "../../core/lock/run.js";
import type { Lease, Locks } from "../../core/types.js";
import type { Admission, Admitted } from "./admission.js";
import type { Claim } from "./claim.js";
import { isFailure, isRefusal } from "./http.js";
import type { AnswerFormat } from "./once/format.js";
import { enterOnce } from "./once/index.js";
import type { Awaitable } from "./options.js";

/** Takes the lock for a claim, or finds the answer that `once` has stored for it. */
export async function enter<Answer>(
  locks: Locks,
  claim: Claim,
  format: AnswerFormat<Answer>,
): Promise<Admission<Answer>> {
  if (claim.once) return enterOnce(locks, claim, claim.once, format);
  const run = await beginRunFor(locks, claim);
  return { run, format, record: async (handle) => handle(), leftBodyUnread: () => true };
}

export const beginRunFor = (locks: Locks, { key, options, limits }: Claim): Promise<Run> =>
  beginRun(locks, key, options, limits);

/** For a call that fails before it asks for its lock, which is all that the core would see. */
export function reportRefusal({ locks, once }: { locks: Locks; once?: unknown }, error: unknown): void {
  internalsOf(locks).reportRefusal(once ? "once" : "run", error);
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
  /** Is there when the run outlives the answer. */
  released?: Promise<void>;
}

/** Runs the handler and ends the run, unless `holdBody` hands it to the answer's body. */
export async function runAdmitted<Answer>(
  { run, format, record, leftBodyUnread }: Admitted<Answer>,
  handle: (lease: Lease) => Awaitable<Answer>,
  holdBody: false | ((run: Run, answer: Answer) => Awaitable<Served<Answer> | undefined>),
): Promise<Served<Answer>> {
  let held: Served<Answer> | undefined;
  const hasFailed = (answer: Answer): boolean => isFailure(format.statusOf(answer));

  async function work(lease: Lease): Promise<Answer> {
    const answer = await record(() => handle(lease));
    if (holdBody && leftBodyUnread() && !hasFailed(answer)) held = await holdBody(run, answer);
    return answer;
  }

  /** Such as Next's `redirect()`. */
  function isThrownSuccess(error: unknown): boolean {
    const status = error === undefined ? undefined : format.readThrown(error)?.status;
    return status !== undefined && !isRefusal(status) && !isFailure(status);
  }

  const whileWorking: Run = {
    ...run,
    finish: async () => (held ? undefined : run.finish()),
    fail: (how) => (isThrownSuccess(how?.error) ? run.finish() : run.fail(how)),
  };
  const answer = await workAndEnd(whileWorking, work, hasFailed);
  return held ?? { answer };
}
