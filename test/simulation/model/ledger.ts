import { excuseAfter } from "./excuses.js";
import { covers, fits, NOTES_LAST, overlap } from "./rules.js";

/** What the store knows of a stall can be wrong for so long after it has lost something. */
const TIME_TO_RECOVER = 25_000;

/**
 * What a correct store would know by now. It is worked out from the requests, their replies and what the
 * workload asked for, and never from a stored record.
 */
export class Ledger {
  /** By the claim that owns them. */
  tickets = new Map();
  /** Leftovers of tickets, which belong to nobody but may be in the way. */
  shadows = [];
  /** Claims that the store knows to be past asking, each with the time until which it surely remembers. */
  closed = new Map();
  /** The same for claims whose answers wait for them. */
  answers = new Map();
  /** By claim: the inputs that wait for a batch, or that one has taken. */
  inbox = new Map();
  /** Of `once`, by name, id and caller. */
  requests = new Map();
  /** Of transactions: the marks that their writes have left. */
  orders = new Map();
  /** Of transactions under `once`, by name and id: the `landing` that is remembered, and `until` when. */
  results = new Map();
  revokedTokens = new Set();
  /** The owners of those tokens at the time. */
  revokedClaims = new Set();
  appliedCommits = new Set();
  /** The calls that have taken, extended or ended a reservation, or made the store forget a request. */
  effective = new Set();
  /** Of the last commit that was applied. */
  signature;

  // What follows is the past rather than the store's state, so a rollback leaves it alone.
  arrivals = 0;
  grants = [];
  /** Each state of `values`, with the true time from which it held. */
  pastValues = [{ at: -Infinity, values: {} }];
  pastResults = [];
  /** The fencing token of each lease, with its ticket. */
  leases = [];
  /** Every ticket that has waited. */
  waiters = new Set();
  /** What each ask since the last loss has shown of its queues. */
  queueNews = [];
  /** Tickets that were removed after they may have expired. */
  lapsed = [];
  /** No ticket has reached beyond this time. */
  horizon = 0;
  /** When the store last lost something, in true time, and how. */
  loss = { at: -Infinity, kind: "" };
  /** How far its clock was set back in all. What it had timed by then lasts so much longer. */
  setBackBy = 0;

  constructor({ store, clock }) {
    this.store = store;
    this.clock = clock;
  }

  /** The store's time. */
  get now() {
    return this.store.wallTime();
  }

  /** The workload's numbers, by name. */
  get values() {
    return this.pastValues.at(-1).values;
  }

  set values(values) {
    if (values !== this.values) this.pastValues.push({ at: this.clock.now, values });
  }

  /** For a loss at this true time or later. */
  excuseSince(time) {
    return this.loss.at >= time && excuseAfter(this.loss.kind);
  }

  get excuseForStall() {
    return this.excuseSince(this.clock.now - this.setBackBy - TIME_TO_RECOVER);
  }

  get all() {
    return [...this.tickets.values(), ...this.shadows];
  }

  /** The claim's ticket, if it was granted with this token. */
  lease(claim, token) {
    const ticket = this.tickets.get(claim);
    return ticket?.held && ticket.token === token ? ticket : undefined;
  }

  /** A note lasts from the last news of the lease, which is later than any request for it that is still out. */
  close(claim) {
    if (this.closed.has(claim)) return;
    this.closed.set(claim, (this.tickets.get(claim)?.confirmedAt ?? this.now) + NOTES_LAST);
  }

  /** The store may have left a note, or may have lost it. */
  doubtNote(claim) {
    this.closed.set(claim, 0);
  }

  surelyClosed(claim) {
    return this.now < this.closed.get(claim);
  }

  remove(claim) {
    const ticket = this.tickets.get(claim);
    if (!ticket) return;
    this.tickets.delete(claim);
    ticket.version++;
    // A lease that was ended by force held nothing from then on, however late its release comes.
    ticket.removedAt = Math.min(ticket.removedAt, this.now);
    if (this.now >= ticket.surelyUntil) this.lapsed.push(ticket);
  }

  /** Ends the lease, and keeps the ticket for the rest of its minimum hold. */
  release(claim) {
    const ticket = this.tickets.get(claim);
    if (this.now >= ticket.minHoldUntil) {
      this.remove(claim);
    } else {
      ticket.surelyUntil = ticket.maybeUntil = 0;
      ticket.version++;
    }
  }

  /** Gives a ticket, in its place and with its token, to a claim whose lease starts now. */
  handOver(ticket, claim, ttl) {
    this.tickets.delete(ticket.claim);
    this.tickets.set(claim, Object.assign(ticket, { claim, name: claim.name }));
    ticket.holdUntil(this.now + ttl, this.now);
  }

  surelyAhead(ticket) {
    const { now } = this;
    return this.all.filter(
      (other) =>
        other.latestArrival < ticket.earliestArrival && other.surelyStands(now) && other.surelyMeets(ticket),
    );
  }

  maybeAhead(ticket) {
    const { now } = this;
    return this.all.filter(
      (other) =>
        other !== ticket &&
        other.earliestArrival < ticket.latestArrival &&
        now < other.end &&
        overlap(other, ticket),
    );
  }

  /** The holders that leave no room for this one at some place, whoever came first. */
  rivals(ticket, meets = (other) => other.surelyMeets(ticket)) {
    const { now } = this;
    const holders = this.all.filter(
      (other) => other !== ticket && other.held && other.surelyStands(now) && meets(other),
    );
    for (const place of [ticket, ...holders].flatMap(({ places }) => places)) {
      const there = holders.filter((holder) => covers(holder, place));
      if (covers(ticket, place) && !fits(ticket, there)) return there;
    }
    return [];
  }

  /** A copy of the store's state, to assign back in a rollback. */
  snapshot() {
    return {
      tickets: new Map([...this.tickets].map(([claim, ticket]) => [claim, ticket.copy()])),
      shadows: [...this.shadows],
      closed: new Map(this.closed),
      inbox: new Map(this.inbox),
      answers: new Map(this.answers),
      requests: new Map(this.requests),
      orders: new Map(this.orders),
      revokedTokens: new Set(this.revokedTokens),
      revokedClaims: new Set(this.revokedClaims),
      appliedCommits: new Set(this.appliedCommits),
      effective: new Set(this.effective),
      results: new Map(this.results),
      values: this.values,
      signature: this.signature,
    };
  }
}
