// Judges `once` and `forget`: while a result is stored nobody works, and all get that result.
import { isRepeat } from "./notes.js";
import { judgeAcquire } from "./queue.js";

const nameOf = ({ places }) => places.toSorted().join(" ");

function resultFor({ results, now }, claim) {
  const result = results.get(nameOf(claim));
  return {
    maybe: now <= result?.until ? result : undefined,
    surely: now < result?.until && !result.doubtful,
  };
}

export function judgeOnce(run, claim, step) {
  const { ledger, history } = run;
  const { maybe, surely } = resultFor(ledger, claim);
  if (step.status !== "answered") {
    claim.check(!surely, "once", `got "${step.status}" though a result is stored`);
    return judgeAcquire(run, claim, step);
  }
  claim.check(maybe, "once", "got a result that is not stored");
  claim.authors.push(maybe?.author);
  const ticket = ledger.tickets.get(claim);
  if (ticket && !ticket.held) history.count("outcome: waiter left with the result of once");
  if (!ledger.closed.has(claim)) ledger.remove(claim);
  else if (ticket && !ledger.surelyClosed(claim)) ticket.doubtful = true;
  ledger.close(claim);
}

/** The holder's last commit was applied. */
export function noteResult({ ledger, history }, claim, { resultKey }) {
  claim.check(!resultFor(ledger, claim).surely, "once", "stored its result over another");
  ledger.results.set(nameOf(claim), { author: claim, until: ledger.now + claim.keep, key: resultKey });
  claim.hasStored = true;
  history.count("outcome: once stored its result");
}

export function judgeForget(run, claim, step) {
  const { ledger, history } = run;
  if (isRepeat(run, claim, step)) return;
  const { maybe, surely } = resultFor(ledger, claim);
  claim.check(step.status === "done" ? maybe : !surely, "forget", `got "${step.status}"`);
  ledger.results.delete(nameOf(claim));
  if (step.status === "done") history.count("outcome: result forgotten");
}

/** What a caller must get from the stored result of `author`. */
function outcomeFor(claim, author) {
  if (claim.fingerprint && author.fingerprint && claim.fingerprint !== author.fingerprint)
    return "LOCK_MISMATCH";
  return author.isUnstorable ? "TypeError" : author.name;
}

/** For a caller who did no work. `outcome` is the name in its result, or its error's code or class. */
export function judgeSharedResult(claim, outcome) {
  const author = claim.authors.find((each) => outcomeFor(claim, each) === outcome);
  claim.check(author, "once", `got ${outcome}, which is not what the store had`);
  claim.run.history.record(
    claim.name,
    `outcome: once got ${outcome === author?.name ? "a stored result" : outcome}`,
  );
  claim.judgeDuration();
}
