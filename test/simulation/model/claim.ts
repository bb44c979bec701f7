import { CREDENTIAL } from "../world/process.js";
import { EXCUSES } from "./excuses.js";
import { NOTES_LAST } from "./rules.js";
import { counterKey } from "./values.js";

/** A shorter lease can run out on a sound network, over a lost reply and a NOSCRIPT. */
const STURDY_TTL = 400;
/** Room for a lost reply, its resend and a NOSCRIPT. */
const HICCUP = 300;
/** A client's clocks run up to 1% fast or slow, and its timers a little late. */
const DRIFT = 1.02;
/** A call ends within its `wait`, one `timeout` and this. */
const LAST_SECOND = 1000;
const TIMEOUTS_TO_ADOPT = 5;
/** A failed release is sent again after a short pause, and from then on after one silent try and a long pause. */
const RETRY_GAPS = { first: 500, later: 6500 };
/** Longer than a fault can hold up a waiter's polls. */
const RECENT = 12_000;

const DEFAULT_WISH = {
  kind: "lock",
  ttl: STURDY_TTL,
  wait: 0,
  minHold: 0,
  maxHold: Infinity,
  deadline: Infinity,
};

/** One call that asks for a lock, and the lease that it may get. Judges what the caller sees of both. */
export class Claim {
  /** That of its ticket, and 0 until the caller has a lease. */
  token = 0;
  /** For each of its grants, by the token that the work would get. */
  ticketTokens = new Map();
  commits = [];
  threw = false;
  /** The caller has begun to release or transfer. */
  givenUp = false;
  /** A commit that releases has succeeded. */
  isDone = false;
  /** The lease's abort event has fired. */
  warned = false;
  /** When the network did something to one of its requests. */
  #faultsAt = [];
  /** What the store has told it: the statuses of its effects, the tokens of its reservation, and under `once` its grants or why it needs none. */
  outcomes = [];
  tokens = [];
  grants = [];
  news = [];
  /** The commit that stored its result, which a failover may have taken back since. */
  resultCommit;
  /** The holders who took its input along, and those whose work got it. */
  takenBy = [];
  servedBy = [];
  /** What its work has done for the orders of a transaction. */
  runs = [];
  runsInCommits = 0;
  /** How many commits with its input in them have found a changed value. */
  differences = 0;
  #isListening = true;
  /** A reply that ends the wait, and that came while the call was listening. */
  #heard;
  #settledAt = -Infinity;
  /** Its call has ended, and may have left something to give back. */
  #isLeftOver = false;

  /** `wish` has places, capacity, counterPlace, the call's options, its `kind`, and for an adoption the giver. */
  constructor(run, client, wish) {
    const name = `${client.process.name}.${run.claimsByName.size + 1}`;
    Object.assign(this, DEFAULT_WISH, { run, client, name, startedAt: client.process.now }, wish);
    this.counter = counterKey(wish.counterPlace);
    this.timeToDeadline = this.deadline - client.process.wallTime();
    run.claimsByName.set(this.name, this);
  }

  check(holds, rule, problem) {
    this.run.history.check(holds, rule, this.name, problem);
  }

  /** With one of the `EXCUSES`, a failure is counted under `problem` and is no violation. */
  checkUnless(excuse, holds, rule, problem, detail) {
    if (!holds && excuse) this.run.history.excuse(this.name, excuse, problem);
    else this.check(holds, rule, detail ? `${problem} (${detail})` : problem);
  }

  /** The store lost something after this call began. */
  get metLoss() {
    return this.run.ledger.loss.at >= this.startedAt;
  }

  /** So the store may have undone what it did for this call, as long as nobody had been told. `Told` judges that. */
  get metFailover() {
    return this.metLoss && Boolean(this.run.failovers);
  }

  /** Any other loss may have taken back what callers were told. */
  get excuseForLoss() {
    return this.run.ledger.excuseSince(this.startedAt);
  }

  /** Why the store may have forgotten that this call has been here before. */
  get excuseForRepeat() {
    return this.hadStaleCopy ? EXCUSES.lateCopy : this.excuseForLoss;
  }

  /** Its process has met nothing worse than an occasional lost reply, and is not up against a limit of its own. */
  get wellConnected() {
    const { troubledUntil, process } = this.client;
    const held = process.now - (this.leasedAt ?? process.now);
    const hasTime = process.wallTime() < this.deadline - STURDY_TTL && held < 0.9 * this.maxHold - STURDY_TTL;
    return troubledUntil < this.startedAt && this.ttl >= STURDY_TTL && hasTime;
  }

  /** It has no excuse for any failure. */
  get calm() {
    return this.wellConnected && !this.metLoss;
  }

  get faultless() {
    return this.calm && this.client.hiccupAt < this.startedAt;
  }

  get runsSteadily() {
    const { pausedUntil, stepsClock, process } = this.client;
    return pausedUntil < this.startedAt && !stepsClock && !process.dead;
  }

  /** One lost request, however it was lost, is no excuse for a waiter. */
  get mustKeepPlace() {
    const recentFaults = this.#faultsAt.filter((at) => at > this.run.world.clock.now - RECENT);
    const isWaiting = this.#isListening && !this.token && !this.batchToken;
    return this.calm || (isWaiting && this.runsSteadily && !this.metLoss && recentFaults.length < 2);
  }

  /** Its work has failed. Under a limit, the minimum hold caps a rate, and stays even then. */
  get forfeitsMinHold() {
    const hasLimit = this.capacity > 1 && this.capacity < Infinity;
    return (this.threw || Boolean(this.unheeded?.error)) && !this.isDone && !hasLimit;
  }

  /** The wait stops short of a deadline. */
  get earliestEndOfWait() {
    const allowed = Math.max(this.timeToDeadline / 2, this.timeToDeadline - 1000) * 0.95;
    return this.startedAt + (this.runsSteadily ? Math.min(this.wait, allowed) / DRIFT - HICCUP : 0);
  }

  get ticket() {
    return this.run.ledger.lease(this, this.token);
  }

  get live() {
    return Boolean(this.ticket?.mayLive(this.run.ledger.now));
  }

  /** Why its lease may have ended in a way that it cannot know until it next asks. */
  get undercut() {
    return this.excuseForLoss || (this.run.ledger.revokedTokens.has(this.token) && EXCUSES.force);
  }

  noteFault(fault) {
    const { now } = this.run.world.clock;
    if (fault === "request hangs") this.hungAt = now;
    this.#faultsAt.push(now);
  }

  noteSent({ action, intent, token }) {
    const { now } = this.run.world.clock;
    if (this.#isLeftOver) this.client.gaveBackAt = now;
    // The work of a transaction sees no lease.
    if (this.order && token) this.token ||= token;
    if (action === "release" || intent === "withdraw") this.stopListening();
  }

  stopListening() {
    this.#isListening = false;
  }

  /** A reply has reached the process intact. */
  noteReply({ status, ttl, commit, nonce }) {
    const { world, madeAt } = this.run;
    // The library cannot see the SDK's resends, so a grant's term counts from the first copy.
    const took = world.clock.now - madeAt.get(nonce);
    if (status === "answered") this.hasReceivedAnswer = true;
    // A place in the queue, or the news that its ticket has ended, settles all the tries that were made until then.
    if (!this.#isListening || madeAt.get(nonce) < this.#settledAt) return;
    if (status === "queued" || status === "ended") this.#settledAt = world.clock.now;
    if (status === "taken") this.followsSince ??= world.clock.now;
    if (took > this.client.timeout && status !== "queued")
      this.run.history.count("outcome: a late reply came");
    if (commit) commit.wasAnswered ||= status === "done" && !commit.isSettled;
    else if (
      /^(busy|answered|mismatch|missing|reserved)$/.test(status) ||
      (status === "held" && took < 0.8 * ttl - HICCUP)
    )
      this.#heard = status;
  }

  /** Hears of each request that asks the store for a stretch of time. */
  noteTerm({ ttl, status, action }) {
    const { now } = this.run.world.clock;
    const isGranted = status === (action === "renew" ? "done" : "held");
    this.contactAt = now;
    if (isGranted) this.confirmedAt = now;
    const mayBeTrimmed = Math.min(this.deadline, this.maxHold) < Infinity && ttl < this.ttl;
    this.check(ttl === this.ttl || mayBeTrimmed, "ttl", `asked for ${ttl} ms instead of ${this.ttl}`);
    if (this.client.troubledUntil >= this.startedAt || this.transferring || !isGranted) return;
    const pastDeadline = this.client.process.wallTime() + ttl - (this.deadline + 1000);
    this.check(pastDeadline <= HICCUP, "deadline", `its lease ends ${pastDeadline} ms too late`);
    const pastMaxHold = now + ttl - ((this.leasedAt ?? now) + this.maxHold);
    this.check(pastMaxHold <= HICCUP, "maxHold", `its lease ends ${pastMaxHold} ms too late`);
  }

  judgeAbort({ code, message }) {
    const { history } = this.run;
    history.record(this.name, "outcome: signal aborted", message);
    this.check(code === "LOCK_LOST", "signal", `aborted with ${code}`);
    const mayBeDismissed =
      this.threw ||
      ((this.unheeded || this.writes) && this.commits.some(({ fails, foundChange }) => fails || foundChange));
    this.check(
      !this.calm || this.undercut || mayBeDismissed,
      "no needless loss",
      "lost its lease for no reason",
    );
    if (message.includes("maxHold")) history.count("outcome: lease ended at maxHold");
  }

  /** The work looked at its signal, which had not aborted. */
  judgeTrust() {
    const { now } = this.run.world.clock;
    this.run.told.noteHolding(this);
    this.judgeWorking();
    this.check(now < this.confirmedAt + this.ttl, "work under a lease", "trusted its lease for over a ttl");
    this.check(now < this.leasedAt + this.maxHold * DRIFT, "maxHold", "was told to go on past it");
    if (this.wellConnected && Math.min(this.deadline, this.maxHold) === Infinity) {
      this.check(
        now < this.contactAt + this.ttl / 3 + HICCUP,
        "renewal",
        "did not renew in a third of its ttl",
      );
      this.check(!(now > this.renewalRefusedAt + HICCUP), "signal", "ignored a refused renewal");
    }
  }

  judgeWorking() {
    this.checkUnless(this.undercut, this.live, "work under a lease", "worked on without a lease");
  }

  /** A claim that conflicts with this one was granted. */
  judgeWarned(successor) {
    const { world, history } = this.run;
    const { process, pausedUntil } = this.client;
    if (this.givenUp || process.dead || this.live) return;
    if (this.warned) return history.count("outcome: signal came before the next holder");
    // A process that was paused learns when it looks at its signal, or else at its next renewal.
    const wasPaused = world.clock.now < pausedUntil + this.ttl / 3 + this.run.scenario.slack;
    const excuse = this.undercut || (wasPaused && EXCUSES.pausedHolder);
    this.checkUnless(excuse, false, "signal", "next holder came before the signal", successor.name);
  }

  /** The store is handing the lock on. */
  judgeDismissed() {
    if (!this.mustBeDismissed) return;
    this.check(this.warned, "signal", "its work threw, and the lock was handed on without a signal");
    this.run.history.count("outcome: thrown work's signal aborted first");
  }

  /** The call gave no lease. */
  judgeDenial(outcome) {
    const { history, ledger } = this.run;
    history.record(this.name, `outcome: ${this.giver ? "adopt" : this.kind} ${outcome}`);
    const check = (holds, problem) => this.check(holds, "error class", problem);
    if (outcome === "LOCK_BUSY") {
      const earliest = this.foundQueueFull ? this.startedAt : this.earliestEndOfWait;
      check(this.refusal?.at >= earliest, "is busy, though the store did not say so at the end of its wait");
    } else if (outcome === "LOCK_UNAVAILABLE") {
      // What a lost reply gave, a reservation or a result, can be gone before the resend. The caller must ask anew.
      const wasOver = this.wasToldEnded && this.tokens.length + this.news.length > 0;
      if (wasOver) history.excuse(this.name, EXCUSES.lostReply, "what it gave was gone before the resend");
      else check(!this.calm, "found the store unavailable, though it answered");
      const isIgnored = this.#heard && this.runsSteadily && this.deadline === Infinity;
      check(!isIgnored, `found the store unavailable, though "${this.#heard}" came`);
    } else if (outcome === "LOCK_LOST") {
      // `run` also says so when its process slept through the lease before the work could start.
      const wasTold = this.wasToldRevoked || this.outcomes.includes("lost");
      check(this.giver || wasTold || !this.calm, "lost a lease that it never had");
    } else {
      check(outcome === "cancelled", `rejected with ${outcome}`);
    }
    this.judgeDuration();
    // An adoption can be ended by force before its resend, and then its other keys run out by themselves.
    const left = ledger.tickets.get(this);
    const isReserved = this.reservation && left?.held && !left.mayLive(ledger.now);
    if (this.calm)
      this.check(!left || left.broken || isReserved, "leaves the queue", "gave up and left its ticket");
    else this.#expectRetries(() => ledger.tickets.get(this));
  }

  /** Its wait is over, one way or another. */
  judgeDuration() {
    if (!this.runsSteadily) return;
    const allowed = this.wait + (this.giver ? TIMEOUTS_TO_ADOPT : 1) * this.client.timeout + LAST_SECOND;
    const took = (this.run.world.clock.now - this.startedAt) * this.client.process.rate;
    this.check(took <= allowed, "bounded wait", `took ${took} ms over a wait of ${this.wait}`);
  }

  /** The lease was released by the work or, which `isFinal`, after it. */
  judgeReleased({ isFinal = false } = {}) {
    if (!this.calm) return this.#expectRetries(() => this.ticket);
    this.check(!this.live, "release", "its lease outlived its release");
    if (this.endsReservation) this.check(!this.ticket, "reservation", "outlived the release by its step");
    if (isFinal && this.forfeitsMinHold && !this.reservation)
      this.check(!this.ticket, "minHold", "its work failed, and the lock stayed taken");
    else if (this.threw && this.ticket && this.capacity > 1 && !this.reservation)
      this.run.history.count("outcome: a throw under a limit kept its minimum hold");
  }

  /**
   * For as long as the lease that it tried to give back lasts, its process must go on trying to give something back,
   * and then stop. Once the store answers, all of it goes.
   */
  #expectRetries(ticketOf) {
    const { client, run } = this;
    const { clock } = run.world;
    // An input may stay in the inbox for longer than any lease.
    const longest = Math.max(this.ttl, this.minHold, this.batch ? NOTES_LAST / 2 : 0);
    // It joins the pace of any retries that are under way.
    const firstGap = clock.now <= client.retriesUntil ? RETRY_GAPS.later : RETRY_GAPS.first;
    this.#isLeftOver = true;
    const retriesUntil = client.process.now + longest * DRIFT + RETRY_GAPS.later;
    client.retriesUntil = Math.max(client.retriesUntil, retriesUntil);
    // A late copy can make a lease last longer than its holder can know.
    const left = ticketOf()?.held ? ticketOf().surelyUntil - run.ledger.now : 0;
    const lastsUntil = clock.now + Math.min(left, this.ttl / DRIFT);
    const expectRetry = (since, gap) =>
      clock.after(gap, () => {
        if (!this.runsSteadily || this.metLoss || clock.now >= lastsUntil) return;
        const hasRetried = client.gaveBackAt > since;
        if (!ticketOf()?.surelyLives(run.ledger.now))
          return hasRetried && run.history.count("outcome: release got through in the background");
        this.check(hasRetried, "release", "failed, and was not tried again");
        const isBack = client.hiccupAt < clock.now - RETRY_GAPS.later - HICCUP;
        this.check(!isBack, "release", "was not given back, though the store answers");
        expectRetry(clock.now, RETRY_GAPS.later);
      });
    if (lastsUntil > clock.now) expectRetry(clock.now, firstGap);
  }

  judgeSecrecy(error) {
    const text = `${error.message} ${error.reason} ${error.cause?.message}`;
    const secret = [CREDENTIAL, "EVAL", ...this.run.claimsByOwner.keys()].find((word) => text.includes(word));
    this.check(!secret, "error text", `"${text}" gives away ${secret}`);
  }
}
