// Judges batches from their callers' side: what reaches the work, and what each caller is told.
import { EXCUSES } from "./excuses.js";

/** A large answer stays for at least so long after it was first collected. */
const COLLECTED_LASTS = 15_000;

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

/** Only a caller who missed the reply with its answer, and then stayed away, can find that gone. */
export function judgeMissingResult(claim) {
  const hasMissedIt = claim.wasAnswered && !claim.hasReceivedAnswer && !claim.calm;
  claim.check(hasMissedIt, "batch", "was told that its result is missing");
  const stayedAway = claim.answerMissedAt >= claim.firstAnsweredAt + COLLECTED_LASTS;
  const excuse = claim.excuseForLoss || (stayedAway && EXCUSES.lostReply);
  claim.checkUnless(excuse, false, "answer kept", "a large answer was gone before the resend");
  claim.run.history.count("outcome: a large answer was lost");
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
