// Judges what the store makes of a request that it has seen before, or whose call is over.
import { EXCUSES } from "./excuses.js";

/** For a request for a turn. Returns whether the store turned it away because its call is past asking. */
export function judgeLateCopy({ ledger, history }, claim, { status }) {
  const { now } = ledger;
  if (status === "revoked") {
    claim.check(
      ledger.revokedClaims.has(claim),
      "safe resend",
      "was told of a forced release that never was",
    );
    claim.wasToldRevoked = true;
    history.count("outcome: an ask came after a forced release");
    return true;
  }
  if (status === "ended" || (status === "busy" && ledger.closed.has(claim))) {
    const old = ledger.tickets.get(claim);
    const rests = old?.minHoldUntil > now && !old.surelyLives(now);
    claim.check(ledger.closed.has(claim) || rests, "safe resend", "was told that it had ended, and had not");
    claim.wasToldEnded = true;
    history.count("outcome: late copy refused");
    return true;
  }
  claim.check(!ledger.surelyClosed(claim), "late copy", `got "${status}" after its call was over`);
  if (ledger.closed.delete(claim)) {
    const excuse =
      claim.excuseForLoss || (ledger.revokedClaims.has(claim) ? EXCUSES.force : EXCUSES.lateCopy);
    history.excuse(claim.name, excuse, "a request was served after its call was over");
  }
  return false;
}

/** For a request that must take effect once. Where a note may have ended, the store shows so by leaving a new one. */
export function isRepeat({ ledger, history }, claim, { leftNote: isNew, status, action }) {
  claim.check(
    isNew ? !ledger.surelyClosed(claim) : ledger.closed.has(claim),
    "safe resend",
    "did not act once",
  );
  if (isNew) {
    ledger.closed.delete(claim);
    ledger.close(claim);
    claim.outcomes.push(status);
    if (status !== "lost") ledger.effective.add(claim);
  } else history.count(`outcome: repeated ${action} changed nothing`);
  return !isNew;
}
