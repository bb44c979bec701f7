// Judges what becomes of a queue whose waiters do not take their turn: when order may yield, and when it must.
import { covers, fits, isShared, names, touches } from "./rules.js";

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

function endStandstill({ freeSince }, ticket, reaches = touches) {
  for (const place of freeSince.keys()) if (reaches(ticket, place)) freeSince.delete(place);
}

/** How long past their time the keys have stood free that this ticket waits for. */
function overdue(run, ticket) {
  const { ledger } = run;
  const places = contestedPlaces(ticket, waitersInTheWay(ticket, ledger.maybeAhead(ticket)));
  if (!places.length || !hasRecovered(run)) return -Infinity;
  const since = Math.max(...places.map((place) => ledger.freeSince.get(place) ?? Infinity));
  return ledger.now - since - PATIENCE - TIME_TO_TAKE_TURNS;
}

/** For a ticket that was refused. A key stands free from the first time that a waiter finds it so. */
export function judgeStandstill(run, ticket, isQueued) {
  const { ledger } = run;
  const ahead = ledger.surelyAhead(ticket);
  const firm = ahead.filter((other) => other.held || (other.isBlocked && other.claim.calm));
  ticket.isBlocked = !fits(ticket, firm);
  if (ticket.isBlocked) countPlacesKept(run, ticket, firm);
  if (mayWaitForHolder(ledger, ticket)) return isQueued && endStandstill(ledger, ticket);

  const late = overdue(run, ticket);
  ticket.claim.check(late <= 0, "stall", `was refused a key that should have been taken ${late} ms ago`);
  if (!isQueued) return;
  const contested = contestedPlaces(ticket, waitersInTheWay(ticket, ahead));
  for (const place of ledger.freeSince.keys()) {
    const isOnItsWay = ticket.places.some((own) => own.startsWith(place));
    // A newcomer who finds nobody in its way there starts a new queue.
    if (isOnItsWay && ticket.mayBeNew(ledger.now) && !contested.includes(place))
      ledger.freeSince.delete(place);
  }
  for (const place of contested) if (!ledger.freeSince.has(place)) ledger.freeSince.set(place, ledger.now);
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

function judgeRightToPass({ ledger }, ticket, passed) {
  const start = ledger.now - PATIENCE;
  const check = (holds, problem) => ticket.claim.check(holds, "arrival order", problem);
  const wasInUse = (place, waiter) =>
    ledger.grants.some(
      (grant) =>
        grant.capacity === 1 && grant.heldUntil > start && touches(grant, place) && waiter.surelyMeets(grant),
    );
  for (const waiter of passed) {
    check(
      !contestedPlaces(ticket, [waiter]).every((place) => wasInUse(place, waiter)),
      `overtook ${waiter.name} at a key that had not stood free for 3 s`,
    );
    check(!(waiter.isBlocked && waiter.claim.calm), `overtook ${waiter.name}, who waits for a holder`);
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
  const stalled = overdue(run, ticket);
  claim.check(stalled <= allowed, "stall", `took a key that stood free ${stalled} ms late`);

  const hasChanged = (other, index) => other.broken || other.doubtful || other.version !== versions[index];
  if (ahead.some(hasChanged)) return;
  const late = ledger.now - Math.max(storeTime, ...ahead.map(({ end }) => end));
  claim.check(late <= allowed, "stall", `got in ${late} ms late after ${names(ahead)} fell silent`);
  history.count(
    `outcome: got past ${ahead.some(({ held }) => held) ? "a silent holder" : "silent waiters"} in time`,
  );
}
