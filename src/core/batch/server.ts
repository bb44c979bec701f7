// What a holder needs of the user's work, and how the work of `locks.batch` provides it.
import { check, checkNames } from "../options.js";
import type { Home } from "../store/home.js";
import type { BatchLease, BatchOutcome, BatchWork, Command } from "../types.js";
import { answerWith, answerWithError, type Offer } from "./messages.js";

export type Offers = readonly [Offer, ...Offer[]];

export interface Served {
  /** For the first of the offers, in order, and for one at least. The others are served in a later round. */
  answers: readonly string[];
  writes: readonly Command[];
  /** For each write, the index of the offer that made it, where that is known. */
  authors?: readonly number[];
}

export interface Server {
  /** Its work has no effect but its writes, so an input whose writes did not land can be served again. */
  isRepeatable: boolean;
  serve(offers: Offers, lease: BatchLease, home: Home): Served | Promise<Served>;
}

function toResultsAndWrites(outcome: BatchOutcome<unknown>, count: number): [readonly unknown[], Command[]] {
  const parts: { results?: unknown; writes?: unknown } = Array.isArray(outcome)
    ? { results: outcome }
    : Object(outcome);
  const { results, writes = [] } = parts;
  const isComplete = Array.isArray(results) && results.length === count;
  check(isComplete, "The results of a batch", `an array of ${count}, one for each input`);
  check(Array.isArray(writes), "The writes of a batch", "an array of commands");
  checkNames(parts, ["results", "writes"]);
  return [results, writes];
}

const toAnswer = (result: unknown): Promise<string> =>
  Promise.resolve(result).then(
    (value) => (value instanceof Error ? answerWithError(value) : answerWith(value)),
    answerWithError,
  );

export function batchServer(work: BatchWork<unknown, unknown>): Server {
  return {
    isRepeatable: false,
    async serve([first, ...others], lease) {
      // Results go by position, so work that reordered its inputs would answer the wrong callers.
      const inputs = Object.freeze([first.input, ...others.map(({ input }) => input)] as const);
      const [results, writes] = toResultsAndWrites(await work(inputs, lease), inputs.length);
      return { answers: await Promise.all(Array.from(results, toAnswer)), writes };
    },
  };
}
