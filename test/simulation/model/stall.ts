// Judges what becomes of a queue whose waiters do not take their turn: when order may yield, and when it must.
import { covers, fits, isShared, names, placeOf, touches } from "./rules.js";

/** A key stands free for so long before arrival order yields. */
const PATIENCE = 3000;
/** What "about 3 s" adds, so that the earliest live waiter is the one that goes. */
const TIME_TO_TAKE_TURNS = 250;
/** How soon a live waiter asks once its way is clear. */
const TIME_TO_NOTICE = 250;
/** What the store knows of a stall can be wrong for so long after it has lost something. */
const TIME_TO_RECOVER = 25_000;

const waitersInTheWay = (ticket, ahead) =>
  ahead.filter((other) => !other.held && !(isShared(other) && isShared(ticket)));

/** The keys at which it stands behind these waiters. A path and its descendant meet at the path. */
const contestedPlaces = (ticket, waiters) =>
  waiters
    .flatMap(({ places }) => places)
    .flatMap((theirs) => ticket.places.map((own) => [own, theirs].sort()))
    .filter(([upper, lower]) => lower.startsWith(upper))
    .map(([upper]) => upper);

const isAtOrBelow = ({ places }, place) => places.some((own) => own.startsWith(place));

const hasRecovered = ({ ledger, world }) => world.clock.now > ledger.loss.at + TIME_TO_RECOVER;

/** Directly, or through any chain of waiters. */
function mayWaitForHolder(ledger, ticket, known = new Map()) {
  if (!known.has(ticket)) {
    known.set(ticket, false);
    const firm = ledger
      .maybeAhead(ticket)
      .filter((other) => other.held || mayWaitForHolder(ledger, other, known));
    known.set(ticket, !fits(ticket, firm));
  }
  return known.get(ticket);
}

/** The holders ahead, and the sound waiters that knew at their last ask that they wait for one, and still do. */
const firmlyAhead = (ledger, ticket) =>
  ledger.surelyAhead(ticket).filter((other) => other.held || isSoundAndBlocked(ledger, other));

const isSoundAndBlocked = (ledger, waiter) =>
  waiter.isBlocked && waiter.claim.calm && !fits(waiter, firmlyAhead(ledger, waiter));

/** The ticket holds its keys, or waits for a holder. */
function endStandstill({ standstills, moves }, { places }, reaches = touches) {
  moves.push({ places });
  for (const place of standstills.keys()) if (reaches({ places }, place)) standstills.delete(place);
}

/** What a waiter can learn at its other keys of the holders that were in the way there, however indirectly. */
const newsFor = ({ standstills, moves }, place, contested) =>
  contested
    .filter((other) => other !== place)
    .flatMap((other) => [
      moves.findLast((move) => covers(move, other)),
      moves.findLast((move) => isAtOrBelow(move, other)),
      ...(standstills.get(other)?.news ?? []),
    ])
    .filter(Boolean);

const placesInTheWay = (ticket, ahead) => contestedPlaces(ticket, waitersInTheWay(ticket, ahead));

/**
 * How long past their time the keys have stood free that this ticket waits for. Each key has its own 3 s, so a waiter
 * that has gone since the last refusal may have held it back until its ticket's end.
 */
function overdue(run, ticket, aheadAtRefusal = []) {
  const { ledger } = run;
  const dueBehind = (waiters) => {
    const starts = placesInTheWay(ticket, waiters).map(
      (place) => ledger.standstills.get(place)?.since ?? Infinity,
    );
    return Math.max(...starts) + PATIENCE + TIME_TO_TAKE_TURNS;
  };
  const ahead = ledger.maybeAhead(ticket);
  if (!placesInTheWay(ticket, ahead).length || !hasRecovered(run)) return -Infinity;
  const gone = aheadAtRefusal.filter((other) => !ahead.includes(other));
  return (
    ledger.now - Math.max(dueBehind(ahead), ...gone.map((other) => Math.min(other.end, dueBehind([other]))))
  );
}

/** For a ticket that was refused. */
export function judgeStandstill(run, ticket, isQueued) {
  const { ledger } = run;
  const firm = firmlyAhead(ledger, ticket);
  ticket.isBlocked = !fits(ticket, firm);
  if (ticket.isBlocked) countPlacesKept(run, ticket, firm);
  if (mayWaitForHolder(ledger, ticket)) return isQueued && endStandstill(ledger, ticket);

  const late = overdue(run, ticket);
  ticket.claim.check(late <= 0, "stall", `was refused a key that should have been taken ${late} ms ago`);
  if (isQueued) noteStandstill(ledger, ticket);
}

/**
 * A key stands free from the first time that a waiter finds it so. A waiter for several keys restarts that time
 * when it learns that a holder has held up another of them, but only once for each such holder.
 */
function noteStandstill(ledger, ticket) {
  const { standstills, now } = ledger;
  const contested = placesInTheWay(ticket, ledger.surelyAhead(ticket));
  const maybeContested = placesInTheWay(ticket, ledger.maybeAhead(ticket));
  for (const [place, standstill] of standstills) {
    if (!isAtOrBelow(ticket, place)) continue;
    // A newcomer who finds nobody in its way there starts a new queue.
    if (ticket.mayBeNew(now) && !contested.includes(place)) standstills.delete(place);
    if (newsFor(ledger, place, maybeContested).some((move) => !standstill.news.has(move)))
      standstill.since = now;
    for (const move of newsFor(ledger, place, contested)) standstill.news.add(move);
  }
  for (const place of contested.filter((place) => !standstills.has(place))) {
    standstills.set(place, { since: now, news: new Set(newsFor(ledger, place, contested)) });
  }
}

/** Counts a wait of over 3 s for keys that nobody holds, behind a waiter that is blocked elsewhere. */
function countPlacesKept({ ledger, history }, ticket, firm) {
  if (firm.some(({ held }) => held) || ledger.now < ticket.latestTime + PATIENCE + TIME_TO_TAKE_TURNS) return;
  const isChain = firm.every((waiter) => !ledger.surelyAhead(waiter).some(({ held }) => held));
  history.count(`outcome: waiter kept its place ${isChain ? "through a chain of carts" : "on a free key"}`);
}

/** For a ticket that is being granted. */
export function judgeOvertaking(run, ticket) {
  const { ledger, history } = run;
  const [surely, maybe] = [ledger.surelyAhead(ticket), ledger.maybeAhead(ticket)];
  if (!fits(ticket, surely)) {
    if (hasRecovered(run)) judgeRightToPass(run, ticket, waitersInTheWay(ticket, surely));
    history.count("outcome: passed waiters that stalled a free key");
  }
  if (!fits(ticket, maybe)) for (const waiter of waitersInTheWay(ticket, maybe)) waiter.passed = true;
  // A newcomer who walks in below a path does nothing for those who wait at that path.
  endStandstill(ledger, ticket, !ticket.version && fits(ticket, maybe) ? covers : touches);
}

function judgeRightToPass({ ledger, scenario }, ticket, passed) {
  const start = ledger.now - PATIENCE;
  const check = (holds, problem) => ticket.claim.check(holds, "arrival order", problem);
  const recent = ledger.grants.filter(
    (grant) => grant.capacity === 1 && !grant.hidden && grant.heldUntil > start,
  );
  const freeKeys = scenario.keys.map(placeOf).filter((key) => !recent.some((grant) => touches(grant, key)));
  const hasFreeKey = (place) => freeKeys.some((key) => key.startsWith(place));
  for (const waiter of passed) {
    check(
      contestedPlaces(ticket, [waiter]).some(hasFreeKey),
      `overtook ${waiter.name} at a key that had not stood free for 3 s`,
    );
    check(!isSoundAndBlocked(ledger, waiter), `overtook ${waiter.name}, who waits for a holder`);
  }
  check(
    [...ledger.waiters].some(({ claim, waitedUntil }) => !claim.calm && waitedUntil > start),
    `overtook ${names(passed)}, though no waiter had missed its turn`,
  );
}

/** For a sound waiter that is being granted. It must have come soon after it could. */
export function judgeSilence(run, claim, ticket) {
  const { ledger, history, scenario } = run;
  const { ahead, versions, storeTime } = claim.refusal;
  const allowed = TIME_TO_NOTICE + scenario.slack;
  const stalled = overdue(run, ticket, ahead);
  claim.check(stalled <= allowed, "stall", `took a key that stood free ${stalled} ms late`);

  const hasChanged = (other, index) => other.broken || other.doubtful || other.version !== versions[index];
  if (ahead.some(hasChanged)) return;
  const late = ledger.now - Math.max(storeTime, ...ahead.map(({ end }) => end));
  claim.check(late <= allowed, "stall", `got in ${late} ms late after ${names(ahead)} fell silent`);
  history.count(
    `outcome: got past ${ahead.some(({ held }) => held) ? "a silent holder" : "silent waiters"} in time`,
  );
}
