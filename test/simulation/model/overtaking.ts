// The promise that a waiter is overtaken only at a key that has stood free for 3 s, and never while it waits for a holder.
import { contestedPlaces, fits, PATIENCE, placeOf, touches, waitersInTheWay } from "./rules.js";
import { LONGEST_STALL } from "./stall.js";

/** The holders ahead, and the sound waiters that knew at their last ask that they wait for one, and still do. */
const firmlyAhead = (ledger, ticket) =>
  ledger.surelyAhead(ticket).filter((other) => other.held || isSoundAndBlocked(ledger, other));

const isSoundAndBlocked = (ledger, waiter) =>
  waiter.isBlocked && waiter.claim.calm && !fits(waiter, firmlyAhead(ledger, waiter));

/** For a ticket that was refused. Counts a wait of over 3 s for free keys, behind a waiter that is blocked elsewhere. */
export function noteBlocked({ ledger, history }, ticket) {
  const firm = firmlyAhead(ledger, ticket);
  ticket.isBlocked = !fits(ticket, firm);
  if (!ticket.isBlocked || firm.some(({ held }) => held)) return;
  if (ledger.now < ticket.latestTime + LONGEST_STALL) return;
  const isChain = firm.every((waiter) => !ledger.surelyAhead(waiter).some(({ held }) => held));
  history.count(`outcome: waiter kept its place ${isChain ? "through a chain of carts" : "on a free key"}`);
}

/** For a ticket that is being granted. */
export function judgeOvertaking(run, ticket) {
  const { ledger, history } = run;
  const [surely, maybe] = [ledger.surelyAhead(ticket), ledger.maybeAhead(ticket)];
  if (!fits(ticket, surely)) {
    judgeRightToPass(run, ticket, waitersInTheWay(ticket, surely));
    history.count("outcome: passed waiters that stalled a free key");
  }
  if (!fits(ticket, maybe)) for (const waiter of waitersInTheWay(ticket, maybe)) waiter.passed = true;
}

function judgeRightToPass({ ledger, scenario }, ticket, passed) {
  const start = ledger.now - PATIENCE;
  const check = (holds, problem, detail) =>
    ticket.claim.checkUnless(ledger.excuseForStall, holds, "arrival order", problem, detail);
  const recent = ledger.grants.filter(
    (grant) => grant.capacity === 1 && !grant.hidden && !grant.claim.metFailover && grant.heldUntil > start,
  );
  const freeKeys = scenario.keys.map(placeOf).filter((key) => !recent.some((grant) => touches(grant, key)));
  const hasFreeKey = (place) => freeKeys.some((key) => key.startsWith(place));
  for (const waiter of passed) {
    const stoodFree = contestedPlaces(ticket, [waiter]).some(hasFreeKey);
    check(stoodFree, "overtook a waiter at a key that had not stood free for 3 s", waiter.name);
    check(!isSoundAndBlocked(ledger, waiter), "overtook a waiter who waits for a holder", waiter.name);
  }
  check(
    [...ledger.waiters].some(({ claim, waitedUntil }) => !claim.calm && waitedUntil > start),
    "overtook, though no waiter had missed its turn",
  );
}
