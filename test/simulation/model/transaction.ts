// Judges `transaction` by what became of each order's writes, and by what its caller was told.
import { hasExcuse, judgeMissingResult } from "./batch.js";
import { Claim } from "./claim.js";

/** An input whose batches wrote nothing is offered so many times before its call fails. */
const OFFERS = 5;

/** One call of a transaction. Each of its offers is a claim of its own, under the same name. */
export class Order {
  /** Each run of the work on it, as `{ mark, holder, value }`. */
  runs = [];
  /** Those whose writes landed, whatever a rollback did to them. */
  landings = [];
  /** What its caller was told, if that rules any write out. */
  ruledOutBy;

  /** `flaw` is "throws", the failing shape of its commands, or nothing. */
  constructor(run, client, wish, flaw) {
    this.wish = { ...wish, kind: "transaction", order: this };
    this.offers = [new Claim(run, client, this.wish)];
    this.name = this.offer.name;
    this.key = `data:order:${this.name}`;
    this.flaw = flaw;
  }

  get offer() {
    return this.offers.at(-1);
  }

  /** The claim of an owner id that has not been seen before. */
  offerFor({ madeAt }) {
    const previous = this.offer;
    if (!previous.owner) return previous;
    const { run, client, name } = previous;
    const check = (holds, problem) => previous.check(holds, "transaction", problem);
    check(hasExcuse(previous), "was offered again, though nothing had befallen its batch");
    check(this.offers.length < OFFERS, "is offered without end");
    run.history.record(name, "outcome: transaction offered again");
    previous.stopListening();
    previous.judgeReleased();
    this.offers.push(new Claim(run, client, { ...this.wish, name, startedAt: madeAt }));
    return this.offer;
  }

  checkAtMostOnce(holds, problem, detail) {
    const excuse = this.offers.map(({ excuseForRepeat }) => excuseForRepeat).find(Boolean);
    this.offer.checkUnless(excuse, holds, "at most once", problem, detail);
  }

  /** The work of `holder` got this order, and counts up to `value`. Returns the mark that its writes leave. */
  noteRun(holder, value) {
    const isTaken = this.offers.some((offer) => offer === holder || offer.takenBy.includes(holder));
    holder.check(isTaken, "transaction", `worked on ${this.name}, whom it had not taken`);
    const mark = `${this.name}/${this.runs.length + 1}`;
    this.runs.push({ mark, holder, value, order: this });
    holder.runs.push(this.runs.at(-1));
    return mark;
  }

  /** `outcome` is an error's code, or "cancelled". */
  ruleOut(outcome) {
    this.ruledOutBy = outcome;
    // What a failover undid, nobody had been told of.
    const { failovers, ledger } = this.offer.run;
    const isWritten = failovers ? ledger.orders.has(this) : this.landings.length;
    this.checkAtMostOnce(!isWritten, "an order was written though its caller was told otherwise", outcome);
  }

  judgeResult({ mark, value }) {
    const { offer } = this;
    const landing = this.landings.find((each) => each.mark === mark);
    offer.check(landing?.value === value, "exactly once", `got the result ${mark} without its writes`);
    const { history, told } = offer.run;
    told.note(offer, "order kept", `${mark} is written`, ({ orders }) =>
      orders.get(this)?.includes(`${mark};`),
    );
    history.record(
      this.name,
      `outcome: transaction ${landing?.holder === offer ? "holder" : "follower"} served`,
    );
    if (
      this.offers.some(({ takenBy }) => takenBy.some(({ client }) => client.process.dead)) &&
      this.offers.length > 1
    )
      history.count("outcome: transaction outlived its holder");
  }

  /** For an error of the work's or of Redis's. */
  judgeRejection({ message, code, statusCode }) {
    const isOwn =
      this.flaw === "throws"
        ? message === this.name && statusCode === 409
        : this.flaw && code === "LOCK_COMMIT_FAILED";
    this.offer.check(isOwn, "fails alone", `failed with "${message}", which is not its own fault`);
    this.offer.run.history.record(
      this.name,
      `outcome: transaction ${this.flaw === "throws" ? "threw" : "refused"}`,
    );
    this.ruleOut(message);
  }

  judgeMissingResult() {
    this.offer.check(this.landings.length, "exactly once", "was told that it was served, without its writes");
    this.offer.run.told.note(this.offer, "order kept", "it was served", ({ orders }) => orders.has(this));
    judgeMissingResult(this.offer);
  }

  /** What befalls other callers fails it only when its offers are used up. */
  judgeFailure({ applied }) {
    const { offer } = this;
    offer.run.history.record(this.name, `outcome: transaction failed, applied ${applied}`);
    const hasReason = applied === 0 ? this.offers.length === OFFERS : !offer.calm || this.offers[0].abortedAt;
    offer.check(hasReason, "fails alone", `failed with applied ${applied} for no reason of its own`);
    if (applied === 0) this.ruleOut("applied 0");
  }
}

/** The runs of the work whose writes a commit carries. */
export const runsIn = (holder, { words }) => holder.runs.filter(({ mark }) => words.includes(`${mark};`));

/** A commit with these runs' writes was applied. */
export function noteLandings({ ledger, history }, runs) {
  for (const landing of runs) {
    const { order, mark } = landing;
    order.offer.check(!order.flaw, "fails alone", "was written though it had failed");
    const before = ledger.orders.get(order) ?? "";
    order.checkAtMostOnce(!before, "an order was written twice", `${before}${mark}`);
    ledger.orders.set(order, `${before}${mark};`);
    order.landings.push(landing);
    if (order.ruledOutBy) order.ruleOut(order.ruledOutBy);
  }
  if (runs.length > 1) history.count("outcome: several orders landed together");
}

/** The store holds exactly the writes of the commits that were applied. */
export function judgeOrders({ ledger, world }, holder) {
  for (const { order } of holder.runs) {
    const [found, expected] = [world.store.peek(order.key)?.value, ledger.orders.get(order)];
    holder.check(
      found === expected,
      "all or nothing",
      `left ${found} of ${order.name} instead of ${expected}`,
    );
  }
}
