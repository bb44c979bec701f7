// Judges the store's answer to each ask of a batch's caller. One who leads queues as any lock does. One who follows
// has no ticket, and its input waits in the inbox until a holder takes it along.
import { judgeLateCopy } from "./notes.js";
import { judgeAcquire } from "./queue.js";
import { NOTES_LAST, names, overlap, WAITER_LASTS } from "./rules.js";

/** What clocks that run 1% off and whole milliseconds can add to a time left. */
const TIME_ERROR = 150;
/** Within its wait, the input of a follower who has fallen silent stays for at least so long. */
const INPUT_LASTS = 30_000;

/**
 * An entry of `ledger.inbox` has its `claim`, its `arrival`, and until when it `surely` and `maybe` waits. Once it is
 * taken it has its `taker` and the `token` of that lease. It is replaced and never changed, for the sake of rollbacks.
 */
const waitingIn = ({ inbox }, batch) =>
  [...inbox.values()].filter(({ claim, taker }) => claim.batch === batch && !taker);

const surelyWaits = (entry, now) => now < entry.surelyUntil && !entry.doubtful;

const ticketsOf = ({ all, now }, batch) => all.filter(({ claim, end }) => claim.batch === batch && now < end);

export function judgeCombine(run, claim, step) {
  const { ledger } = run;
  const { status } = step;
  const hasAnswer = ledger.now < ledger.answers.get(claim);
  if (step.isReplay && !hasAnswer && !ledger.answers.has(claim)) return judgeReplay(run, claim);
  if (status === "answered" || status === "missing") return judgeCollection(run, claim, step);
  claim.check(!hasAnswer, "batch", `has an answer, and got "${status}"`);
  if (step.asksAgain) return;
  if (/^(taken|orphaned|forgotten)$/.test(status)) return judgeFate(run, claim, step);

  const entry = ledger.inbox.get(claim);
  // A caller who has been silent for long knows not to believe a refusal.
  const mayBeForgotten = status === "busy" && ledger.now > entry?.askedAt + NOTES_LAST / 2;
  const problem = "an input that was taken was let in or turned away again";
  claim.checkUnless(claim.excuseForRepeat, !entry?.taker || mayBeForgotten, "at most once", problem, status);
  if (step.follows) return judgeFollowing(run, claim, step, entry?.taker ? undefined : entry);

  if (entry && !entry.taker && !ledger.surelyClosed(claim)) {
    ledger.inbox.delete(claim);
    run.history.count(`outcome: a follower ${status === "busy" ? "left the inbox" : "became a leader"}`);
  }
  if (!entry && status === "busy" && step.intent === "queue" && isRefusedForRoom(run, claim, step)) return;
  if (entry && status === "busy" && step.intent === "try" && leavesBacklog(run, claim)) return;
  judgeLeading(run, claim, step);
}

function judgeCollection({ ledger }, claim, { status }) {
  claim.check(ledger.answers.has(claim), "batch", `got "${status}", and nobody has answered it`);
  claim.check(status === "answered" || claim.wasAnswered, "batch", "lost an answer that it never collected");
  if (!claim.wasAnswered) claim.firstAnsweredAt = ledger.now;
  claim.wasAnswered = true;
  if (status === "missing") claim.answerMissedAt ??= ledger.now;
}

/** Its request has a result already, so it needs no turn. */
function judgeReplay({ ledger, history }, claim) {
  claim.check(claim.order?.storedResult.maybe, "request once", "was sent a result that is not stored");
  claim.check(!ledger.tickets.get(claim)?.isHolding(ledger.now), "batch", "was sent away with its lease");
  if (!ledger.inbox.get(claim)?.taker) ledger.inbox.delete(claim);
  if (!ledger.closed.has(claim)) ledger.remove(claim);
  ledger.close(claim);
  history.count("outcome: a repeat needed no turn");
}

function judgeFate({ ledger, history }, claim, { status }) {
  const { now } = ledger;
  const entry = ledger.inbox.get(claim);
  const lease = entry?.taker && ledger.lease(entry.taker, entry.token);
  const check = (holds, problem, detail) =>
    claim.checkUnless(claim.excuseForRepeat, holds, "batch", problem, detail);
  if (status === "forgotten") {
    history.count("outcome: the store had forgotten a follower");
    return check(now > claim.firstFollowedAt + NOTES_LAST - 1, "a follower was forgotten");
  }
  if (status === "taken") {
    const holders = lease
      ? [lease]
      : ticketsOf(ledger, claim.batch).filter(({ held }) => held && !entry?.taker);
    check(
      holders.some(({ maybeUntil }) => now < maybeUntil),
      "a follower waited for a holder that had gone",
    );
  } else check(!lease?.surelyLives(now), "a follower was told that a live holder had gone");
  if (entry?.taker) return;
  // A holder passes over an input whose caller has given up.
  check(entry && now >= entry.surelyUntil, "an input that waited was dropped", status);
  history.count("outcome: a silent follower's input was dropped");
}

function judgeFollowing(run, claim, step, entry) {
  const { ledger, history, world } = run;
  const { now } = ledger;
  const check = (holds, rule, problem) => claim.checkUnless(claim.excuseForRepeat, holds, rule, problem);
  judgeLateCopy(run, claim, step);
  claim.check(step.intent === "queue", "queueing", "was queued against its wish");
  claim.check(!ledger.tickets.get(claim)?.surelyLives(now), "batch", "follows, and has a ticket too");
  claim.check(ticketsOf(ledger, claim.batch).length, "no needless wait", "follows, and nobody leads");
  claim.firstFollowedAt ??= now;
  claim.refusal = undefined;

  if (entry) {
    const isSilent = world.clock.now > entry.askedAtTrueTime + WAITER_LASTS[0];
    claim.check(
      !isSilent || !claim.faultless,
      "liveness",
      "follows, and asks too seldom to notice a free key",
    );
  } else {
    check(step.hasInput, "batch", "a follower waited without its input");
    const ahead = waitingIn(ledger, claim.batch).filter((other) => surelyWaits(other, now));
    const hasLeader = ticketsOf(ledger, claim.batch).every((other) => !other.held && other.surelyLives(now));
    check(!(ahead.length + Number(hasLeader) >= claim.maxWaiters), "maxWaiters", "joined a full inbox");
    history.count("outcome: a caller followed");
  }
  const waitEnds = entry?.waitEnds ?? now + step.waitLeft;
  ledger.inbox.set(claim, {
    claim,
    group: step.group,
    arrival: ++ledger.arrivals,
    waitEnds,
    ...entry,
    askedAt: now,
    askedAtTrueTime: world.clock.now,
    // An input that has been dropped does not come back.
    surelyUntil:
      now >= entry?.surelyUntil ? entry.surelyUntil : Math.min(waitEnds + WAITER_LASTS[0], now + INPUT_LASTS),
    maybeUntil: Math.max(entry?.maybeUntil ?? 0, now + step.waitLeft + WAITER_LASTS[1]),
  });
}

/** A newcomer may be turned away where `maxWaiters` wait for its batch: the followers, and one who leads them. */
function isRefusedForRoom(run, claim, { hasInput }) {
  const { ledger } = run;
  if (!hasInput || ledger.closed.has(claim) || ledger.tickets.get(claim)?.surelyLives(ledger.now))
    return false;
  const isLed = ticketsOf(ledger, claim.batch).some((ticket) => ticket.claim !== claim);
  if (!isLed || !(waitingIn(ledger, claim.batch).length + 1 >= claim.maxWaiters)) return false;
  claim.foundQueueFull = true;
  turnAway(run, claim, "turned away from a full inbox");
  return true;
}

/** Where more inputs wait than one batch takes, a follower whose wait is over gets no last try of its own. */
function leavesBacklog(run, claim) {
  const { ledger } = run;
  if (ledger.closed.has(claim) || waitingIn(ledger, claim.batch).length <= claim.maxSize) return false;
  const isFree = !ledger.all.some(
    (ticket) => ticket.held && ledger.now < ticket.end && overlap(ticket, claim),
  );
  turnAway(run, claim, `a follower left a backlog${isFree ? ", and nobody held its key" : ""}`);
  return true;
}

function turnAway({ ledger, history, world }, claim, outcome) {
  claim.refusal = { at: world.clock.now };
  ledger.remove(claim);
  ledger.close(claim);
  history.count(`outcome: ${outcome}`);
}

function judgeLeading(run, claim, step) {
  const { ledger, history } = run;
  const wasHeld = ledger.lease(claim, step.granted)?.mayLive(ledger.now);
  judgeAcquire(run, claim, step);
  if (!step.granted) return;
  const ticket = ledger.tickets.get(claim);
  const followers = step.followers.map((owner) => run.claimsByOwner.get(owner));
  claim.batchToken = step.granted;
  claim.changesAtRead ??= ledger.pastValues.length;
  if (!wasHeld) return judgeTaking(run, ticket, followers, step);
  const isSame = names(followers) === names(ticket.followers);
  claim.checkUnless(claim.excuseForRepeat, isSame, "batch", "a resend brought other inputs");
  if (followers.length) history.count("outcome: resend brought the same batch");
}

/** At a moment in true time. */
const timeLeft = ({ timeToDeadline, startedAt, client }, at) =>
  Math.max(0, timeToDeadline - (at - startedAt) * client.process.rate);

/** By how much a waiter has more than twice the time that the holder had when it asked. `maxHold` bounds them all. */
function timeToSpare({ world, madeAt }, holder, waiter, { nonce }) {
  const own = timeLeft(holder, madeAt.get(nonce));
  return own === Infinity ? -Infinity : Math.min(timeLeft(waiter, world.clock.now), holder.maxHold) - 2 * own;
}

const knowsTime = (claim) => !claim.client.stepsClock && !claim.metLoss;

function judgeTaking(run, ticket, followers, step) {
  const { ledger, history } = run;
  const { claim, token } = ticket;
  const check = (holds, problem) => claim.check(holds, "batch", problem);
  check(followers.length < claim.maxSize, `took ${followers.length} along`);
  judgeLeftBehind(run, claim, followers, step);
  for (const follower of followers) {
    const entry = ledger.inbox.get(follower);
    check(follower.batch === claim.batch, `took ${follower.name}, who called another batch`);
    const waits = entry && !entry.taker && ledger.now <= entry.maybeUntil;
    follower.checkUnless(follower.excuseForRepeat, waits, "at most once", "was taken while it did not wait");
    if (knowsTime(claim) && knowsTime(follower))
      check(
        timeToSpare(run, claim, follower, step) <= TIME_ERROR,
        `took ${follower.name}, who has far more time`,
      );
    const isPassed = (other) =>
      !other.held && other.latestArrival < entry?.arrival && other.surelyMeets(ticket);
    if (ledger.all.some((other) => other !== ticket && isPassed(other) && other.surelyLives(ledger.now)))
      history.count("outcome: batch took an input from behind another waiter");
    ledger.inbox.set(follower, { ...entry, claim: follower, taker: claim, token });
    follower.takenBy.push(claim);
  }
  ticket.followers = followers;
  history.count(`outcome: batch of ${["one", "two"][followers.length] ?? "more"}`);
}

/** A holder takes the inputs in the order of their arrival, until it has enough or comes to one with far more time. */
function judgeLeftBehind(run, holder, followers, step) {
  const { ledger, history } = run;
  const waiting = waitingIn(ledger, holder.batch).toSorted((one, other) => one.arrival - other.arrival);
  const left = waiting.filter(({ claim }) => !followers.includes(claim));
  const first = left.find((entry) => surelyWaits(entry, ledger.now));
  if (!first) return;
  const check = (holds, problem) =>
    first.claim.checkUnless(first.claim.excuseForRepeat, holds, "batch", problem, holder.name);
  const isOvertaken = followers.some((follower) => ledger.inbox.get(follower)?.arrival > first.arrival);
  check(!isOvertaken, "a later input was taken first");
  if (followers.length + 1 >= holder.maxSize) return history.count("outcome: batch was full");

  function mayHaveMoreTime({ claim }) {
    // A request that was slow makes its caller seem to have more time.
    const isTimeKnown =
      holder.deadline === Infinity || [holder, claim].every((each) => each.faultless && knowsTime(each));
    return !isTimeKnown || timeToSpare(run, holder, claim, step) > -TIME_ERROR;
  }
  check(left.slice(0, left.indexOf(first) + 1).some(mayHaveMoreTime), "an input was left behind");
  history.count("outcome: batch left a waiter with more time");
}

/** One of the holder's commits was applied. By the last, it has answered all whom it took. */
export function noteDelivery({ ledger, history }, claim, { followers }, { answered, releases }) {
  for (const follower of followers.filter(({ owner }) => answered.includes(owner)))
    ledger.answers.set(follower, ledger.now + NOTES_LAST);
  if (!releases) return history.count("outcome: batch took several steps");
  const isComplete = followers.every((follower) => ledger.answers.has(follower));
  claim.checkUnless(claim.excuseForLoss, isComplete, "batch", "left a follower without an answer");
}
