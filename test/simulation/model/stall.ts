// The promise: however many waiters die, a live one takes a free key about 3 s after a waiter first finds it free.
// Where waiters for several keys or for an ancestor tie queues together, that can take 3 s for each key.
//
// It is judged from `ledger.queueNews`, which is what callers were answered: that a waiter has `foundFree` some keys,
// or that a queue was not standing still, which `movesAt` tells for each key.
import { contestedPlaces, covers, fits, names, PATIENCE, touches, waitersInTheWay } from "./rules.js";

/** What "about 3 s" adds, so that the earliest live waiter is the one that goes. */
const TIME_TO_TAKE_TURNS = 250;
export const LONGEST_STALL = PATIENCE + TIME_TO_TAKE_TURNS;
/** How soon a live waiter asks once its way is clear. */
const TIME_TO_NOTICE = 250;

const keysBehind = (ticket, ahead) => contestedPlaces(ticket, waitersInTheWay(ticket, ahead));

const wants = ({ places }, key) => places.some((own) => own.startsWith(key));

/** Directly, or through any chain of waiters. Such a waiter keeps its place, so its keys are not free. */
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

/** By when a caller who waits for these keys must be served: 3 s for each tied key, once all have been found free. */
function dueTime({ queueNews }, keys) {
  const foundFreeAt = new Map(keys.map((key) => [key, Infinity]));
  let due = Infinity;
  for (const news of queueNews.toReversed()) {
    const tied = [...foundFreeAt.keys()];
    if (tied.some(news.movesAt)) break;
    if (!news.foundFree || !tied.some((key) => wants(news, key))) continue;
    for (const key of news.waitsAt) if (!foundFreeAt.has(key)) foundFreeAt.set(key, Infinity);
    for (const key of news.foundFree) foundFreeAt.set(key, news.at);
    due = Math.min(due, Math.max(...foundFreeAt.values()) + foundFreeAt.size * LONGEST_STALL);
  }
  return due;
}

function judgeWait({ ledger }, ticket, ahead, allowed, problem) {
  const late = ledger.now - dueTime(ledger, keysBehind(ticket, ahead));
  ticket.claim.checkUnless(ledger.excuseForStall, late <= allowed, "stall", problem, `by ${late} ms`);
}

/** For a ticket that was refused. Only one that stays is a waiter, and so has news. */
export function judgeStandstill(run, ticket, isQueued) {
  const { ledger } = run;
  const { now, queueNews } = ledger;
  const { places } = ticket;
  if (mayWaitForHolder(ledger, ticket))
    return isQueued && queueNews.push({ movesAt: (key) => touches({ places }, key) });

  const ahead = ledger.maybeAhead(ticket);
  judgeWait(run, ticket, ahead, 0, "was refused a key that had stood free for too long");
  if (!isQueued) return;
  const foundFree = keysBehind(ticket, ledger.surelyAhead(ticket));
  // Where a newcomer has nobody ahead, the waiters who found that key free have all gone.
  const isNew = ticket.mayBeNew(now);
  const movesAt = (key) => isNew && wants({ places }, key) && !foundFree.includes(key);
  queueNews.push({ at: now, places, foundFree, waitsAt: keysBehind(ticket, ahead), movesAt });
}

/** For a ticket that is being granted. One that never waited has moved no queue but those of the keys that it takes. */
export function noteServed({ ledger }, ticket) {
  const { places } = ticket;
  const reaches = !ticket.version && fits(ticket, ledger.maybeAhead(ticket)) ? covers : touches;
  ledger.queueNews.push({ movesAt: (key) => reaches({ places }, key) });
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
