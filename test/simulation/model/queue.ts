// Judges the store's answer to each request for a turn.
import { judgeLateCopy } from "./notes.js";
import { judgeOvertaking, noteBlocked } from "./overtaking.js";
import { conflict, fits, names, overlap } from "./rules.js";
import { judgeSilence, judgeStandstill, noteServed } from "./stall.js";
import { Ticket } from "./ticket.js";
import { judgeFencingToken, judgeToken } from "./tokens.js";

export function judgeAcquire(run, claim, step) {
  const { ledger } = run;
  const { now } = ledger;
  if (judgeLateCopy(run, claim, step)) return;
  const old = ledger.tickets.get(claim);

  if (old?.held && old.mayLive(now) && step.granted === old.token) {
    run.history.count("outcome: grant repeated for a resend");
    return old.holdUntil(Math.max(old.maybeUntil, now + step.ttl), now);
  }
  if (old?.held) {
    claim.check(!old.surelyLives(now), "safe resend", `holds the lock, and a resend got "${step.status}"`);
    claim.check(!old.surelyStands(now), "minHold", "a late copy of its request cut its minimum hold short");
  }
  if (step.intent === "withdraw") {
    claim.check(step.status === "busy", "queueing", `asked to leave, and got "${step.status}"`);
    ledger.remove(claim);
    return ledger.close(claim);
  }

  const ticket = takePlace(run, claim, old);
  if (step.granted) judgeGrant(run, claim, ticket, step);
  else judgeRefusal(run, claim, ticket, step);
}

function takePlace({ ledger, history }, claim, old) {
  const { now } = ledger;
  const waited = old && !old.held;
  if (waited && old.surelyLives(now)) {
    if (claim.hungAt > old.askedAt) history.count("outcome: kept its place over a lost poll");
    return old;
  }
  if (waited && now >= old.surelyUntil)
    claim.check(!claim.mustKeepPlace, "arrival order", "asked too seldom to keep its place");
  claim.mayHaveRejoined ||= Boolean(old);
  if (waited && old.mayLive(now)) {
    old.mayHaveRejoined(++ledger.arrivals, now);
    return old;
  }
  if (waited) history.count("outcome: silent waiter rejoined at the back");
  ledger.remove(claim);
  const ticket = new Ticket(claim, ++ledger.arrivals, now);
  ledger.tickets.set(claim, ticket);
  return ticket;
}

function judgeRefusal(run, claim, ticket, step) {
  const { ledger, history, world } = run;
  const ahead = ledger.maybeAhead(ticket);
  claim.check(!fits(ticket, ahead), "no needless wait", "was refused with nobody alive in its way");
  const isQueued = step.status === "queued";
  if (step.intent === "queue") judgeRoomToWait(run, claim, ticket, isQueued);
  else claim.check(!isQueued, "queueing", "was queued against its wish");
  if (ahead.every(({ held, surelyUntil }) => held && surelyUntil === 0))
    history.count("outcome: refused by a minimum hold");
  if (ahead.every(({ held }) => !held)) history.count("outcome: refused by waiters alone");
  noteBlocked(run, ticket);
  judgeStandstill(run, ticket, isQueued);

  claim.refusal = {
    at: world.clock.now,
    storeTime: ledger.now,
    ahead,
    versions: ahead.map(({ version }) => version),
  };
  if (isQueued) {
    ticket.wait(ledger.now, world.clock.now);
    ledger.waiters.add(ticket);
  } else {
    ledger.tickets.delete(claim);
    ledger.close(claim);
  }
}

/** Whether `maxWaiters` others wait for one of its keys. */
export const queueIsFull = ({ all, tickets }, claim, waits) =>
  claim.places.some((place) => {
    const there = all.filter((other) => other !== tickets.get(claim) && other.places.includes(place));
    return there.filter((other) => !other.held && waits(other)).length >= claim.maxWaiters;
  });

/** Only a newcomer is turned away, and exactly when the queue is full. */
function judgeRoomToWait({ ledger, history }, claim, ticket, isQueued) {
  const { now } = ledger;
  const isFull = (waits) => queueIsFull(ledger, claim, waits);
  if (isQueued) {
    const isNewcomer = ticket.earliestArrival === ledger.arrivals && !ticket.version;
    const isLetIn = isNewcomer && isFull((other) => other.surelyLives(now));
    return claim.check(!isLetIn, "maxWaiters", "joined a queue that was full");
  }
  const hasReason = !ticket.surelyLives(now) && isFull((other) => now < other.end);
  claim.check(hasReason, "maxWaiters", "was turned away from a queue that had room");
  claim.foundQueueFull = true;
  history.count("outcome: turned away by maxWaiters");
}

function judgeGrant(run, claim, ticket, step) {
  const { ledger, history } = run;
  const { now } = ledger;
  judgeExclusion(run, claim, ticket);
  const holders = ledger.surelyAhead(ticket).filter(({ held }) => held);
  claim.check(fits(ticket, holders), "arrival order", `overtook ${names(holders)}`);
  if (holders.length)
    history.count(`outcome: joined other holders (${ticket.capacity < Infinity ? "limit" : "shared"})`);
  if (holders.some(({ capacity }) => capacity !== ticket.capacity))
    history.count("outcome: different limits shared a key");
  if (claim.refusal && claim.faultless) judgeSilence(run, claim, ticket);
  judgeOvertaking(run, ticket);
  noteServed(run, ticket);
  judgeToken(run, claim, ticket, step.granted);
  ticket.token = step.granted;
  if (claim.kind !== "take") judgeFencingToken(run, claim, ticket, step);

  ticket.minHoldUntil = claim.minHold ? now + claim.minHold : 0;
  ticket.holdUntil(now + step.ttl, now);
  ledger.grants.push(ticket);
  for (const other of run.holders) if (other !== claim && conflict(other, claim)) other.judgeWarned(claim);
}

export function judgeExclusion({ ledger }, claim, ticket) {
  const rivals = ledger.rivals(ticket);
  const rule = rivals.some((rival) => rival.surelyLives(ledger.now)) ? "exclusion" : "minHold";
  claim.check(!rivals.length, rule, `holds the lock along with ${names(rivals)}`);
  const relatives = ledger.rivals(ticket, (other) => overlap(other, ticket));
  const problem = "the store honoured leases on a path and its ancestor";
  claim.checkUnless(ledger.excuseSince(0), !relatives.length, "exclusion", problem, names(relatives));
}
