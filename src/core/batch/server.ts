// The work of `locks.batch`, which gets all inputs at once.

import { check, checkNames } from "../base/options.js";
import type { Command } from "../commit/plan.js";
import { toValues } from "../lock/lease/values.js";
import { inCurrentContext } from "./async-context.js";
import { answerMissing, answerWith, answerWithError } from "./messages.js";
import { type Delivery, type Member, placesOf, type Server, type Service } from "./service.js";
import type { BatchLease, BatchOutcome, BatchWork } from "./types.js";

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

function answerWithValue(value: unknown): string | Promise<string> {
  if (value instanceof Error) return answerWithError(value, { mayDecline: true });
  try {
    return answerWith(value);
  } catch (error) {
    // The work has had its effects.
    return answerMissing(error);
  }
}

const toAnswer = (result: unknown): Promise<string> =>
  Promise.resolve(result).then(answerWithValue, (reason: unknown) => answerWithError(reason));

function leaseFor({ holder, valueAt }: Service, members: readonly Member[]): BatchLease {
  const places = placesOf(members);
  return {
    token: holder.token,
    value: toValues(
      places,
      places.map((place) => valueAt(place) ?? null),
    ).value,
    get signal() {
      return holder.signal;
    },
  };
}

export function batchServer(work: BatchWork<unknown, unknown>): Server {
  // The holder's context would tell the work of one caller's tenant or user for everybody's inputs.
  const serve = inCurrentContext(async (members: readonly Member[], lease: BatchLease): Promise<Delivery> => {
    // Results go by position, so work that reordered its inputs would answer the wrong callers.
    const inputs = Object.freeze(members.map(({ input }) => input) as [unknown, ...unknown[]]);
    const [results, writes] = toResultsAndWrites(await work(inputs, lease), inputs.length);
    const answers = await Promise.all(Array.from(results, toAnswer));
    return { writes, answers: new Map(answers.map((answer, index) => [members[index] as Member, answer])) };
  });

  return {
    isRepeatable: false,
    // One round, unless the values do not fit in one reply.
    roundsOf: (service) => async () => {
      const read = await service.readFor(service.waiting);
      for (const member of read)
        if (member.unreadable) member.refusal = await answerWithError(member.unreadable);
      const members = read.filter(({ refusal }) => !refusal);
      const delivery = members.length
        ? await service.work(members, () => serve(members, leaseFor(service, members)))
        : { answers: new Map() };
      const outcome = await service.deliver(delivery);
      return outcome.status === "applied" ? undefined : outcome;
    },
  };
}
