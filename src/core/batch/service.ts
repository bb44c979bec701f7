// The holder's side of a batch: it works for itself and for the callers whose inputs it has taken along.

import type { LockBatchError } from "../base/errors.js";
import { REMEMBERED_FOR } from "../base/key-names.js";
import { idOf, type Place } from "../base/places.js";
import type { Report } from "../base/report.js";
import { within } from "../base/time.js";
import type { OutcomeUnderLease, Unapplied } from "../lock/lease/commits.js";
import { Holder, type TimedGrant } from "../lock/lease/holder.js";
import type { Answer, CommitParts } from "../lock/lease/prepare-commit.js";
import { firstUnreadable } from "../lock/lease/values.js";
import type { StoredValue } from "../lock/replies.js";
import type { Ticket } from "../lock/ticket.js";
import { answerFailed, batchError, decodeFollower, type Offer } from "./messages.js";

/** Of the values in one reply. Escaped, they still fit Upstash's 10 MB. */
const MOST_READ_BYTES = 4_000_000;
/** Of one request: more than one input may read, and within ElastiCache's 3,999 arguments. */
const MOST_READ_KEYS = 3000;

/** Serves some of the members. Resolves to the outcome of a commit that ends the batch unapplied, if one does. */
export type Round = () => Promise<Unapplied | undefined>;

/** The user's work, as a holder runs it. */
export interface Server {
  /** Its work has no effect but its writes, so an input whose writes did not land can be served again. */
  isRepeatable: boolean;
  /** For one grant. Its result is called until every member has an answer. */
  roundsOf(service: Service): Round;
}

export interface Batch {
  /** The digest of its work and keys. */
  group: string;
  own: Offer;
  server: Server;
  report: Report;
}

export interface Member extends Offer {
  owner: string;
  /** An answer that keeps it from the work. It goes out with the next commit. */
  refusal?: string;
  /** Why its values cannot be given to the work, as they were last read. */
  unreadable?: TypeError | undefined;
  hasReachedWork?: boolean;
}

export interface Delivery extends Pick<CommitParts, "writes" | "expectations"> {
  answers: ReadonlyMap<Member, string>;
}

export const placesOf = (members: readonly Offer[]): Place[] => [
  ...new Map(members.flatMap(({ read }) => read.map((place) => [idOf(place), place]))).values(),
];

const byPlace = (places: readonly Place[], values: readonly StoredValue[]): Map<string, StoredValue> =>
  new Map(values.map((value, index) => [idOf(places[index] as Place), value]));

/** One holder's batch, from its grant until every member has an answer or can tell that none will come. */
export class Service {
  readonly holder: Holder;

  readonly #batch: Batch;
  readonly #own: Member;
  readonly #isAlone: boolean;
  #unanswered: Member[];
  /** All from one reply, and so from one moment. */
  #values: Map<string, StoredValue>;
  #ownAnswer: string | undefined;
  #isWorking = false;
  /** The answers of the last commit. Only their members can have writes in it. */
  #lastSent: Delivery["answers"] = new Map();

  constructor(ticket: Ticket, grant: TimedGrant, batch: Batch) {
    const [cameAfter, ...entries] = grant.extras;
    const followers = entries.map(decodeFollower);
    this.holder = new Holder(ticket, grant);
    this.#batch = batch;
    this.#own = { ...batch.own, owner: ticket.owner };
    this.#isAlone = !followers.length;
    this.#unanswered = followers.filter(({ number }) => number <= Number(cameAfter));
    this.#unanswered.push(this.#own, ...followers.slice(this.#unanswered.length));
    batch.report.size = this.#unanswered.length;
    this.#values = byPlace(batch.own.read, grant.values);
  }

  /** Resolves to the holder's own answer. */
  async run(): Promise<string> {
    const { server } = this.#batch;
    const round = server.roundsOf(this);
    let unconfirmed: Unapplied | undefined;
    try {
      while (this.#unanswered.length && !unconfirmed) unconfirmed = await round();
    } catch (error) {
      const isOwn = this.#isAlone && this.#own.hasReachedWork && error !== this.holder.loss;
      await this.#fail(error, { mayBeWritten: false });
      if (isOwn && !server.isRepeatable) throw error;
      return this.#ownAnswerAfter(error, { mayBeWritten: false });
    }
    if (!unconfirmed) return this.#ownAnswer as string;

    const how = { mayBeWritten: unconfirmed.error.applied !== 0 };
    // While a commit may still land, only the end of the lease can tell the followers the truth.
    await (unconfirmed.status === "unknown"
      ? this.holder.end({ work: "threw" })
      : this.#fail(unconfirmed.error, how));
    return this.#ownAnswerAfter(unconfirmed.error, how);
  }

  /** The members that are still to be served, in order. */
  get waiting(): Member[] {
    return this.#unanswered.filter(({ refusal }) => !refusal);
  }

  putLast(members: readonly Member[]): void {
    const last = new Set(members);
    this.#unanswered = [...this.#unanswered.filter((member) => !last.has(member)), ...last];
  }

  /** Of a member that `readFor` has returned. Nothing for a place that was not read. */
  readonly valueAt = (place: Place): string | null | undefined =>
    this.#values.get(idOf(place)) as string | null | undefined;

  /** Returns the first of the members that can be served: those whose values have fitted in one reply. */
  async readFor(members: readonly Member[]): Promise<Member[]> {
    const places = placesOf(members);
    if (places.some((place) => this.valueAt(place) === undefined)) {
      this.#values = byPlace(
        places,
        await this.holder.read(places.slice(0, MOST_READ_KEYS), MOST_READ_BYTES),
      );
    }

    const ready: Member[] = [];
    for (const member of members) {
      const values = member.read.map((place) => this.#values.get(idOf(place)));
      const isRead = !values.includes(undefined);
      if (!isRead && member !== members[0]) break;
      member.unreadable = isRead
        ? firstUnreadable(member.read, values)
        : new TypeError(`The keys that one input reads hold more than ${MOST_READ_BYTES} bytes`);
      ready.push(member);
    }
    return ready;
  }

  /** Rejects when the lease is lost, whether or not the work ever returns. */
  async work<Result>(members: readonly Member[], work: () => Promise<Result>): Promise<Result> {
    const { holder } = this;
    holder.signal.throwIfAborted();
    for (const member of members) member.hasReachedWork = true;
    this.#isWorking = true;
    const working = work().finally(() => {
      this.#isWorking = false;
    });
    const result = await within(Infinity, working, { signal: holder.signal });
    // Work that has heard of a loss may have stopped half way.
    holder.signal.throwIfAborted();
    return result as Result;
  }

  /** Lands the writes, these answers and the refusals together, and with the last answers the release. */
  async deliver({ answers, ...commit }: Delivery): Promise<OutcomeUnderLease> {
    const answerOf = (member: Member): string | undefined => member.refusal ?? answers.get(member);
    const rest = this.#unanswered.filter((member) => !answerOf(member));
    this.#lastSent = answers;
    const parts = { ...commit, answers: this.#toStore(answerOf) };
    const outcome = await (rest.length
      ? this.holder.write(parts)
      : this.holder.end({ work: "returned", ...parts }));
    if (outcome.status === "applied") {
      this.#ownAnswer ??= answerOf(this.#own);
      this.#unanswered = rest;
      this.#values = new Map();
    } else if (outcome.status === "changed") {
      this.#values = byPlace(commit.expectations?.map(({ place }) => place) ?? [], outcome.found);
    }
    return outcome;
  }

  /** The holder needs no copy of its own answer. */
  #toStore(answerOf: (member: Member) => string | undefined): Answer[] {
    return this.#unanswered.flatMap((member) => {
      const text = member !== this.#own && answerOf(member);
      return text
        ? [{ key: this.holder.ticket.key("answer", member.owner), text, keep: REMEMBERED_FOR }]
        : [];
    });
  }

  /** The work of a plain batch may have charged a card, whatever became of its writes. */
  #applied(member: Member, { mayBeWritten }: { mayBeWritten: boolean }): LockBatchError["applied"] {
    const { isRepeatable } = this.#batch.server;
    return (isRepeatable ? mayBeWritten && this.#lastSent.has(member) : member.hasReachedWork)
      ? "unknown"
      : 0;
  }

  #ownAnswerAfter(error: unknown, how: { mayBeWritten: boolean }): string {
    const answer = this.#ownAnswer ?? this.#own.refusal;
    if (answer) return answer;
    throw batchError(this.#applied(this.#own, how), error);
  }

  /** Followers also learn of a failure from the end of the lease, but not why. */
  async #fail(error: unknown, how: { mayBeWritten: boolean }): Promise<void> {
    // The work has outlasted its lease, which is left to run out.
    if (this.#isWorking) return;
    const answers = this.#toStore(
      (member) => member.refusal ?? answerFailed(this.#applied(member, how), error),
    );
    await this.holder.end({ work: "threw", answers });
  }
}
