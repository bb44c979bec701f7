// The holder's side of a batch: it works for itself and for the callers whose inputs it has taken along.

import { type LockBatchError, LockCommitError } from "../errors.js";
import type { OutcomeUnderLease } from "../lease/commits.js";
import { Holder, type TimedGrant } from "../lease/holder.js";
import { prepareCommit } from "../lease/prepare-commit.js";
import { firstUnreadable, toValues } from "../lease/values.js";
import type { Report } from "../report.js";
import { type StoredValue, withoutMark } from "../store/replies.js";
import type { Ticket } from "../store/ticket.js";
import { REMEMBERED_FOR } from "../store/wire.js";
import { within } from "../time.js";
import type { BatchLease, Command } from "../types.js";
import { answerFailed, answerWithError, batchError, decodeFollower, type Offer } from "./messages.js";
import type { Served, Server } from "./server.js";

/** Of the values in one reply. Escaped, they still fit Upstash's 10 MB. */
const MOST_READ_BYTES = 4_000_000;
/** Of one request: more than one input may read, and within ElastiCache's 3,999 arguments. */
const MOST_READ_KEYS = 3000;

export interface Batch {
  /** The digest of its name and keys. */
  group: string;
  own: Offer;
  server: Server;
  report: Report;
}

type Unapplied = Exclude<OutcomeUnderLease, { status: "applied" }>;

interface Member extends Offer {
  owner: string;
  /** An error that is this member's alone, which keeps it from the work. */
  refusal?: string;
  hasReachedWork?: boolean;
}

const keysReadBy = (members: readonly Member[]): string[] => [
  ...new Set(members.flatMap(({ read }) => read)),
];

/**
 * One holder's batch, from its grant until every member has an answer or can tell that none will come. Most take one
 * round. One that is too large for a request takes several, and a round is tried again without an input that Redis refused.
 */
class Service {
  readonly #holder: Holder;
  readonly #batch: Batch;
  readonly #own: Member;
  readonly #isAlone: boolean;
  /** What the record of taken inputs must hold afterwards. */
  readonly #otherBatches: string;
  readonly #owners: string[];
  #unanswered: Member[];
  #values: Map<string, StoredValue>;
  #ownAnswer: string | undefined;
  #isWorking = false;

  constructor(ticket: Ticket, grant: TimedGrant, batch: Batch) {
    const [otherBatches, ...followers] = grant.extras;
    this.#holder = new Holder(ticket, grant);
    this.#batch = batch;
    this.#own = { ...batch.own, owner: ticket.owner };
    this.#isAlone = !followers.length;
    this.#otherBatches = withoutMark(otherBatches);
    this.#unanswered = [this.#own, ...followers.map(decodeFollower)];
    batch.report.size = this.#unanswered.length;
    this.#owners = this.#unanswered.map(({ owner }) => owner);
    this.#values = new Map(batch.own.read.map((key, index) => [key, grant.values[index] as StoredValue]));
  }

  /** Resolves to the holder's own answer. */
  async run(): Promise<string> {
    let unconfirmed: Unapplied | undefined;
    try {
      while (this.#unanswered.length && !unconfirmed) unconfirmed = await this.#round();
    } catch (error) {
      const isOwn = this.#isAlone && this.#own.hasReachedWork && error !== this.#holder.loss;
      await this.#fail(error, { mayBeWritten: false });
      if (isOwn && !this.#batch.server.isRepeatable) throw error;
      return this.#ownAnswerAfter(error, { mayBeWritten: false });
    }
    if (!unconfirmed) return this.#ownAnswer as string;

    const how = { mayBeWritten: unconfirmed.error.applied !== 0 };
    // While a commit may still land, only the end of the lease can tell the followers the truth.
    await (unconfirmed.status === "unknown" ? this.#holder.fail() : this.#fail(unconfirmed.error, how));
    return this.#ownAnswerAfter(unconfirmed.error, how);
  }

  /** Serves as many members as fit in a request. Resolves to the outcome of a commit that ends the batch unapplied. */
  async #round(): Promise<Unapplied | undefined> {
    const ready = await this.#readForMembers();
    const { answers, writes, authors } = await this.#work(ready);
    // Work that has heard of a loss may have stopped half way.
    this.#holder.signal.throwIfAborted();

    const given = new Map(answers.map((answer, index) => [ready[index] as Member, answer]));
    for (const member of this.#unanswered) if (member.refusal) given.set(member, member.refusal);
    const outcome = await this.#deliver(writes, given);
    if (outcome.status === "applied") return undefined;

    if (outcome.status !== "failed" || outcome.error.applied !== 0 || !authors) return outcome;
    // A commit that is too large has no position, and is one member's fault only if it served no other.
    const { error, position = -1 } = outcome;
    const author = ready[answers.length === 1 ? 0 : (authors[position] ?? -1)];
    if (!author) return outcome;
    // The command's number counts the writes of other callers.
    const message = error.message.replace(/^Command \d+/, () => writes[position]?.[0] ?? "A command");
    author.refusal = answerWithError(new LockCommitError(message, 0));
    return undefined;
  }

  /** Returns the first members that can be served: those whose keys to read have fitted in a reply. */
  async #readForMembers(): Promise<Member[]> {
    const waiting = this.#unanswered.filter(({ refusal }) => !refusal);
    const values = this.#values;
    const missing = keysReadBy(waiting)
      .filter((key) => !values.has(key))
      .slice(0, MOST_READ_KEYS);
    const found = missing.length ? await this.#holder.read(missing, MOST_READ_BYTES) : [];
    for (const [index, value] of found.entries()) values.set(missing[index] as string, value);

    const ready: Member[] = [];
    for (const member of waiting) {
      const isRead = member.read.every((key) => values.has(key));
      if (!isRead && member !== waiting[0]) break;
      const problem = isRead
        ? firstUnreadable(
            member.read,
            member.read.map((key) => values.get(key)),
          )
        : new TypeError(`The keys that one input reads hold more than ${MOST_READ_BYTES} bytes`);
      if (problem) member.refusal = answerWithError(problem);
      else ready.push(member);
    }
    return ready;
  }

  /** Rejects when the lease is lost, whether or not the work ever returns. */
  async #work([first, ...others]: Member[]): Promise<Served> {
    if (!first) return { answers: [], writes: [] };
    const holder = this.#holder;
    const members = [first, ...others] as const;
    const keys = keysReadBy(members);
    const lease: BatchLease = {
      token: holder.token,
      value: toValues(
        keys,
        keys.map((key) => this.#values.get(key) as StoredValue),
      ).value,
      get signal() {
        return holder.signal;
      },
    };
    holder.signal.throwIfAborted();
    for (const member of members) member.hasReachedWork = true;
    this.#isWorking = true;
    const working = (async () => this.#batch.server.serve(members, lease, holder.ticket.home))().finally(
      () => {
        this.#isWorking = false;
      },
    );
    return (await within(Infinity, working, { signal: holder.signal })) as Served;
  }

  /** Lands the writes and these answers together, and with the last answers the release. */
  async #deliver(writes: readonly Command[], given: Map<Member, string>): Promise<OutcomeUnderLease> {
    const holder = this.#holder;
    const { ticket } = holder;
    const rest = this.#unanswered.filter((member) => !given.has(member));
    const answers = [...given]
      .filter(([member]) => member !== this.#own)
      .map(([{ owner }, text]) => ({ key: ticket.key("answer", owner), text, keep: REMEMBERED_FOR }));
    const release = !rest.length;
    const all = release && !this.#isAlone ? [...writes, ...this.#cleanUp()] : writes;

    const outcome: OutcomeUnderLease =
      this.#isAlone && !writes.length
        ? await holder.finish().then(() => ({ status: "applied" }))
        : await holder.deliver(prepareCommit(ticket, { writes: all, answers, release }));
    if (outcome.status === "applied") {
      this.#ownAnswer ??= given.get(this.#own);
      this.#unanswered = rest;
      this.#values = new Map();
    }
    return outcome;
  }

  #cleanUp(): Command[] {
    const { ticket } = this.#holder;
    const taken = ticket.key("taken", this.#batch.group);
    return [
      ["HDEL", ticket.key("inputs", this.#batch.group), ...this.#owners],
      this.#otherBatches ? ["SET", taken, this.#otherBatches, "PX", REMEMBERED_FOR] : ["DEL", taken],
    ];
  }

  /** The work of a plain batch may have charged a card, whatever became of its writes. */
  #applied(member: Member, { mayBeWritten }: { mayBeWritten: boolean }): LockBatchError["applied"] {
    return member.hasReachedWork && (mayBeWritten || !this.#batch.server.isRepeatable) ? "unknown" : 0;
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
    this.#holder.dismissWork();
    const followers = this.#unanswered.filter((member) => member !== this.#own);
    const answerOf = (member: Member): string =>
      member.refusal ?? answerFailed(this.#applied(member, how), error);
    this.#unanswered = followers;
    if (followers.length) {
      await this.#deliver([], new Map(followers.map((member) => [member, answerOf(member)]))).catch(() => {});
    }
    await this.#holder.fail();
  }
}

export const serve = (ticket: Ticket, grant: TimedGrant, batch: Batch): Promise<string> =>
  new Service(ticket, grant, batch).run();
