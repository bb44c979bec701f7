// The holder's side of a batch: it works for itself and for the callers whose inputs it has taken along.
import type { Attempt } from "../attempt.js";
import { isLockError, LockBatchError } from "../errors.js";
import { batchLease } from "../lease/lease.js";
import { Tenure } from "../lease/phases.js";
import { toValues, unreadable } from "../lease/values.js";
import { check, checkNames } from "../options.js";
import type { BatchGrant, StoredValue } from "../store/replies.js";
import type { BatchOutcome, BatchWork, Command } from "../types.js";
import type { Termed } from "../wait/ask.js";
import { deliver } from "./deliver.js";
import { answerFailed, answerUnreadable, answerWith, decodeOffer, type Offer } from "./messages.js";

export interface Batch {
  group: string;
  own: Offer;
  work: BatchWork<unknown, unknown>;
}

/** One request more, and only where the followers need keys that the holder did not. */
async function readAll(
  tenure: Tenure,
  grant: BatchGrant,
  offers: readonly Offer[],
): Promise<Map<string, StoredValue>> {
  const stored = new Map(
    tenure.attempt.settings.read.map((key, index) => [key, grant.values[index] as StoredValue]),
  );
  const missing = [...new Set(offers.flatMap(({ read }) => read))].filter((key) => !stored.has(key));
  const values = missing.length ? await tenure.read(missing) : [];
  for (const [index, key] of missing.entries()) stored.set(key, values[index] as StoredValue);
  return stored;
}

function toResultsAndWrites(
  outcome: BatchOutcome<unknown>,
  count: number,
): [readonly unknown[], readonly Command[]] {
  const parts = (Array.isArray(outcome) ? { results: outcome } : Object(outcome)) as {
    results?: unknown;
    writes?: Command[];
  };
  const { results, writes = [] } = parts;
  check(
    Array.isArray(results) && results.length === count,
    "The results of a batch",
    `an array of ${count}, one for each input`,
  );
  checkNames(parts, ["results", "writes"]);
  return [results, writes];
}

/** Runs the work, and returns its writes and an answer for each offer. One with a key that cannot be read stays out. */
async function work(
  tenure: Tenure,
  batch: Batch,
  offers: readonly Offer[],
  stored: Map<string, StoredValue>,
): Promise<{ answers: string[]; writes: readonly Command[] }> {
  const problems = offers.map(({ read }) =>
    read.map((key) => unreadable(key, stored.get(key))).find(Boolean),
  );
  const sound = offers.filter((_, index) => !problems[index]);
  const keys = [...new Set(sound.flatMap(({ read }) => read))];
  const lease = batchLease(
    tenure,
    toValues(
      keys,
      keys.map((key) => stored.get(key) as StoredValue),
    ),
  );
  const inputs = sound.map(({ input }) => input) as [unknown];
  const [results, writes] = toResultsAndWrites(
    sound.length ? await batch.work(inputs, lease) : [],
    sound.length,
  );

  let position = -1;
  const answers = problems.map((problem) =>
    problem ? answerUnreadable(problem) : answerWith(results[++position], position),
  );
  return { answers, writes };
}

const failure = (applied: 0 | "unknown", cause: unknown): LockBatchError =>
  new LockBatchError(
    applied === 0 ? "The batch has failed" : "The batch may or may not have been written",
    applied,
    { cause },
  );

/** Resolves to the holder's own answer. */
export async function serve(attempt: Attempt, grant: Termed<BatchGrant>, batch: Batch): Promise<string> {
  const tenure = new Tenure(attempt, grant);
  const { followers, otherBatches } = grant;
  const offers = [batch.own, ...followers.map(({ input }) => decodeOffer(input))];
  const send = (
    writes: readonly Command[],
    answerOf: (index: number) => string,
  ): ReturnType<typeof deliver> => {
    const answers = followers.map(({ owner }, index) => ({ owner, answer: answerOf(index + 1) }));
    return deliver(tenure, { writes, answers, group: batch.group, otherBatches });
  };

  let isInWork = false;
  try {
    const stored = await readAll(tenure, grant, offers);
    tenure.signal.throwIfAborted();
    isInWork = true;
    const { answers, writes } = await work(tenure, batch, offers, stored);
    isInWork = false;
    if (!followers.length && !writes.length) {
      await tenure.finish();
    } else {
      const outcome = await send(writes, (index) => answers[index] as string);
      if (outcome.status !== "applied")
        throw failure(outcome.error.applied === 0 ? 0 : "unknown", outcome.error);
    }
    return answers[0] as string;
  } catch (error) {
    const isKnown = isInWork || !isLockError(error, "LOCK_BATCH_FAILED") || error.applied === 0;
    // Followers also learn of a failure from the end of the lease, but not why.
    const isOwn = isInWork
      ? error !== tenure.loss
      : error instanceof TypeError || isLockError(error, "LOCK_BATCH_FAILED");
    tenure.dismissWork();
    if (followers.length && isKnown) await send([], () => answerFailed(error)).catch(() => {});
    await tenure.fail();
    throw isOwn ? error : failure(0, error);
  }
}
