import { LockCommitError, type LockError, LockLostError } from "../../base/errors.js";
import { Limiter } from "../../base/limiter.js";
import type { Place } from "../../base/places.js";
import { stopwatch } from "../../base/time.js";
import type { CommitPlan } from "../../commit/plan.js";
import { Seen } from "../../commit/seen.js";
import { request } from "../../store/request.js";
import type { Grant, StoredValue } from "../replies.js";
import { fencingTokenOf } from "../replies.js";
import type { ReleaseOptions, Ticket } from "../ticket.js";
import { describeHold, type Pace } from "../wait/hand-off.js";
import type { Unapplied } from "./commits.js";
import { type OutcomeUnderLease, sendCommit } from "./commits.js";
import { Keeper, NOT_IN_STORE, RELEASED_BY_FORCE } from "./keeper.js";
import type { CommitParts, PreparedCommit } from "./prepare-commit.js";
import { prepareCommit } from "./prepare-commit.js";
import type { Termed } from "./term.js";
import { encodeTransfer } from "./transfer.js";
import { Promises } from "./watched.js";

/**
 * A lease is "working" until it is given up, whether or not the store hears of that. It may be lost meanwhile.
 * "done" means that a commit has released it, so no later loss is reported.
 */
type Phase = "working" | "released" | "done" | "transferred";

/** The store's reply, with what the wait for it has shown. */
export type TimedGrant = Termed<Grant> & { pace?: Pace };

/** How a held lock ends: what has become of the work, and a feature's last writes and answers. `run` has none. */
export interface Ending extends CommitParts {
  /**
   * "releases": it has asked for the release itself. "returned": it is done. "failed": it has returned a failure.
   * "threw": parts of it may still run. "abandoned": all of it may, so the lease is left to run out.
   */
  work: "releases" | "returned" | "failed" | "threw" | "abandoned";
  /** For the hook: the work has refused its request. */
  hadNoEffect?: boolean;
  /** For abandoned work: what its signal says, and whether it gives up its minimum hold. */
  why?: string;
  hasFailed?: boolean;
  /** For a last commit that does no harm if it lands twice: what to go on sending where it is not applied. */
  insistOn?(outcome: Unapplied): CommitParts;
}

const APPLIED = { status: "applied" } as const;

/** Has a lock from its grant to its end: it renews, commits, and releases or transfers. */
export class Holder {
  /** For fencing. It is the ticket's, unless the store has drawn a later one for this lease. */
  readonly token: number;
  readonly capacity: number;
  readonly ticket: Ticket;
  /** Of the keys to read, at the grant. */
  readonly values: readonly StoredValue[];
  readonly promises = new Promises();
  /** Of the first commit of the work's that failed. */
  commitError: LockCommitError | LockLostError | undefined;

  readonly #pace: Pace | undefined;
  readonly #keeper: Keeper;
  readonly #seen: Seen;
  readonly #held = stopwatch();
  /** Commits, transfers and releases go one at a time, in the order of the calls. */
  readonly #inOrder = new Limiter(1);
  #phase: Phase = "working";
  #lastCommitNumber: number;
  #commitsApplied = 0;
  #isReleaseConfirmed = false;
  /** Once asked for, it stays so in every later release. */
  #dropsMinHold = false;
  /** The one release that is still tried in the background. */
  #pendingRelease: object | undefined;

  constructor(ticket: Ticket, grant: TimedGrant) {
    ticket.token = grant.token;
    this.token = ticket.leaseToken = fencingTokenOf(grant);
    ticket.emit({ type: "acquired", token: this.token, waited: ticket.waited(), requests: ticket.requests });
    this.capacity = grant.capacity;
    this.ticket = ticket;
    this.values = grant.values;
    this.#pace = grant.pace;
    this.#keeper = new Keeper(ticket, grant.term);
    this.#seen = new Seen(ticket.settings.read, grant.values as (string | null)[]);
    this.#lastCommitNumber = grant.commits;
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

  /** A commit of the work's has changed something, or may have. */
  get hasCommitted(): boolean {
    const failed = this.commitError;
    return this.#commitsApplied > 0 || (failed instanceof LockCommitError && failed.applied !== 0);
  }

  /** Reads more places: the first of them, as many as fit in `maxBytes`. */
  async read(places: readonly Place[], maxBytes: number): Promise<StoredValue[]> {
    const { ticket } = this;
    const values = await ticket.request(() => ticket.read(places, maxBytes), ticket.urgently);
    if (values === "lost") throw this.#keeper.lose(NOT_IN_STORE);
    return values;
  }

  /** The work's own commit. After one that fails, it commits no more. */
  commit(prepared: PreparedCommit): Promise<void> {
    return this.#inOrder.run(async () => {
      try {
        if (this.commitError instanceof LockLostError) throw this.commitError;
        const cause = this.commitError ?? this.promises.unheeded?.error;
        if (cause) throw new LockCommitError("An earlier commit failed", 0, { cause });
        this.#checkHeld();
        const expectations = this.#seen.expectedBy(prepared.plan);
        const outcome = await this.#land({ ...prepared, plan: { ...prepared.plan, expectations } });
        if (outcome.status === "applied") return;
        this.ticket.emit({ type: "commitFailed", token: this.token, error: outcome.error });
        throw outcome.error;
      } catch (error) {
        this.commitError ??= error as LockCommitError | LockLostError;
        if (prepared.release) await this.#release({ dropMinHold: false });
        throw error;
      }
    });
  }

  /** A feature's commit before its last. It rejects only for a loss, of which the store alone judges. */
  write(parts: CommitParts): Promise<OutcomeUnderLease> {
    return this.#inOrder.run(() => this.#land(prepareCommit(this.ticket, parts, { release: false })));
  }

  transfer(): Promise<string> {
    return this.#inOrder.run(async () => {
      this.#checkHeld();
      await this.#keeper.renewInFull();
      this.#checkHeld();
      this.#enter("transferred");
      const { owner, token, paths, store, settings } = this.ticket;
      const { capacity, token: fence } = this;
      return encodeTransfer({
        prefix: store.prefix,
        owner,
        token,
        capacity,
        ttl: settings.ttl,
        paths,
        fence,
      });
    });
  }

  /** The outcome is that of the last commit of work that has returned. Any other ending is "applied", and never rejects. */
  async end(ending: Ending): Promise<OutcomeUnderLease> {
    const { work, writes, expectations, answers } = ending;
    const hasParts = writes?.length || expectations?.length || answers?.length;
    const last = hasParts ? prepareCommit(this.ticket, ending, { release: true }) : undefined;
    if (work === "returned") return this.#endReturned(last, ending);
    await (work === "abandoned" ? this.#abandon(ending) : this.#letGo(last, ending));
    return APPLIED;
  }

  /** Rejects if the work was not done under the lease, or a commit went unheeded. If `last` is not applied, the lease goes on. */
  async #endReturned(last: PreparedCommit | undefined, ending: Ending): Promise<OutcomeUnderLease> {
    try {
      await this.promises.settle();
      if (last) {
        // Work that has heard of a loss may have stopped half way, even where the store would still take its commit.
        this.signal.throwIfAborted();
        return await this.#inOrder.run(() => this.#landLast(last, ending));
      }
    } catch (error) {
      await this.#letGo(undefined, { work: "threw" });
      throw error;
    }
    await this.#inOrder.run(() => this.#release({ dropMinHold: false }));
    if (this.#phase !== "done" && this.loss) throw this.loss;
    return APPLIED;
  }

  /** For work that has failed, or releases by itself. */
  #letGo(last: PreparedCommit | undefined, { work, hadNoEffect }: Ending): Promise<void> {
    if (work === "threw") this.#dismissWork();
    const dropMinHold =
      work === "releases" ? Boolean(this.ticket.kind.keepsMinHold) : this.#failureDropsMinHold;
    return this.#inOrder.run(async () => {
      // The answers that tell of a failure go out if they can. The release follows if they cannot.
      if (last) await this.#land(last).catch(() => {});
      await this.#release({ dropMinHold, hadNoEffect });
    });
  }

  /** Parts of failed work may still run, and must hear of the end before the next holder starts. */
  #dismissWork(): void {
    this.#keeper.noticeExpiry();
    if (!this.#isPassedOn) this.#keeper.abort("its work has failed");
  }

  async #abandon({ why = "its work was abandoned", hasFailed }: Ending): Promise<void> {
    if (this.#phase === "working") this.#keeper.lose(why);
    if (!hasFailed || !this.#hasDroppableMinHold || this.#isPassedOn) return;
    if (this.#phase !== "working") return this.#release({ dropMinHold: true });

    const { ticket } = this;
    const send = (): Promise<unknown> => ticket.renew({ ttl: 0, dropMinHold: true });
    const since = stopwatch();
    await request(ticket.store, send, ticket.urgently).catch(() => {
      ticket.store.outage.whenBack(send, () => since() < ticket.settings.ttl);
    });
  }

  async #landLast(commit: PreparedCommit, { insistOn }: Ending): Promise<OutcomeUnderLease> {
    const first = await this.#land(commit);
    if (first.status === "applied" || !insistOn) return first;

    const again = prepareCommit(this.ticket, insistOn(first), { release: true });
    // A store that answers is asked again at once, since the process may be frozen as soon as it has answered.
    const last = first.status === "unknown" ? first : await this.#land(again);
    if (last.status === "applied") return last;
    this.#enter("done");
    this.#releaseInBackground(last.error, async () => {
      // A new number each time, or the store would repeat its refusal from the receipt.
      const options = { number: ++this.#lastCommitNumber, release: true, dropMinHold: false };
      const reply = await this.ticket.commit(again.plan, options);
      if (reply.status === "done" ? reply.failure : reply.status !== "lost") throw last.error;
    });
    return last;
  }

  /** Lands writes and answers in one step, and with `release` ends the lease in that step too. */
  async #land({ ahead, plan, release }: PreparedCommit): Promise<OutcomeUnderLease> {
    for (const part of ahead) {
      const sent = await this.#send(part, false);
      if (sent.status === "applied") continue;
      const error = new LockCommitError("The answers could not be stored", 0, { cause: sent.error });
      return { status: "failed", error };
    }
    const outcome = await this.#send(plan, release);
    if (release && outcome.status === "applied") {
      this.#enter("done");
      this.#confirmRelease();
    }
    return outcome;
  }

  async #send(plan: CommitPlan, release: boolean): Promise<OutcomeUnderLease> {
    this.#keeper.expectsRelease = release;
    const outcome = await sendCommit(this.ticket, plan, {
      number: ++this.#lastCommitNumber,
      release,
      dropMinHold: this.ticket.kind.keepsMinHold ?? false,
      holdHint: release ? this.#holdHint : undefined,
    });
    this.#keeper.expectsRelease = false;
    if (outcome.status === "applied") this.#commitsApplied++;
    this.#countCommits();
    if (outcome.status === "lost") throw this.#keeper.lose(NOT_IN_STORE);
    return outcome;
  }

  /** Never rejects. */
  async #release(how: ReleaseOptions): Promise<void> {
    // Work that fails after its own release still gives back the minimum hold.
    const mustDropMinHold = how.dropMinHold && this.#hasDroppableMinHold;
    if (this.#isPassedOn || (this.#isReleaseConfirmed && !mustDropMinHold)) return;
    this.#enter("released");
    this.#dropsMinHold ||= how.dropMinHold;
    const { ticket } = this;
    const holdHint = this.#holdHint;
    const send = () => ticket.release({ ...how, holdHint, dropMinHold: this.#dropsMinHold });
    try {
      if ((await request(ticket.store, send, ticket.urgently)) === "lost")
        this.#keeper.lose(RELEASED_BY_FORCE);
      this.#confirmRelease();
    } catch (error) {
      this.#releaseInBackground(error as LockError, send);
    }
  }

  /** Reports a request that was to end the lease and failed, and repeats it while the store may still have the lease. */
  #releaseInBackground(error: LockError, send: () => Promise<unknown>): void {
    const { settings, emit, store } = this.ticket;
    emit({ type: "releaseFailed", token: this.token, error });
    const since = stopwatch();
    this.#pendingRelease = send;
    store.outage.whenBack(
      () => send().then(() => this.#confirmRelease()),
      () => this.#pendingRelease === send && (since() < settings.ttl || this.#held() < settings.minHold),
    );
  }

  #confirmRelease(): void {
    this.#pendingRelease = undefined;
    if (!this.#isReleaseConfirmed)
      this.ticket.emit({ type: "released", token: this.token, held: this.#held() });
    this.#isReleaseConfirmed = true;
  }

  get #isPassedOn(): boolean {
    return this.#phase === "done" || this.#phase === "transferred";
  }

  /** With a limit, the minimum hold caps a rate, in which failures count too. */
  get #failureDropsMinHold(): boolean {
    return !this.ticket.kind.keepsMinHold && this.capacity <= 1;
  }

  get #hasDroppableMinHold(): boolean {
    return this.#failureDropsMinHold && this.ticket.settings.minHold > 0;
  }

  /** How long this hold took, for the waiter after the next. Only where one caller holds at a time. */
  get #holdHint(): string | undefined {
    return this.capacity === 1 ? describeHold(this.#held(), this.#pace) : undefined;
  }

  #enter(phase: Phase): void {
    this.#keeper.noticeExpiry();
    this.#keeper.stop();
    this.#phase = phase;
  }

  #checkHeld(): void {
    this.#keeper.noticeExpiry();
    if (this.loss) throw this.loss;
    if (this.#phase === "working") return;
    const error = new LockLostError(
      `The lease was ${this.#phase === "transferred" ? "transferred" : "released"}`,
    );
    throw Object.assign(error, { committed: this.#commitsApplied });
  }

  #countCommits(): void {
    if (this.loss) this.loss.committed = this.#commitsApplied;
  }
}
