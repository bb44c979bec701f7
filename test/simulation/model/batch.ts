// Judges batches: whom the store lets a holder take along, what reaches the work, and what each caller is told.
import { judgeAcquire } from "./queue.js";
import { NOTES_LAST, names } from "./rules.js";

/** What clocks that run 1% off and whole milliseconds can add to a time left. */
const TIME_ERROR = 150;

export function judgeCombine(run, claim, step) {
  const { ledger, history } = run;
  const { answers, taken, now } = ledger;
  const { status } = step;
  if (status === "answered" || status === "missing") {
    claim.check(answers.has(claim), "batch", `got "${status}", and nobody has answered it`);
    claim.check(
      status === "answered" || claim.wasAnswered,
      "batch",
      "lost an answer that it never collected",
    );
    claim.wasAnswered = true;
    return;
  }
  claim.check(!(now < answers.get(claim)), "batch", `has an answer, and got "${status}"`);
  if (status === "taken" || status === "orphaned") return judgeFollower(run, claim, step);
  claim.check(!(now < taken.get(claim)), "at most once", `got "${status}" after its input was taken`);

  const old = ledger.tickets.get(claim);
  const [hadPlace, mayHaveHadPlace] = [old?.surelyLives(now), old?.mayLive(now)];
  const wasHeld = ledger.lease(claim, step.granted)?.mayLive(now);
  judgeAcquire(run, claim, step);
  if (status === "queued") {
    // The store may drop the input of a waiter who has lost its place, and does for one who has had a turn.
    if (step.hasInput || !hadPlace)
      claim.inputStoredAt = step.hasInput && !claim.batchToken ? now : undefined;
    step.hasLapsed = !step.hasInput && !mayHaveHadPlace && !claim.batchToken && !claim.metLoss;
  }
  if (!step.granted) return;
  const ticket = ledger.tickets.get(claim);
  const followers = step.followers.map((owner) => run.claimsByOwner.get(owner));
  claim.batchToken = step.granted;
  if (!wasHeld) return judgeTaking(run, ticket, followers, step);
  const isSame = names(followers) === names(ticket.followers);
  claim.checkUnless(claim.excuseForRepeat, isSame, "batch", "a resend brought other inputs");
  if (followers.length) history.count("outcome: resend brought the same batch");
}

/** A waiter has heard that it is back in the queue after a lapse. */
export function expectInput(claim) {
  const { world, scenario, history } = claim.run;
  const heardAt = world.clock.now;
  world.clock.after(scenario.slack, () => {
    if (!claim.runsSteadily) return;
    claim.check(claim.inputSentAt >= heardAt, "batch", "did not offer its input again after a lapse");
    history.count("outcome: input offered again after a lapse");
  });
}

function judgeFollower({ ledger }, claim, { status, taker }) {
  // A store that has forgotten who took an input lets another holder take it too.
  const holders = [...ledger.tickets.values()].filter(({ token, followers }) =>
    taker ? token === taker : followers.includes(claim),
  );
  const mayLive = holders.some((holder) => holder.mayLive(ledger.now));
  const mayBeGone = !holders.length || holders.some((holder) => !holder.surelyLives(ledger.now));
  claim.check(claim.takenBy.length, "batch", `got "${status}", and nobody took its input`);
  if (status === "taken") claim.check(mayLive, "batch", "waits for a holder that has gone");
  else claim.check(mayBeGone, "batch", "was told that a live holder had gone");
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

function judgeTaking(run, holder, followers, step) {
  const { ledger, history } = run;
  const { claim } = holder;
  const { now } = ledger;
  const check = (holds, problem) => claim.check(holds, "batch", problem);
  check(followers.length < claim.maxSize, `took ${followers.length} along`);
  judgeLeftBehind(run, claim, followers, step);
  for (const follower of followers) {
    const ticket = ledger.tickets.get(follower);
    check(follower.batch === claim.batch, `took ${follower.name}, who called another batch`);
    check(ticket?.mayLive(now) && !ticket.held, `took ${follower.name}, who was not waiting`);
    if (!ticket) return;
    if (knowsTime(claim) && knowsTime(follower))
      check(
        timeToSpare(run, claim, follower, step) <= TIME_ERROR,
        `took ${follower.name}, who has far more time`,
      );
    if (ledger.surelyAhead(ticket).some((other) => other.claim.batch !== claim.batch))
      history.count("outcome: batch took an input from behind another waiter");
    ledger.remove(follower);
    ledger.taken.set(follower, now + NOTES_LAST);
    follower.takenBy.push(claim);
  }
  holder.followers = followers;
  history.count(`outcome: batch of ${["one", "two"][followers.length] ?? "more"}`);
}

/** A holder takes the first waiters of its batch, whoever stands between them, unless they have far more time. */
function judgeLeftBehind(run, holder, followers, step) {
  const { ledger, history } = run;
  const isOfBatch = ({ claim }) => claim.batch === holder.batch && claim !== holder;
  for (const ticket of [...ledger.tickets.values()].filter(isOfBatch)) {
    const { claim } = ticket;
    if (ticket.held || followers.includes(claim) || !ticket.surelyLives(ledger.now)) continue;
    // One who has outlasted its input gets a turn of its own.
    const hasInput = ledger.now < claim.inputStoredAt + NOTES_LAST && !claim.metLoss;
    if (!hasInput || ledger.maybeAhead(ticket).filter(isOfBatch).length + 1 >= holder.maxSize) continue;
    // A request that was slow makes its caller seem to have more time.
    const isTimeKnown =
      holder.deadline === Infinity || [holder, claim].every((each) => each.faultless && knowsTime(each));
    const mayHaveMoreTime = !isTimeKnown || timeToSpare(run, holder, claim, step) > -TIME_ERROR;
    holder.check(mayHaveMoreTime, "batch", `left ${claim.name} behind`);
    history.count("outcome: batch left a waiter with more time");
  }
}

/** One of the holder's commits was applied. By the last, it has answered all whom it took. */
export function noteDelivery({ ledger, history }, claim, { followers }, { answered, releases }) {
  for (const follower of followers.filter(({ owner }) => answered.includes(owner))) {
    ledger.answers.set(follower, ledger.now + NOTES_LAST);
    ledger.taken.delete(follower);
  }
  if (!releases) return history.count("outcome: batch took several steps");
  const isComplete = followers.every((follower) => ledger.answers.has(follower));
  claim.checkUnless(claim.excuseForLoss, isComplete, "batch", "left a follower without an answer");
}

/** The work of `holder` got this claim's input. */
export function judgeServed(claim, holder) {
  const isTaken = claim === holder || claim.takenBy.includes(holder);
  claim.check(isTaken, "at most once", `reached ${holder.name}, who had not taken it`);
  const isFirst = !claim.servedBy.length;
  claim.checkUnless(claim.excuseForRepeat, isFirst, "at most once", "an input reached the work twice");
  claim.servedBy.push(holder);
  judgeTurnedAway(claim);
}

export function judgeTurnedAway(claim) {
  const { turnedAway, servedBy, excuseForRepeat } = claim;
  const problem = "an input reached the work though its call was turned away";
  claim.checkUnless(excuseForRepeat, !turnedAway || !servedBy.length, "at most once", problem, turnedAway);
}

const hasWritten = ({ writes }) => writes?.ran && !writes.fails;

/** `answer` is the call's result, or the message of the error that the work gave in its place. */
export function judgeAnswer(claim, answer) {
  const holder = claim.servedBy.find(({ results }) => String(results?.get(claim)) === String(answer));
  claim.check(holder, "batch", `got ${answer}, which is not its result`);
  if (answer instanceof Error)
    claim.check(answer.statusCode === 409, "batch", "got its error without its status");
  claim.check(!holder?.writes || hasWritten(holder), "batch", "got its result without the writes");
  if (holder?.writes)
    claim.run.told.note(claim, "answer kept", "its batch is written", ({ appliedCommits }) =>
      appliedCommits.has(holder.writes),
    );
  claim.run.history.record(claim.name, `outcome: batch ${holder === claim ? "holder" : "follower"} answered`);
}

/** Only a caller who missed the reply with its answer can find that gone. */
export function judgeMissingResult(claim) {
  const hasMissedIt = claim.wasAnswered && !claim.hasReceivedAnswer && !claim.calm;
  claim.check(hasMissedIt, "batch", "was told that its result is missing");
  claim.run.history.record(claim.name, "outcome: a collected answer was gone");
}

/** Something befell this caller, or a holder who took its input. */
export const hasExcuse = (claim) =>
  [claim, ...claim.takenBy].some(
    ({ calm, threw, writes, run, batchToken }) =>
      !calm || threw || writes?.fails || run.ledger.revokedTokens.has(batchToken),
  );

export function judgeBatchFailure(claim, { applied }) {
  const role = claim.takenBy.length ? "follower" : "caller";
  claim.run.history.record(claim.name, `outcome: batch ${role} failed, applied ${applied}`);
  claim.check(hasExcuse(claim) || (applied !== 0 && claim.abortedAt), "batch", "failed for no reason");
  if (applied !== 0) return;
  // Work may do more than its writes.
  claim.turnedAway = "applied 0";
  judgeTurnedAway(claim);
}

/** The call has ended. */
export function judgeAbortedFollower(claim, abortedAt) {
  if (!(claim.followsSince < abortedAt) || !claim.runsSteadily) return;
  const late = claim.run.world.clock.now - abortedAt;
  claim.check(late === 0, "abort", `followed for ${late} ms after its signal`);
  claim.run.history.count("outcome: an abort ended a follower");
}
