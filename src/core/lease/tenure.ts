import type { Attempt } from "../attempt.js";
import { LockCommitError, LockLostError } from "../errors.js";
import { Limiter } from "../limiter.js";
import type { CommitPlan } from "../store/commit-plan.js";
import { POLICIES } from "../store/policies.js";
import type { Grant, StoredValue } from "../store/replies.js";
import { request } from "../store/request.js";
import type { ReleaseOptions } from "../store/ticket.js";
import { stopwatch } from "../time.js";
import { describeHold } from "../wait/hand-off.js";
import { type CommitOutcome, Commits, type OutcomeUnderLease } from "./commits.js";
import { Keeper, NOT_IN_STORE, RELEASED_BY_FORCE } from "./keeper.js";
import { Release } from "./release.js";
import type { Step } from "./step.js";
import type { Termed } from "./term.js";
import { encodeTransfer } from "./transfer.js";
import { Promises } from "./watched.js";

/**
 * A lease is "working" until it is given up, whether or not the store hears of that. It may be lost meanwhile.
 * "done" means that a commit releases it, which alone says early that the work is complete.
 */
type Phase = "working" | "released" | "done" | "transferred";

/** A granted lease from its start to its end: the phases, and the steps that move between them. */
export class Tenure {
  /** For fencing. It is the ticket's, unless a reservation's step has overtaken that. */
  readonly token: number;
  readonly capacity: number;
  readonly attempt: Attempt;
  readonly promises = new Promises();

  readonly #keeper: Keeper;
  readonly #commits: Commits;
  readonly #release: Release;
  /** Commits, transfers and releases go one at a time, in the order of the calls. */
  readonly #steps = new Limiter(1);
  #phase: Phase = "working";
  #commitError: LockCommitError | LockLostError | undefined;

  constructor(attempt: Attempt, grant: Termed<Grant>) {
    attempt.ticket.token = grant.token;
    attempt.reportGrant(grant.token);
    this.token = Math.max(grant.token, grant.commits);
    this.capacity = grant.capacity;
    this.attempt = attempt;
    this.#keeper = new Keeper(attempt, grant.term);
    this.#commits = new Commits(attempt, grant.commits);
    this.#release = new Release(attempt);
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

  /** Reads more keys, which the lease keeps from changing: the first of them, as many as fit in `maxBytes`. */
  async read(keys: readonly string[], maxBytes: number): Promise<StoredValue[]> {
    const { ticket, settings } = this.attempt;
    const policy = POLICIES.holder(settings);
    const values = await this.attempt.reporting(() =>
      request(ticket.store, () => ticket.read(keys, maxBytes), policy),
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
  commit(step: Step): Promise<void> {
    return this.#steps.run(async () => {
      try {
        if (this.#commitError instanceof LockLostError) throw this.#commitError;
        const cause = this.#commitError ?? this.promises.unheeded?.error;
        if (cause) throw new LockCommitError("An earlier commit failed", 0, { cause });
        this.#checkHeld();
        const outcome = await this.#apply(step);
        if (outcome.status === "applied") return;
        this.attempt.emit({ type: "commitFailed", token: this.attempt.ticket.token, error: outcome.error });
        throw outcome.error;
      } catch (error) {
        this.#commitError ??= error as LockCommitError | LockLostError;
        if (step.release) await this.#giveUp({ dropMinHold: false });
        throw error;
      }
    });
  }

  /** The library's own, for work that has ended. It rejects only for a loss, of which the store alone judges. */
  deliver(step: Step): Promise<OutcomeUnderLease> {
    return this.#steps.run(() => this.#apply(step));
  }

  /** Gives the lease up to a releasing commit whose outcome is unknown, which goes on in the background. */
  leaveTo({ resend, error }: CommitOutcome & { status: "unknown" }): void {
    this.#enter("done");
    this.#release.retry(resend, error);
  }

  /** The work's own release. */
  release(): Promise<void> {
    return this.#steps.run(() => this.#giveUp({ dropMinHold: this.#isReservation }));
  }

  transfer(): Promise<string> {
    return this.#steps.run(async () => {
      const { ticket, settings } = this.attempt;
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
        ttl: settings.ttl,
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
    await this.#steps.run(() => this.#giveUp({ dropMinHold: false }));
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
    return this.#steps.run(() => this.#giveUp({ dropMinHold: this.#failureEndsRest, hadNoEffect }));
  }

  /** The work may still be running, so the lease is left to run out. Work that has `failed` gives up its minimum hold. */
  async abandon(why: string, failed = false): Promise<void> {
    if (this.#phase === "working") this.#keeper.lose(why);
    if (!failed || !this.#hasMinHold || this.#isPassedOn) return;
    await (this.#phase === "working" ? this.#dropMinHold() : this.#giveUp({ dropMinHold: true }));
  }

  get #isPassedOn(): boolean {
    return this.#phase === "done" || this.#phase === "transferred";
  }

  get #hasMinHold(): boolean {
    return this.#failureEndsRest && this.attempt.settings.minHold > 0;
  }

  /** Says when the next turn will end only where one holder follows another. */
  get #hold(): string | undefined {
    return this.capacity === 1
      ? describeHold(this.attempt.grantDelay + this.#release.held(), this.attempt.earlierHold)
      : undefined;
  }

  /** Only the work itself ends a reservation. With a limit, the minimum hold caps a rate, in which failures count too. */
  get #failureEndsRest(): boolean {
    return !this.#isReservation && this.capacity <= 1;
  }

  get #isReservation(): boolean {
    return this.attempt.ticket.isReservation;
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

  /** Work that ends well ends here, with its writes, its answers and the release in one step. */
  async #apply({ ahead, plan, release }: Step): Promise<OutcomeUnderLease> {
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
      hold: release ? this.#hold : undefined,
    });
    this.#keeper.expectsRelease = false;
    this.#countCommits();
    if (outcome.status === "lost") throw this.#keeper.lose(NOT_IN_STORE);
    return outcome;
  }

  async #giveUp(how: ReleaseOptions): Promise<void> {
    // Work that fails after its own release still gives back the minimum hold.
    const stillRests = how.dropMinHold && this.#hasMinHold;
    if (this.#isPassedOn || (this.#release.confirmed && !stillRests)) return;
    this.#enter("released");
    await this.#release.send({ ...how, hold: this.#hold }, () => this.#keeper.lose(RELEASED_BY_FORCE));
  }

  async #dropMinHold(): Promise<void> {
    const { ticket, settings } = this.attempt;
    const send = (): Promise<unknown> => ticket.dropMinHold();
    const since = stopwatch();
    await request(ticket.store, send, POLICIES.holder(settings)).catch(() => {
      ticket.store.cleanUp.add(send, () => since() < settings.ttl);
    });
  }
}
