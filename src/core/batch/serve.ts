// The holder's side of a batch: it works for itself and for the callers whose inputs it has taken along.
import type { Attempt } from "../attempt.js";
import type { OutcomeUnderLease } from "../lease/commits.js";
import { baseLease } from "../lease/lease.js";
import { Tenure } from "../lease/tenure.js";
import { toValues, unreadable } from "../lease/values.js";
import { check, checkNames } from "../options.js";
import type { Grant, StoredValue } from "../store/replies.js";
import { withoutMark } from "../store/replies.js";
import type { BatchOutcome, BatchWork, Command } from "../types.js";
import type { Termed } from "../wait/ask.js";
import { deliver } from "./deliver.js";
import {
  answerFailed,
  answerUnreadable,
  answerWith,
  batchError,
  decodeOffer,
  type Offer,
} from "./messages.js";

interface BatchGrant extends Grant {
  followers: { owner: string; input: string }[];
  otherBatches: string;
}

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
  check(Array.isArray(writes), "The writes of a batch", "an array of commands");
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
  const lease = baseLease(
    tenure,
    toValues(
      keys,
      keys.map((key) => stored.get(key) as StoredValue),
    ),
  );
  const inputs = sound.map(({ input }) => input) as [unknown];
  const [promised, writes] = toResultsAndWrites(
    sound.length ? await batch.work(inputs, lease) : [],
    sound.length,
  );
  const results = await Promise.all(promised.map((result) => Promise.resolve(result).catch(toError)));

  let position = -1;
  const answers = problems.map((problem) =>
    problem ? answerUnreadable(problem) : answerWith(results[++position], position),
  );
  return { answers, writes };
}

const toError = (reason: unknown): Error => (reason instanceof Error ? reason : new Error(String(reason)));

/** One holder's turn, from its grant until everybody has an answer or can tell that none will come. */
class Turn {
  readonly #tenure: Tenure;
  readonly #grant: BatchGrant;
  readonly #batch: Batch;

  constructor(attempt: Attempt, grant: Termed<BatchGrant>, batch: Batch) {
    this.#tenure = new Tenure(attempt, grant);
    this.#grant = grant;
    this.#batch = batch;
  }

  async serve(): Promise<string> {
    const tenure = this.#tenure;
    const { followers } = this.#grant;
    const offers = [this.#batch.own, ...followers.map(({ input }) => decodeOffer(input))];

    const stored = await this.#step(() => readAll(tenure, this.#grant, offers), { isOwn: () => false });
    const isOwn = (error: unknown): boolean => error !== tenure.loss;
    const { answers, writes } = await this.#step(() => work(tenure, this.#batch, offers, stored), { isOwn });
    const [own = "", ...others] = answers;

    const conclude = async (): Promise<OutcomeUnderLease | undefined> =>
      followers.length || writes.length ? this.#deliver(writes, others) : void (await tenure.finish());
    const outcome = await this.#step(conclude, { isOwn: (error) => error instanceof TypeError });
    if (!outcome || outcome.status === "applied") return own;

    const applied = outcome.error.applied === 0 ? 0 : "unknown";
    // While a commit may still land, only the end of the lease can tell the followers the truth.
    await this.#fail(outcome.status === "failed" ? answerFailed(applied, outcome.error) : undefined);
    throw batchError(applied, outcome.error);
  }

  /**
   * Goes on only under a live lease: work that has heard of a loss may have stopped half way. A step that throws
   * has written nothing, and its error reaches the holder's caller as it is only if it is that caller's own.
   */
  async #step<Result>(
    step: () => Promise<Result>,
    { isOwn }: { isOwn(error: unknown): boolean },
  ): Promise<Result> {
    try {
      this.#tenure.signal.throwIfAborted();
      return await step();
    } catch (error) {
      const thrown = isOwn(error) ? error : batchError(0, error);
      await this.#fail(answerFailed(0, error));
      throw thrown;
    }
  }

  #deliver(writes: readonly Command[], texts: readonly string[]): Promise<OutcomeUnderLease> {
    const { followers, otherBatches } = this.#grant;
    const answers = followers.map(({ owner }, index) => ({ owner, answer: texts[index] as string }));
    return deliver(this.#tenure, { writes, answers, group: this.#batch.group, otherBatches });
  }

  /** Followers also learn of a failure from the end of the lease, but not why. */
  async #fail(answer: string | undefined): Promise<void> {
    const { followers } = this.#grant;
    this.#tenure.dismissWork();
    if (answer && followers.length)
      await this.#deliver(
        [],
        followers.map(() => answer),
      ).catch(() => {});
    await this.#tenure.fail();
  }
}

/** Resolves to the holder's own answer. */
export function serve(attempt: Attempt, grant: Termed<Grant>, batch: Batch): Promise<string> {
  const [others, ...entries] = grant.extras;
  const followers = entries.map((entry) => {
    const space = entry.indexOf(" ");
    return { owner: entry.slice(1, space), input: entry.slice(space + 1) };
  });
  return new Turn(attempt, { ...grant, followers, otherBatches: withoutMark(others) }, batch).serve();
}
