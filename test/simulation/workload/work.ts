import { judgeCommitResult, planCommit } from "../model/commits.js";
import { judgeLeaseToken } from "../model/tokens.js";
import { chooseShape } from "./choices.js";

export const WORK_ERROR = new Error("the work failed");
export const WORK_RESULT = "the work's result";

/** What a holder does with its lease. It is careless on purpose: it may go on after its signal has aborted. */
export class Work {
  started = false;
  /** What `run` must go by, as it stood when the work returned. */
  #ending;

  constructor(claim) {
    const { run, client } = claim;
    Object.assign(this, { run, client, claim, random: run.world.random });
  }

  async insideRun(lease) {
    const { claim, random, run } = this;
    await this.#perform(lease, true);
    if (this.#mayCommit && !claim.givenUp && random.chance(0.12)) this.#commitUnheeded();
    const ending = { ownEnd: claim.givenUp, aborted: lease.signal.aborted, revoked: false };
    this.client.observe(() => {
      ending.revoked = run.ledger.revokedTokens.has(claim.token);
    });
    this.#ending = ending;
    claim.threw = random.chance(0.12);
    claim.mustBeDismissed = claim.threw && !claim.givenUp;
    claim.givenUp = true;
    if (claim.threw) throw WORK_ERROR;
    return WORK_RESULT;
  }

  async thenRelease(lease) {
    await this.#perform(lease, false);
    await this.#release();
    this.run.holders.delete(this.claim);
  }

  judgeRun({ value, error }) {
    const { claim, run } = this;
    const { ownEnd, aborted, revoked } = this.#ending;
    const check = (holds, problem) => claim.check(holds, "result of run", problem);
    if (claim.threw) {
      check(error === WORK_ERROR, `hid the work's error behind ${error}`);
    } else if (claim.unheeded?.error) {
      check(error === claim.unheeded.error, `gave ${error} for a failed commit that was not awaited`);
      run.history.count("outcome: run reported a commit that was not awaited");
    } else if (error) {
      const committed = claim.commits.filter(({ reported }) => reported === "done").length;
      check(error.code === "LOCK_LOST" && claim.warned, `rejected with ${error}`);
      check(!claim.isDone, "failed after a commit that released");
      check(error.committed === committed, `counted ${error.committed} commits of ${committed}`);
      check(!claim.calm || claim.undercut, "reported a loss that never was");
      if (committed) run.history.count("outcome: loss reported after a commit");
    } else {
      check(value === WORK_RESULT, `resolved to ${value}`);
      check(
        claim.isDone || !(aborted || (revoked && claim.calm && !ownEnd)),
        "resolved though the lease was lost",
      );
    }
    run.history.record(claim.name, `outcome: run ${claim.threw ? "threw" : (error?.code ?? "returned")}`);
    if (!claim.transferred) claim.judgeReleased({ isFinal: true });
    run.holders.delete(claim);
  }

  get #mayCommit() {
    return this.claim.capacity === 1 && this.claim.kind !== "batch";
  }

  async #perform(lease, insideRun) {
    const { claim, client, random, run } = this;
    const { longestWork, longHolds, transfers } = run.scenario;
    this.#begin(lease, insideRun);
    const writes = this.#mayCommit;
    // Long enough for the other keys of those who wait for it to look stalled.
    const worksFor = claim.worksFor ?? (random.chance(longHolds) && random.between(3500, 7000));
    if (worksFor) await client.process.sleep(worksFor);
    for (let steps = random.pick([0, 1, 1, 2, 3]); steps > 0; steps--) {
      // Some work outlasts the lease, which then depends on renewal.
      const longest = random.chance(0.06) ? Math.min(2 * claim.ttl, 4000) : longestWork;
      await client.process.sleep(random.between(0, longest));
      if (this.#signalAborted() && random.chance(0.5)) return;
      if (writes && random.chance(0.1)) await Promise.all([this.#commit(false), this.#commit(false)]);
      else if (writes && random.chance(0.7)) await this.#commit(false);
    }
    if (claim.kind === "batch" || claim.kind === "once") return;
    if (claim.kind === "lock" && random.chance(transfers)) await this.#transfer();
    else if (writes && random.chance(claim.reservation ? 0.15 : 0.4)) await this.#commit(true);
    else if (random.chance(claim.reservation ? 0.1 : 0.2)) await this.#release();
    if (writes && claim.givenUp && random.chance(0.1)) await this.#commit(false);
  }

  #begin(lease, insideRun) {
    const { claim, client, run } = this;
    this.started = true;
    this.lease = lease;
    claim.token = judgeLeaseToken(claim, lease.token);
    claim.leasedAt = client.process.now;
    claim.counterRead = Number(lease.value(claim.counter));
    client.observe(() => {
      run.holders.add(claim);
      run.history.record(
        claim.name,
        `outcome: ${claim.giver ? "adopted" : "granted"}`,
        `token ${lease.token}`,
      );
      // A batch may have had its followers' keys to read first.
      if (!claim.hasFollowers) claim.judgeDuration();
      if (insideRun) claim.judgeWorking();
    });
    const { signal } = lease;
    const onAbort = () => {
      claim.warned = true;
      client.observe(() => claim.judgeAbort(signal.reason));
    };
    if (signal.aborted) onAbort();
    else signal.addEventListener("abort", onAbort);
    this.#signalAborted();
  }

  #signalAborted() {
    const { aborted } = this.lease.signal;
    if (!aborted) this.client.observe(() => this.claim.judgeTrust());
    return aborted;
  }

  #commit(release) {
    const commit = planCommit(this.claim, { release, shape: chooseShape(this.run) });
    return this.#send(commit, (promise) => promise);
  }

  /** The library sees an `await` or a `then`, but not this way of watching. */
  #commitUnheeded() {
    this.claim.unheeded = planCommit(this.claim, { release: false, shape: chooseShape(this.run) });
    this.#send(this.claim.unheeded, (promise) => Promise.prototype.then.call(promise));
  }

  async #send(commit, watch) {
    const { claim, client, lease, run } = this;
    const { release, name, commands } = commit;
    const afterEnd = claim.givenUp;
    claim.givenUp ||= release;
    const { error } = await client.call(release ? "commit and release" : "commit", claim.name, name, () =>
      watch(lease.commit(commands, { release })),
    );
    commit.error = error;
    commit.isSettled = true;
    claim.isDone ||= release && !error;
    client.observe(() => {
      judgeCommitResult(run, claim, commit, error);
      if (error) claim.judgeSecrecy(error);
      if (afterEnd)
        claim.check(error && !commit.ran, "no stale commit", "committed after giving its lease up");
      if (release) claim.judgeReleased();
    });
  }

  async #release() {
    const { claim, client, lease } = this;
    claim.givenUp = true;
    claim.endsReservation = claim.kind === "step";
    const dispose = claim.kind === "lock" && this.random.chance(0.2);
    const { error } = await client.call("release", claim.name, "", () =>
      dispose ? lease[Symbol.asyncDispose]() : lease.release(),
    );
    client.observe(() => {
      claim.check(!error, "release", `rejected with ${error}`);
      if (!claim.transferred) claim.judgeReleased();
    });
  }

  async #transfer() {
    const { claim, client, lease, run } = this;
    const { ledger } = run;
    const askedAt = ledger.now;
    claim.transferring = true;
    const { value: text, error } = await client.call("transfer", claim.name, "", () => lease.transfer());
    claim.givenUp = claim.transferred = !error;
    client.observe(() => {
      run.history.record(claim.name, `outcome: transfer ${error?.code ?? "done"}`);
      if (error) {
        const known = error.code === "LOCK_LOST" || error.code === "LOCK_UNAVAILABLE";
        return claim.check(
          known && (!claim.calm || claim.undercut),
          "error class",
          `transfer rejected with ${error}`,
        );
      }
      const lasts = claim.ticket?.maybeUntil >= askedAt + claim.ttl;
      claim.check(lasts || claim.undercut || !claim.calm, "transfer", "left less than a ttl to adopt it in");
      run.transfers.push({ text, giver: claim });
    });
  }
}
