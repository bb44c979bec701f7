// The promise that no number of dead waiters keeps a free key from a live one for more than about 3 s.
// It is judged from what callers were answered, and knows nothing of how the store tells a stall.
import { contestedPlaces, covers, fits, names, PATIENCE, touches, waitersInTheWay } from "./rules.js";

/** What "about 3 s" adds, so that the earliest live waiter is the one that goes. */
const TIME_TO_TAKE_TURNS = 250;
export const LONGEST_STALL = PATIENCE + TIME_TO_TAKE_TURNS;
/** How soon a live waiter asks once its way is clear. */
const TIME_TO_NOTICE = 250;

const keysBehind = (ticket, ahead) => contestedPlaces(ticket, waitersInTheWay(ticket, ahead));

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

const isAtOrBelow = ({ places }, key) => places.some((own) => own.startsWith(key));

/** Whether an answer shows that the queue for this key was not standing still. */
function showsMovement(answer, key) {
  // One who walks in below a path does nothing for those who wait at that path.
  if (answer.kind === "walked in") return covers(answer, key);
  if (answer.kind !== "stalled") return touches(answer, key);
  // A newcomer who finds nobody in its way there starts a new queue.
  return answer.isNew && isAtOrBelow(answer, key) && !answer.foundFree.includes(key);
}

/**
 * By when a caller who waits for these keys must be served, if ever.
 *
 * Take any stretch of time until now in which their queues have stood still: nobody there was served, or had a holder
 * to wait for. Waiters for several keys tie other queues in. Once a waiter has found each of the keys free, the stretch
 * may last 3 s for each of them, and only 3 s from when one waiter has found them all free.
 */
function dueTime({ answersToAsks }, keys) {
  const foundFreeAt = new Map(keys.map((key) => [key, Infinity]));
  let due = Infinity;
  for (const answer of answersToAsks.toReversed()) {
    const tied = [...foundFreeAt.keys()];
    if (tied.some((key) => showsMovement(answer, key))) break;
    if (answer.kind !== "stalled" || !tied.some((key) => isAtOrBelow(answer, key))) continue;
    for (const key of answer.waitsAt) if (!foundFreeAt.has(key)) foundFreeAt.set(key, Infinity);
    for (const key of answer.foundFree) foundFreeAt.set(key, answer.at);
    due = Math.min(due, Math.max(...foundFreeAt.values()) + foundFreeAt.size * LONGEST_STALL);
    const foundAll = [...foundFreeAt.keys()].every((key) => answer.foundFree.includes(key));
    if (foundAll) due = Math.min(due, answer.at + LONGEST_STALL);
  }
  return due;
}

function judgeWait({ ledger }, ticket, ahead, allowed, problem) {
  const late = ledger.now - dueTime(ledger, keysBehind(ticket, ahead));
  ticket.claim.checkUnless(ledger.excuseForStall, late <= allowed, "stall", problem, `by ${late} ms`);
}

/** For a ticket that was refused. */
export function judgeStandstill(run, ticket, isQueued) {
  const { ledger } = run;
  const { now, answersToAsks } = ledger;
  const { places } = ticket;
  if (mayWaitForHolder(ledger, ticket)) return isQueued && answersToAsks.push({ kind: "held up", places });

  const ahead = ledger.maybeAhead(ticket);
  judgeWait(run, ticket, ahead, 0, "was refused a key that had stood free for too long");
  if (!isQueued) return;
  answersToAsks.push({
    kind: "stalled",
    at: now,
    places,
    isNew: ticket.mayBeNew(now),
    waitsAt: keysBehind(ticket, ahead),
    foundFree: keysBehind(ticket, ledger.surelyAhead(ticket)),
  });
}

/** For a ticket that is being granted. */
export function noteServed({ ledger }, ticket) {
  const walksIn = !ticket.version && fits(ticket, ledger.maybeAhead(ticket));
  ledger.answersToAsks.push({ kind: walksIn ? "walked in" : "served", places: ticket.places });
}

/** For a sound waiter that is being granted. It must have come soon after it could. */
export function judgeSilence(run, claim, ticket) {
  const { ledger, history, scenario } = run;
  const { ahead, versions, storeTime } = claim.refusal;
  const allowed = TIME_TO_NOTICE + scenario.slack;
  judgeWait(run, ticket, ahead, allowed, "was slow to take a key that stood free");

  const hasChanged = (other, index) => other.broken || other.doubtful || other.version !== versions[index];
  if (ahead.some(hasChanged)) return;
  const late = ledger.now - Math.max(storeTime, ...ahead.map(({ end }) => end));
  claim.check(late <= allowed, "stall", `got in ${late} ms late after ${names(ahead)} fell silent`);
  history.count(
    `outcome: got past ${ahead.some(({ held }) => held) ? "a silent holder" : "silent waiters"} in time`,
  );
}
