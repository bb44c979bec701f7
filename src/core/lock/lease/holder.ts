import { LockCommitError, LockLostError } from "../../base/errors.js";
import { Limiter } from "../../base/limiter.js";
import type { Place } from "../../base/places.js";
import { stopwatch } from "../../base/time.js";
import type { CommitPlan } from "../../commit/plan.js";
import { Seen } from "../../commit/seen.js";
import { POLICIES } from "../../store/policies.js";
import { request } from "../../store/request.js";
import type { Grant, StoredValue } from "../replies.js";
import type { ReleaseOptions, Ticket } from "../ticket.js";
import { describeHold, type Pace } from "../wait/hand-off.js";
import { type CommitOutcome, Commits, type OutcomeUnderLease } from "./commits.js";
import { Keeper, NOT_IN_STORE, RELEASED_BY_FORCE } from "./keeper.js";
import type { PreparedCommit } from "./prepare-commit.js";
import { Release } from "./release.js";
import type { Termed } from "./term.js";
import { encodeTransfer } from "./transfer.js";
import { Promises } from "./watched.js";

/**
 * A lease is "working" until it is given up, whether or not the store hears of that. It may be lost meanwhile.
 * "done" means that a commit has released it, so `finish` reports no later loss.
 */
type Phase = "working" | "released" | "done" | "transferred";

/** The store's reply, with what the wait for it has shown. */
export type TimedGrant = Termed<Grant> & { pace?: Pace };

/** Has a lock from its grant to its end: it renews, commits, and releases or transfers. */
export class Holder {
  /** For fencing. It is the ticket's, unless a reservation's step has overtaken that. */
  readonly token: number;
  readonly capacity: number;
  readonly ticket: Ticket;
  /** Of the keys to read, at the grant. */
  readonly values: readonly StoredValue[];
  readonly promises = new Promises();

  readonly #pace: Pace | undefined;
  readonly #keeper: Keeper;
  readonly #commits: Commits;
  readonly #release: Release;
  readonly #seen: Seen;
  /** Commits, transfers and releases go one at a time, in the order of the calls. */
  readonly #inOrder = new Limiter(1);
  #phase: Phase = "working";
  #commitError: LockCommitError | LockLostError | undefined;

  constructor(ticket: Ticket, grant: TimedGrant) {
    ticket.token = grant.token;
    this.token = ticket.leaseToken = Math.max(grant.token, grant.commits);
    ticket.emit({ type: "acquired", token: this.token, waited: ticket.waited(), requests: ticket.requests });
    this.capacity = grant.capacity;
    this.ticket = ticket;
    this.values = grant.values;
    this.#pace = grant.pace;
    this.#keeper = new Keeper(ticket, grant.term);
    this.#commits = new Commits(ticket, grant.commits);
    this.#release = new Release(ticket);
    this.#seen = new Seen(ticket.settings.read, grant.values);
    this.#keeper.signal.addEventListener("abort", () => this.#countCommits());
  }

  /** Is up to date even where the process has just woken from a freeze. */
  get signal(): AbortSignal {
    this.#keeper.noticeExpiry();
    return this.#keeper.signal;
  }

  get loss(): LockLostError | undefined {
    return this.#keeper.loss;
  }

  /** Reads more places: the first of them, as many as fit in `maxBytes`. */
  async read(places: readonly Place[], maxBytes: number): Promise<StoredValue[]> {
    const { ticket } = this;
    const values = await ticket.request(
      () => ticket.read(places, maxBytes),
      POLICIES.holder(ticket.settings),
    );
    if (values === "lost") throw this.#keeper.lose(NOT_IN_STORE);
    return values;
  }

  /** Of the first commit of the work's that failed. */
  get commitError(): LockCommitError | LockLostError | undefined {
    return this.#commitError;
  }

  /** A commit of the work's has changed something, or may have. */
  get hasCommitted(): boolean {
    const failed = this.#commitError;
    return this.#commits.applied > 0 || (failed instanceof LockCommitError && failed.applied !== 0);
  }

  /** The work's own commit. After one that fails, it commits no more. */
  commit(prepared: PreparedCommit): Promise<void> {
    return this.#inOrder.run(async () => {
      try {
        if (this.#commitError instanceof LockLostError) throw this.#commitError;
        const cause = this.#commitError ?? this.promises.unheeded?.error;
        if (cause) throw new LockCommitError("An earlier commit failed", 0, { cause });
        this.#checkHeld();
        const expectations = this.#seen.expectedBy(prepared.plan);
        const outcome = await this.#apply({ ...prepared, plan: { ...prepared.plan, expectations } });
        if (outcome.status === "applied") return;
        this.ticket.emit({ type: "commitFailed", token: this.token, error: outcome.error });
        throw outcome.error;
      } catch (error) {
        this.#commitError ??= error as LockCommitError | LockLostError;
        if (prepared.release) await this.#giveUp({ dropMinHold: false });
        throw error;
      }
    });
  }

  /** The library's own, for work that has ended. It rejects only for a loss, of which the store alone judges. */
  deliver(prepared: PreparedCommit): Promise<OutcomeUnderLease> {
    return this.#inOrder.run(() => this.#apply(prepared));
  }

  /** Gives the lease up to a releasing commit whose outcome is unknown, which goes on in the background. */
  yieldTo({ resend, error }: CommitOutcome & { status: "unknown" }): void {
    this.#enter("done");
    this.#release.retry(resend, error);
  }

  /** The same for a commit that does no harm if it lands twice, so it is also tried again after a refusal. */
  insistOn({ plan }: PreparedCommit, error: LockCommitError): void {
    const resend = this.#commits.untilApplied(plan, { release: true, dropMinHold: false });
    this.yieldTo({ status: "unknown", resend, error });
  }

  /** The work's own release. */
  release(): Promise<void> {
    return this.#inOrder.run(() => this.#giveUp({ dropMinHold: this.#isReservation }));
  }

  transfer(): Promise<string> {
    return this.#inOrder.run(async () => {
      const { ticket } = this;
      this.#checkHeld();
      await this.#keeper.renewInFull();
      this.#checkHeld();
      this.#enter("transferred");
      const { owner, token, paths, store } = ticket;
      return encodeTransfer({
        prefix: store.prefix,
        owner,
        token,
        capacity: this.capacity,
        ttl: ticket.settings.ttl,
        paths,
        fence: this.token,
      });
    });
  }

  /** The work returned. Releases, and rejects if the work was not done under the lease, or a commit went unheeded. */
  async finish(): Promise<void> {
    await this.promises.settle().catch(async (error: unknown) => {
      await this.fail();
      throw error;
    });
    await this.#inOrder.run(() => this.#giveUp({ dropMinHold: false }));
    if (this.#phase !== "done" && this.#keeper.loss) throw this.#keeper.loss;
  }

  /** Parts of failed work may still run, and must hear of the end before the next holder starts. */
  dismissWork(): void {
    this.#keeper.noticeExpiry();
    if (!this.#isPassedOn) this.#keeper.abort("its work has failed");
  }

  /** The work failed, by a throw unless it has `returned`. */
  fail({ returned = false, hadNoEffect = false } = {}): Promise<void> {
    if (!returned) this.dismissWork();
    return this.#inOrder.run(() => this.#giveUp({ dropMinHold: this.#failureDropsMinHold, hadNoEffect }));
  }

  /** The work may still be running, so the lease is left to run out. Work that has `failed` gives up its minimum hold. */
  async abandon(why: string, failed = false): Promise<void> {
    if (this.#phase === "working") this.#keeper.lose(why);
    if (!failed || !this.#hasDroppableMinHold || this.#isPassedOn) return;
    await (this.#phase === "working" ? this.#dropMinHold() : this.#giveUp({ dropMinHold: true }));
  }

  get #isPassedOn(): boolean {
    return this.#phase === "done" || this.#phase === "transferred";
  }

  get #hasDroppableMinHold(): boolean {
    return this.#failureDropsMinHold && this.ticket.settings.minHold > 0;
  }

  /** How long this hold took, for the waiter after the next. Only where one caller holds at a time. */
  get #holdHint(): string | undefined {
    return this.capacity === 1 ? describeHold(this.#release.held(), this.#pace) : undefined;
  }

  /** Only the work itself ends a reservation. With a limit, the minimum hold caps a rate, in which failures count too. */
  get #failureDropsMinHold(): boolean {
    return !this.#isReservation && this.capacity <= 1;
  }

  get #isReservation(): boolean {
    return this.ticket.isReservation;
  }

  #enter(phase: Phase): void {
    this.#keeper.noticeExpiry();
    this.#keeper.stop();
    this.#phase = phase;
  }

  #checkHeld(): void {
    this.#keeper.noticeExpiry();
    if (this.#keeper.loss) throw this.#keeper.loss;
    if (this.#phase === "working") return;
    const error = new LockLostError(
      `The lease was ${this.#phase === "transferred" ? "transferred" : "released"}`,
    );
    throw Object.assign(error, { committed: this.#commits.applied });
  }

  #countCommits(): void {
    if (this.#keeper.loss) this.#keeper.loss.committed = this.#commits.applied;
  }

  /** Lands writes and answers in one step, and with `release` ends the lease in that step too. */
  async #apply({ ahead, plan, release }: PreparedCommit): Promise<OutcomeUnderLease> {
    for (const part of ahead) {
      const sent = await this.#send(part, false);
      if (sent.status === "applied") continue;
      const error = new LockCommitError("The answers could not be stored", 0, { cause: sent.error });
      return { status: "failed", error };
    }
    const outcome = await this.#send(plan, release);
    if (release && outcome.status === "applied") {
      this.#enter("done");
      this.#release.confirm();
    }
    return outcome;
  }

  async #send(plan: CommitPlan, release: boolean): Promise<OutcomeUnderLease> {
    this.#keeper.expectsRelease = release;
    const outcome = await this.#commits.send(plan, {
      release,
      dropMinHold: this.#isReservation,
      holdHint: release ? this.#holdHint : undefined,
    });
    this.#keeper.expectsRelease = false;
    this.#countCommits();
    if (outcome.status === "lost") throw this.#keeper.lose(NOT_IN_STORE);
    return outcome;
  }

  async #giveUp(how: ReleaseOptions): Promise<void> {
    // Work that fails after its own release still gives back the minimum hold.
    const mustDropMinHold = how.dropMinHold && this.#hasDroppableMinHold;
    if (this.#isPassedOn || (this.#release.confirmed && !mustDropMinHold)) return;
    this.#enter("released");
    await this.#release.send({ ...how, holdHint: this.#holdHint }, () =>
      this.#keeper.lose(RELEASED_BY_FORCE),
    );
  }

  async #dropMinHold(): Promise<void> {
    const { ticket } = this;
    const send = (): Promise<unknown> => ticket.dropMinHold();
    const since = stopwatch();
    await request(ticket.store, send, POLICIES.holder(ticket.settings)).catch(() => {
      ticket.store.cleanUp.add(send, () => since() < ticket.settings.ttl);
    });
  }
}
