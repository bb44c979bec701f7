// `once` for every adapter: which answers are stored, and what a repeat gets.
import { isLockError, LockMismatchError } from "../../../core/base/errors.js";
import { beginOnce } from "../../../core/internals.js";
import { asyncDispose } from "../../../core/lock/lease/lease.js";
import type { OnceRun } from "../../../core/once/run.js";
import type { Command, Locks, OnceLease } from "../../../core/types.js";
import type { Admission, Admitted } from "../admission.js";
import type { Claim } from "../claim.js";
import { isFailure, isRefusal } from "../http.js";
import type { Awaitable } from "../options.js";
import type { AnswerFormat, AnswerStore, Stored } from "./format.js";
import type { LeaseUnderOnce, OnceClaim } from "./options.js";
import { replayError, toStoredError } from "./thrown.js";

const THROWN = "thrown";

export async function enterOnce<Answer>(
  locks: Locks,
  { key, options, limits }: Claim,
  once: OnceClaim,
  format: AnswerFormat<Answer>,
): Promise<Admission<Answer>> {
  const context = { ...once.context, kind: format.kind };
  try {
    const start = await beginOnce(locks, key, { ...options, ...once, context }, limits);
    if (!start.run) return { run: undefined, answer: replay(Object(start.result), format) };
    return admit(start.run, format);
  } catch (error) {
    if (isLockError(error, "LOCK_MISMATCH") && !isClientsOwn(error, once)) {
      console.error(`Lockstile refused a request under once, whose id another has used. ${error.advice}`);
    }
    throw error;
  }
}

/** An HTTP client has sent other content under an id that it had used. The 422 tells it so. */
function isClientsOwn({ differences }: LockMismatchError, { context }: OnceClaim): boolean {
  const followsFromContent = differences.every((facet) => facet === "fingerprint" || facet === "keys");
  return context.route !== undefined && differences.includes("fingerprint") && followsFromContent;
}

function replay<Answer>(stored: Stored, format: AnswerFormat<Answer>): Answer {
  if (stored.kind === THROWN) throw replayError(stored.data);
  const replayed = format.replay(stored);
  if (replayed) return replayed.answer;
  throw new LockMismatchError("This key was already used for a different request", { differences: ["kind"] });
}

function admit<Answer>(run: OnceRun, format: AnswerFormat<Answer>): Admitted<Answer> {
  let isTooLarge = false;
  const answers: AnswerStore = {
    signal: run.lease.signal,
    store: async (kind, data) => ((await run.store({ kind, data })) as Stored<typeof data>).data,
    async passOver() {
      isTooLarge = true;
      // The first caller is about to get a part, so however the rest ends, the work must not run again.
      if (!run.hasCommitted) await run.lease.commit([]).catch(() => {});
    },
  };
  const finish = (): Promise<void> => (isTooLarge ? run.storeMissing() : run.finish());
  return {
    run: { ...run, lease: asLease(run.lease), finish },
    format,
    record: (handle) => record(run, answers, format, handle),
    leftBodyUnread: () => isTooLarge,
  };
}

/** Where this neither stores nor declines, the adapter ends the run. */
async function record<Answer>(
  run: OnceRun,
  answers: AnswerStore,
  format: AnswerFormat<Answer>,
  handle: () => Awaitable<Answer>,
): Promise<Answer> {
  /** The one rule, for what is returned and what is thrown. */
  async function isKept(status: number | undefined, how: { returned: boolean }): Promise<boolean> {
    if (!isRefusal(status) && !isFailure(status)) return true;
    await run.settled();
    if (run.hasCommitted) return true;
    if (isRefusal(status)) await run.decline(how);
    return false;
  }

  let answer: Answer;
  try {
    answer = await handle();
  } catch (error) {
    // The 409 of a lock inside the handler is no verdict on the request: it stopped the work half way.
    const thrown = isLockError(error) ? undefined : format.readThrown(error);
    if (thrown && (await isKept(thrown.status, { returned: false }))) {
      if (thrown.toAnswer) await format.record(thrown.toAnswer(), answers);
      else await answers.store(THROWN, toStoredError(error, thrown.status));
    }
    throw error;
  }
  return (await isKept(format.statusOf(answer), { returned: true }))
    ? format.record(answer, answers)
    : answer;
}

/**
 * A handler's lease has the same methods with `once` and without. A release is left to the step that stores the
 * answer: refusing it would fail the handler after its side effects, and each retry would repeat them.
 */
function asLease(lease: OnceLease): LeaseUnderOnce {
  const { commit } = lease;
  const release = async (): Promise<void> => {};
  const members = {
    commit: (commands: readonly Command[]) => commit(commands),
    release,
    [asyncDispose()]: release,
    transfer: () => Promise.reject(new TypeError("With once, the lock stays until the answer is stored")),
  };
  return Object.assign(lease, members) as OnceLease as LeaseUnderOnce;
}
