// Judges `transaction` by what became of each order's writes, and by what its caller was told.
import { resultKey } from "../wire.js";
import { hasExcuse, judgeMissingResult } from "./batch.js";
import { Claim } from "./claim.js";
import { judgeSerial, wereTrueTogether } from "./values.js";

/** So many of an input's batches may write nothing before its call fails. After some of them it is served alone. */
const FAILURES = { inAll: 5, beforeAlone: 2 };
/** An input returns to its caller when its commit has found a change so many times. */
const DIFFERENCES = 3;
/** Before such an input is offered again. */
const LONGEST_PAUSE = 500;

/** One call of a transaction. Each of its offers is a claim of its own, under the same name. */
export class Order {
  /** Each run of the work on it: its `mark`, its `holder`, what it `reads`, and what it `sets` and `adds`. */
  runs = [];
  /** Those whose writes landed, whatever a rollback did to them. */
  landings = [];
  /** What its caller was told, if that rules any write out. */
  ruledOutBy;
  /** Its offers that surely and maybe ended with a failed batch, and not over changed values. */
  #failures = { surely: 0, maybe: 0 };
  /** The result that its request surely had when the call began. */
  #resultAtStart;

  /** `flaw` is what makes it fail, if anything. Under `once`, `request` has its `id`, `item` and `keep`. */
  constructor(run, client, wish, { flaw, request }) {
    this.wish = { ...wish, kind: "transaction", order: this };
    this.offers = [new Claim(run, client, this.wish)];
    this.name = this.offer.name;
    this.key = `data:order:${this.name}`;
    this.flaw = flaw;
    this.request = request && { ...request, name: `${wish.batchName} ${request.id}` };
    this.startedAt = this.offer.startedAt;
    this.#resultAtStart = this.storedResult.surely;
    this.beganAtStoreTime = run.ledger.now;
  }

  get offer() {
    return this.offers.at(-1);
  }

  /** The entry of `ledger.results` for its request. */
  get storedResult() {
    const { results, now } = this.offer.run.ledger;
    const result = results.get(this.request?.name);
    return {
      maybe: now <= result?.until ? result : undefined,
      surely: now < result?.until && !result.doubtful ? result : undefined,
    };
  }

  /** The claim of an owner id that has not been seen before. */
  offerFor({ madeAt, request }) {
    const previous = this.offer;
    if (!previous.owner) return previous;
    const { run, client, name } = previous;
    const check = (holds, problem) => previous.check(holds, "transaction", problem);
    const mayHaveReturned = previous.differences >= DIFFERENCES;
    const mayHaveFailed = hasExcuse(previous);
    check(mayHaveReturned || mayHaveFailed, "was offered again, though nothing had befallen its batch");
    const failures = this.#failures;
    failures.surely += Number(!mayHaveReturned);
    failures.maybe += Number(mayHaveFailed);
    check(failures.surely < FAILURES.inAll, "is offered without end");
    const maxSize = request.maxSize === 1 && failures.maybe >= FAILURES.beforeAlone ? 1 : previous.maxSize;
    check(maxSize === 1 || failures.surely < FAILURES.beforeAlone, "may fail the batches of others again");
    run.history.record(name, `outcome: transaction offered again${mayHaveReturned ? " after changes" : ""}`);
    if (maxSize === 1) run.history.count("outcome: transaction served alone");
    previous.stopListening();
    previous.judgeReleased();
    // It has only the rest of its wait then, which `judgeChanging` judges as a whole.
    const wait = mayHaveReturned ? Math.min(this.wish.wait, request.waitLeft + 1) : this.wish.wait;
    this.offers.push(new Claim(run, client, { ...this.wish, name, startedAt: madeAt, maxSize, wait }));
    return this.offer;
  }

  checkAtMostOnce(holds, problem, detail) {
    const excuse = this.offers.map(({ excuseForRepeat }) => excuseForRepeat).find(Boolean);
    this.offer.checkUnless(excuse, holds, "at most once", problem, detail);
  }

  /** The work of `holder` got this order. Returns the run, in which the work notes its writes. */
  noteRun(holder, { reads, onlyLooks }) {
    const offer = this.offers.findLast((each) => each === holder || each.takenBy.includes(holder));
    holder.check(offer, "transaction", `worked on ${this.name}, whom it had not taken`);
    const mark = `${this.name}/${this.runs.length + 1}`;
    const run = { mark, holder, offer, order: this, onlyLooks, reads, sets: {}, adds: {} };
    this.runs.push(run);
    holder.runs.push(run);
    return run;
  }

  /** `outcome` is an error's code, or "cancelled". */
  ruleOut(outcome) {
    this.ruledOutBy = outcome;
    // What a failover undid, nobody had been told of.
    const { failovers, ledger } = this.offer.run;
    const isWritten = failovers ? ledger.orders.has(this) : this.landings.length;
    this.checkAtMostOnce(!isWritten, "an order was written though its caller was told otherwise", outcome);
  }

  #record(outcome) {
    this.offer.run.history.record(this.name, `outcome: transaction ${outcome}`);
  }

  /** The landings of its request that may have been stored at some time during this call. */
  get #firsts() {
    const { ledger } = this.offer.run;
    const mayBeStored = ({ until }) => until >= this.beganAtStoreTime || ledger.loss.kind;
    return ledger.pastResults.filter((result) => result.name === this.request?.name && mayBeStored(result));
  }

  /** For an outcome of the work itself. A repeat must not be told "sold out" of the unit that it has bought. */
  #judgeOwnVerdict() {
    const isRepeat = this.#resultAtStart && this.#resultAtStart === this.storedResult.surely;
    const hadResult = isRepeat && !this.offers[0].metLoss;
    this.offer.check(!hadResult, "request once", "got a verdict of its own, though its request had a result");
  }

  #judgeReads({ mark, reads }) {
    const isTrue = wereTrueTogether(this.offer.run.ledger, reads, this.startedAt);
    this.offer.check(isTrue, "serializable", `${mark} rests on ${JSON.stringify(reads)}, which was never so`);
  }

  #noteKept({ order, mark }) {
    const isKept = ({ orders }) => orders.get(order)?.includes(`${mark};`);
    this.offer.run.told.note(this.offer, "order kept", `${mark} is written`, isKept);
  }

  judgeResult({ mark }) {
    const { offer } = this;
    const own = this.runs.find((each) => each.mark === mark);
    if (!own) return this.#judgeReplay(mark);
    if (own.onlyLooks) {
      this.#record("only looked");
      return this.#judgeReads(own);
    }
    offer.check(this.landings.includes(own), "exactly once", `got the result ${mark} without its writes`);
    this.#noteKept(own);
    this.#record(`${own.holder === offer ? "holder" : "follower"} served`);
    const hadDeadHolder = this.offers.some(({ takenBy }) =>
      takenBy.some(({ client }) => client.process.dead),
    );
    if (hadDeadHolder && this.offers.length > 1) this.#record("outlived its holder");
  }

  #judgeReplay(mark) {
    const first = this.#firsts.find(({ landing }) => landing.mark === mark)?.landing;
    const isOwn = first && first.order.request.item === this.request.item;
    this.offer.check(isOwn, "own answer", `got the result ${mark}, which is not that of its request`);
    if (!first) return;
    this.#noteKept(first);
    this.#record("replayed");
    if (this.offers.some((offer) => offer === first.holder || offer.takenBy.includes(first.holder)))
      this.#record("replayed within its batch");
    if (first.holder.batch !== this.wish.batch) this.#record("replayed from under another key");
    this.ruleOut("replayed");
  }

  judgeMismatch() {
    const isUnlike = this.#firsts.some(({ landing }) => landing.order.request.item !== this.request.item);
    this.offer.check(isUnlike, "request once", "got a mismatch for a true repeat, or a new request");
    this.#record("mismatch");
    this.ruleOut("LOCK_MISMATCH");
  }

  /** For an error of the work's or of Redis's. */
  judgeRejection({ name, message, code, statusCode }) {
    const thrower = statusCode === 409 && this.runs.find(({ mark }) => mark === message);
    const isRefused =
      this.flaw === "forgets an expiry"
        ? name === "TypeError" && message.includes("has an expiry")
        : this.flaw && this.flaw !== "throws" && code === "LOCK_COMMIT_FAILED";
    const problem = `failed with "${message}", which is not its own fault`;
    this.offer.check(thrower || isRefused, "fails alone", problem);
    if (thrower) this.#judgeReads(thrower);
    this.#judgeOwnVerdict();
    this.#record(thrower ? "threw" : code ? "refused" : "refused for want of a ttl");
    this.ruleOut(message);
  }

  /** It was told that its wait is over, and that its values keep changing. */
  judgeChanging() {
    const [first] = this.offers;
    const check = (holds, problem) => first.check(holds, "transaction", problem);
    check(
      this.offers.some(({ differences }) => differences >= DIFFERENCES),
      "was told that its values keep changing, and they had not",
    );
    const isOver = first.run.world.clock.now >= first.earliestEndOfWait - LONGEST_PAUSE;
    check(isOver || this.offer.foundQueueFull, "gave up on values that change before its wait was over");
    this.#record("gave up on values that keep changing");
  }

  judgeMissingResult() {
    const mayOnlyRead = this.request || this.runs.some(({ onlyLooks }) => onlyLooks);
    if (!mayOnlyRead) {
      this.offer.check(
        this.landings.length,
        "exactly once",
        "was told that it was served, without its writes",
      );
      this.offer.run.told.note(this.offer, "order kept", "it was served", ({ orders }) => orders.has(this));
    }
    judgeMissingResult(this.offer);
  }

  /** What befalls other callers fails it only when its offers are used up. */
  judgeFailure({ applied }) {
    const { offer } = this;
    this.#record(`failed, applied ${applied}`);
    const hasReason =
      applied === 0 ? this.#failures.maybe >= FAILURES.inAll - 1 : !offer.calm || this.offers[0].abortedAt;
    offer.check(hasReason, "fails alone", `failed with applied ${applied} for no reason of its own`);
    if (applied === 0) this.ruleOut("applied 0");
  }
}

/** The runs of the work since the holder's last commit, and those of them whose writes this one carries. */
export function takeRound(holder, { words }) {
  const round = holder.runs.slice(holder.runsInCommits);
  holder.runsInCommits = holder.runs.length;
  return { round, runs: round.filter(({ mark }) => words.includes(`${mark};`)) };
}

/** A commit found that something was not as its work had taken it to be. */
export function judgeDifference({ ledger, history }, holder, { round }) {
  const hasChanged = ledger.pastValues.length !== holder.changesAtRead;
  // A result may have been stored, or have expired since it was read for a repeat, whose work does not run.
  const hadResult = ({ order }) => ledger.pastResults.some(({ name }) => name === order.request?.name);
  const hasReason =
    hasChanged ||
    [holder, ...(ledger.tickets.get(holder)?.followers ?? [])].some(hadResult) ||
    round.some(({ order }) => order.flaw === "forgets an expiry");
  holder.check(hasReason, "no needless retry", "its commit found a change that never was");
  if (hasChanged) for (const { offer } of round) offer.differences++;
  history.count("outcome: a transaction's commit found a change");
}

/** A commit with these runs' writes was applied. */
export function noteLandings(run, runs) {
  const { ledger, history } = run;
  for (const landing of runs) {
    const { order, mark, holder } = landing;
    order.offer.check(!order.flaw, "fails alone", "was written though it had failed");
    judgeSerial(run, holder, landing);
    const before = ledger.orders.get(order) ?? "";
    order.checkAtMostOnce(!before, "an order was written twice", `${before}${mark}`);
    ledger.orders.set(order, `${before}${mark};`);
    order.landings.push(landing);
    if (order.ruledOutBy) order.ruleOut(order.ruledOutBy);
    if (order.request) noteResult(run, landing);
  }
  if (runs.length > 1) history.count("outcome: several orders landed together");
}

/** Only the loss of the result itself, which the ledger knows of, lets an id land again within its `keep`. */
function noteResult({ ledger, world }, landing) {
  const { request, storedResult, offer } = landing.order;
  offer.check(!storedResult.surely, "request once", `landed after ${storedResult.surely?.landing.mark}`);
  if (storedResult.maybe?.doubtful)
    offer.checkUnless(ledger.excuseSince(0), false, "request once", "an id landed twice");
  const result = { name: request.name, landing, digest: offer.digest, until: ledger.now + request.keep };
  ledger.results.set(request.name, result);
  ledger.pastResults.push(result);
  const isStored = world.store.peek(resultKey(result.digest))?.expiresAt === result.until;
  offer.check(isStored, "request once", "landed without a result that lasts for its keep");
}

/** The store holds exactly the writes of the commits that were applied. */
export function judgeOrders({ ledger, world }, holder) {
  for (const order of new Set(holder.runs.map(({ order }) => order))) {
    const [found, expected] = [world.store.peek(order.key)?.value, ledger.orders.get(order)];
    holder.check(
      found === expected,
      "all or nothing",
      `left ${found} of ${order.name} instead of ${expected}`,
    );
  }
}
