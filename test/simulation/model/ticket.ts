import { overlap, shareKey, WAITER_LASTS } from "./rules.js";

/**
 * A holder or waiter as the model sees it. The promises leave some things open, such as the very moment when a
 * silent waiter goes, so it has a "surely" and a "maybe". A grant must respect all that surely stands in its
 * way, and a refusal needs something that may.
 */
export class Ticket {
  /** 0 until a grant shows it. */
  token = 0;
  held = false;
  surelyUntil = 0;
  maybeUntil = 0;
  minHoldUntil = 0;
  /** It lost one of its keys. Its lease is over, though the other keys may stay taken. */
  broken = false;
  /** After a loss in the store: it may be gone. */
  doubtful = false;
  /** After a loss in the store: its ancestors and descendants may overlook it. */
  hidden = false;
  /** A rollback brought it back, with a token from before the grants that were undone. */
  restored = false;
  /** A waiter that a later one may have passed. It rejoins at the back, and its other keys may stay taken. */
  passed = false;
  /** At its last ask it surely waited for a holder, directly or through sound waiters. */
  isBlocked = false;
  /** When it was taken out of the store. */
  removedAt = Infinity;
  /** The claims whose inputs its holder took along. */
  followers = [];
  /** A late copy gave it back to a step that had lost it. */
  revived = false;
  /** Rises whenever it changes. */
  version = 0;

  constructor(claim, arrival, now) {
    const { name, places, capacity } = claim;
    Object.assign(this, { claim, name, places, capacity });
    Object.assign(this, {
      earliestArrival: arrival,
      latestArrival: arrival,
      earliestTime: now,
      latestTime: now,
    });
  }

  copy(changes = {}) {
    return Object.assign(new Ticket(this.claim), this, changes);
  }

  get end() {
    return Math.max(this.maybeUntil, this.minHoldUntil);
  }

  get heldUntil() {
    return Math.min(this.end, this.removedAt);
  }

  get #isSure() {
    return !this.broken && !this.doubtful && !this.passed;
  }

  state(now) {
    if (!this.held) return "waiting";
    if (now < this.maybeUntil) return "running";
    return this.claim.reservation ? "reserved" : "resting";
  }

  surelyLives(now) {
    return this.#isSure && now < this.surelyUntil;
  }

  isHolding(now) {
    return this.held && this.surelyLives(now);
  }

  mayLive(now) {
    return !this.broken && now < this.maybeUntil;
  }

  surelyStands(now) {
    return this.#isSure && now < Math.max(this.surelyUntil, this.minHoldUntil);
  }

  surelyMeets(other) {
    return this.hidden || other.hidden ? shareKey(this, other) : overlap(this, other);
  }

  mayBeNew(now) {
    return this.latestTime === now;
  }

  mayHaveRejoined(arrival, now) {
    this.latestArrival = arrival;
    this.latestTime = now;
  }

  /** `now` is the store's time. */
  wait(now, trueTime) {
    this.askedAt = trueTime;
    this.surelyUntil = now + WAITER_LASTS[0];
    this.maybeUntil = Math.max(this.maybeUntil, now + WAITER_LASTS[1]);
    this.waitedUntil = this.maybeUntil;
    this.version++;
  }

  holdUntil(time, now) {
    this.held = true;
    this.doubtful = this.passed = false;
    this.confirmedAt = now;
    this.surelyUntil = this.maybeUntil = time;
    this.version++;
  }
}
