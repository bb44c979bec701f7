// Judges batches: whom the store lets a holder take along, what reaches the work, and what each caller is told.
import { judgeAcquire } from "./queue.js";
import { NOTES_LAST, names } from "./rules.js";

export function judgeCombine(run, claim, step) {
  const { ledger, history } = run;
  const { answers, taken, now } = ledger;
  const { status } = step;
  if (status === "answered")
    return claim.check(answers.has(claim), "batch", "got an answer that nobody gave");
  claim.check(!(now < answers.get(claim)), "batch", `has an answer, and got "${status}"`);
  if (status === "taken" || status === "orphaned") return judgeFollower(run, claim, step);
  claim.check(!(now < taken.get(claim)), "at most once", `got "${status}" after its input was taken`);

  const before = ledger.lease(claim, step.granted);
  const wasHeld = before?.mayLive(now);
  judgeAcquire(run, claim, step);
  if (!step.granted) return;
  const ticket = ledger.tickets.get(claim);
  const followers = step.followers.map((owner) => run.claimsByOwner.get(owner));
  claim.batchToken = step.granted;
  if (!wasHeld) return judgeTaking(run, ticket, followers);
  const isSame = names(followers) === names(ticket.followers);
  claim.check(isSame || claim.metLoss || claim.hadStaleCopy, "batch", "a resend brought other inputs");
  if (followers.length) history.count("outcome: resend brought the same batch");
}

function judgeFollower({ ledger }, claim, { status, taker }) {
  const tickets = [...ledger.tickets.values()];
  const holder = tickets.find(({ token, followers }) =>
    taker ? token === taker : followers.includes(claim),
  );
  claim.check(claim.takenBy.length, "batch", `got "${status}", and nobody took its input`);
  if (status === "taken")
    claim.check(holder?.mayLive(ledger.now), "batch", "waits for a holder that has gone");
  else claim.check(!holder?.surelyLives(ledger.now), "batch", "was told that a live holder had gone");
}

function judgeTaking({ ledger, history }, holder, followers) {
  const { claim } = holder;
  const { now } = ledger;
  const check = (holds, problem) => claim.check(holds, "batch", problem);
  check(followers.length < claim.maxSize, `took ${followers.length} along`);
  for (const follower of followers) {
    const ticket = ledger.tickets.get(follower);
    check(follower.batch === claim.batch, `took ${follower.name}, who called another batch`);
    check(ticket?.mayLive(now) && !ticket.held, `took ${follower.name}, who was not waiting`);
    if (!ticket) return;
    const overtaken = ledger.surelyAhead(ticket).filter((other) => other !== holder);
    follower.check(!overtaken.length, "arrival order", `was taken along past ${names(overtaken)}`);
    ledger.remove(follower);
    ledger.taken.set(follower, now + NOTES_LAST);
    follower.takenBy.push(claim);
  }
  holder.followers = followers;
  history.count(`outcome: batch of ${["one", "two"][followers.length] ?? "more"}`);
  if (followers.length + 1 < claim.maxSize) judgeLeftBehind(ledger, history, holder);
}

/** A batch with room ends only at another kind of waiter. */
function judgeLeftBehind(ledger, history, holder) {
  for (const ticket of ledger.tickets.values()) {
    const { claim, held, earliestTime } = ticket;
    if (held || claim.batch !== holder.claim.batch || !ticket.surelyLives(ledger.now)) continue;
    // One who lost its place, or outlasted its input, gets a turn of its own.
    const hasInput = claim.calm && !claim.mayHaveRejoined && ledger.now < earliestTime + NOTES_LAST;
    const isNext = ledger.maybeAhead(ticket).every((other) => other === holder);
    holder.claim.check(!(isNext && hasInput), "batch", `left ${claim.name} behind`);
    if (!isNext) history.count("outcome: batch stopped at another waiter");
  }
}

/** The holder's last commit was applied. It answers all whom it took. */
export function noteDelivery({ ledger }, claim, ticket, { answered }) {
  const { followers } = ticket;
  const isAnswered = (follower) => answered.includes(follower.owner);
  claim.check(followers.every(isAnswered) || claim.metLoss, "batch", "left a follower without an answer");
  for (const follower of followers) {
    if (isAnswered(follower)) ledger.answers.set(follower, ledger.now + NOTES_LAST);
    ledger.taken.delete(follower);
  }
}

/** Returns whether the store had a reason to forget about this input, and counts what came of it. */
function isExcused(claim, what) {
  const { history, ledger } = claim.run;
  if (claim.hadStaleCopy) history.count(`limit: after a copy that outlasted its note, ${what}`);
  else if (claim.metLoss) history.count(`weaker (${ledger.loss.kind}): ${what}`);
  return claim.hadStaleCopy || claim.metLoss;
}

/** The work of `holder` got this claim's input. */
export function judgeServed(claim, holder) {
  const check = (holds, problem) => claim.check(holds, "at most once", problem);
  check(claim === holder || claim.takenBy.includes(holder), `reached ${holder.name}, who had not taken it`);
  if (claim.servedBy.length)
    check(isExcused(claim, "an input reached the work twice"), "reached the work twice");
  claim.servedBy.push(holder);
  judgeTurnedAway(claim);
}

export function judgeTurnedAway(claim) {
  if (!claim.turnedAway || !claim.servedBy.length) return;
  if (claim.turnedAway === "LOCK_UNAVAILABLE" && claim.mayMistakeRefusal)
    return claim.run.history.count("limit: an input was served though the store refused its resend");
  const holds = isExcused(claim, "an input reached the work though its call was turned away");
  claim.check(holds, "at most once", `reached the work, and was told ${claim.turnedAway}`);
}

const hasWritten = ({ writes }) => writes?.ran && !writes.fails;

/** `answer` is the call's result, or the message of the error that the work gave in its place. */
export function judgeAnswer(claim, answer) {
  const holder = claim.servedBy.find(({ results }) => String(results?.get(claim)) === String(answer));
  claim.check(holder, "batch", `got ${answer}, which is not its result`);
  claim.check(!holder?.writes || hasWritten(holder), "batch", "got its result without the writes");
  claim.run.history.record(claim.name, `outcome: batch ${holder === claim ? "holder" : "follower"} answered`);
}

export function judgeBatchFailure(claim, { applied }) {
  const { history, ledger } = claim.run;
  const role = claim.takenBy.length ? "follower" : "caller";
  history.record(claim.name, `outcome: batch ${role} failed, applied ${applied}`);
  const hasExcuse = (holder) =>
    !holder.calm || holder.threw || holder.writes?.fails || ledger.revokedTokens.has(holder.batchToken);
  const excused = applied === 0 ? [claim, ...claim.takenBy].some(hasExcuse) : !claim.calm;
  claim.check(excused, "batch", "failed for no reason");
  if (applied !== 0) return;
  for (const holder of claim.servedBy) {
    const isTrue =
      !hasWritten(holder) || isExcused(claim, "a batch that was written was reported as not written");
    claim.check(isTrue, "batch", "was told that nothing was written, and it was");
    if (holder.writes && !holder.writes.fails && !claim.hadStaleCopy) holder.writes.reported = "lost";
  }
}
