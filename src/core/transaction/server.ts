// Serves the inputs of a transaction in rounds, and decides what follows a commit that Redis did not apply.

import { LockCommitError } from "../base/errors.js";
import { idOf } from "../base/places.js";
import { inCurrentContext } from "../batch/async-context.js";
import { answerWithError, KEEPS_CHANGING } from "../batch/messages.js";
import type { Member, Server, Service } from "../batch/service.js";
import type { Expectation } from "../commit/expectations.js";
import type { Unapplied } from "../lock/lease/commits.js";
import { type Reading, resultPlaceOf, runRound, type Served } from "./round.js";
import type { TransactionWork } from "./types.js";

/** After so many an input goes back to its caller, so that it does not hold up the others. */
const MOST_DIFFERENCES = 3;

type Run = (members: readonly Member[], reading: Reading) => Promise<Served>;

class Rounds {
  readonly #service: Service;
  readonly #run: Run;
  readonly #differences = new Map<Member, number>();
  readonly #expiring = new Set<string>();
  /** The most inputs in the next round. */
  #size = Infinity;

  constructor(service: Service, run: Run) {
    this.#service = service;
    this.#run = run;
  }

  async next(): Promise<Unapplied | undefined> {
    const service = this.#service;
    const ready = await service.readFor(service.waiting.slice(0, this.#size));
    const reading = { home: service.holder.ticket.home, valueAt: service.valueAt, expiring: this.#expiring };
    const served = await service.work(ready, () => this.#run(ready, reading));
    const members = ready.slice(0, served.inputs.length);

    const outcome = await service.deliver({
      writes: served.writes.map(({ words }) => words),
      expectations: served.expectations,
      answers: new Map(served.inputs.map(({ answer }, index) => [members[index] as Member, answer])),
    });
    switch (outcome.status) {
      case "applied":
        this.#size = 2 * Math.max(members.length, 1);
        this.#expiring.clear();
        this.#readResults(new Set(members.flatMap((member) => resultPlaceOf(member) ?? []).map(idOf)));
        return undefined;
      case "changed":
        this.#afterChange(outcome.unmet, members, served);
        return undefined;
      case "failed":
        return this.#afterRefusal(outcome, members, served);
      default:
        return outcome;
    }
  }

  #halve(members: readonly Member[]): void {
    this.#size = Math.ceil(members.length / 2);
  }

  /** Those of the places that are results of `once` are read from now on, for the members that they answer. */
  #readResults(ids: ReadonlySet<string>): void {
    for (const member of this.#service.waiting) {
      const place = resultPlaceOf(member);
      if (place && ids.has(idOf(place))) member.read = [place, ...member.read];
    }
  }

  #afterChange(unmet: readonly Expectation[], members: readonly Member[], { inputs }: Served): void {
    const changed = new Set<string>();
    for (const expectation of unmet) {
      if ("hasNoExpiry" in expectation) this.#expiring.add(expectation.place.key);
      else changed.add(idOf(expectation.place));
    }
    this.#readResults(changed);

    const stale = members.filter((_, index) =>
      inputs[index]?.taken.some((place) => changed.has(idOf(place))),
    );
    for (const member of stale) {
      const count = (this.#differences.get(member) ?? 0) + 1;
      this.#differences.set(member, count);
      if (count === MOST_DIFFERENCES) member.refusal = KEEPS_CHANGING;
    }
    // Where all took a changed value, as after a restock, a smaller round would fare no better.
    if (!stale.length || stale.length === members.length) return;
    this.#service.putLast(stale);
    this.#halve(members);
  }

  /** Fails the inputs that would have failed alone. Returns the outcome where it is no input's fault. */
  async #afterRefusal(
    outcome: Unapplied & { status: "failed" },
    members: readonly Member[],
    { writes }: Served,
  ): Promise<Unapplied | undefined> {
    const { error, fault, position = -1 } = outcome;
    const write = writes[position];
    const isTheirs = fault === "size" ? members.length > 0 : fault === "command" && write;
    if (error.applied !== 0 || !isTheirs) return outcome;

    // An input is judged only as the first of its round: the writes before it may have caused this, and not land.
    const authors = fault === "command" && write ? write.authors : members.map((_, index) => index);
    if (authors.every((author) => author === 0)) {
      // The command's number counts the writes of other callers.
      const message = error.message.replace(/^Command \d+/, () => write?.words[0] ?? "A command");
      (members[0] as Member).refusal = await answerWithError(new LockCommitError(message, 0));
    } else if (authors.includes(0)) this.#halve(members);
    else this.#size = Math.min(...authors);
    return undefined;
  }
}

export function transactionServer(work: TransactionWork<unknown, unknown>): Server {
  // The holder's context would tell the work of one caller's tenant or user for everybody's inputs.
  const run: Run = inCurrentContext((members, reading) => runRound(work, members, reading));
  return {
    isRepeatable: true,
    roundsOf(service) {
      const rounds = new Rounds(service, run);
      return () => rounds.next();
    },
  };
}
