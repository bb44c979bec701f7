// Judges the store's answer to each request about a lease that was granted.
import { noteEndOfTry, noteRenewal } from "./once.js";
import { judgeExclusion } from "./queue.js";
import { placeOf } from "./rules.js";

/** The store may act for a holder exactly while its lease lives. */
export function judgeLiveness(run, claim, ticket, accepted, rule) {
  const { ledger } = run;
  if (!accepted) {
    return claim.check(!ticket?.surelyLives(ledger.now), "live lease", "was refused under a live lease");
  }
  claim.check(ticket?.mayLive(ledger.now), rule, "was served without a live lease");
  if (!ticket) return;
  claim.checkUnless(ledger.excuseSince(0), !ticket.doubtful, rule, "an expired lease came back");
  ticket.doubtful = false;
  judgeExclusion(run, claim, ticket);
}

export function judgeRenew(run, claim, { status, token, ttl, dropsMinHold }) {
  const { ledger, world } = run;
  const ticket = ledger.lease(claim, token);
  claim.check(!dropsMinHold, "minHold", "a renewal gave up the minimum hold");
  judgeLiveness(run, claim, ticket, status !== "lost", "no revival");
  if (status !== "lost") ticket?.holdUntil(Math.max(ticket.maybeUntil, ledger.now + ttl), ledger.now);
  else claim.renewalRefusedAt ??= world.clock.now;
  if (status !== "lost" && claim.kind === "once") noteRenewal(run, claim);
}

export function judgeRead(run, claim, { status, token }) {
  judgeLiveness(run, claim, run.ledger.lease(claim, token), status === "done", "work under a lease");
  run.history.count("outcome: batch read its followers' keys");
}

export function judgeAdopt(run, claim, step) {
  const { ledger } = run;
  if (ledger.lease(claim, step.token)) return judgeRenew(run, claim, step);
  if (step.status === "lost" && ledger.closed.has(claim)) return;
  claim.check(!ledger.surelyClosed(claim), "late copy", "adopted after its call was over");
  const ticket = ledger.lease(claim.giver, step.token);
  judgeLiveness(run, claim, ticket, step.status === "held", "adopt once");
  if (step.status !== "held" || !ticket) return;
  ledger.close(claim.giver);
  ledger.handOver(ticket, claim, step.ttl);
}

export function judgeRelease(run, claim, step) {
  const { ledger } = run;
  const { status, token, dropsMinHold } = step;
  const revoked = ledger.revokedTokens.has(token);
  claim.check(status === "done" || revoked, "safe resend", "its release reported a loss that never was");
  claim.judgeDismissed();
  ledger.close(claim);
  if (claim.kind === "once") noteEndOfTry(run, claim, step);

  // A cancel knows no token, and takes whatever the owner has.
  const ticket = token ? ledger.lease(claim, token) : ledger.tickets.get(claim);
  if (!ticket) return;
  if (dropsMinHold && ticket.minHoldUntil > ledger.now) {
    if (claim.kind === "step")
      claim.check(claim.endsReservation, "reservation", "was ended by a step that did not ask to");
    else
      claim.check(
        !claim.token ||
          claim.forfeitsMinHold ||
          (claim.kind === "once" && !ledger.appliedCommits.has(claim.resultCommit)),
        "minHold",
        "gave up the minimum hold that it had to keep",
      );
  }
  if (dropsMinHold || revoked) ledger.remove(claim);
  else ledger.release(claim);
}

export function judgeRevoke({ ledger, history }, { status, token, segments, owner, onlyThisLease }) {
  const place = placeOf(segments);
  // A rollback can turn a holder back into the waiter that it was, which has the same token.
  const hasToken = (each) =>
    each.token === token ||
    (each.restored && !each.held && [...each.claim.ticketTokens.values()].includes(token));
  const ticket = [...ledger.tickets.values()].find((each) => hasToken(each) && each.places.includes(place));
  if (status !== "done") {
    const isMeant = !onlyThisLease || (ticket?.claim.owner === owner && ticket.surelyLives(ledger.now));
    return history.check(
      !(isMeant && ticket?.surelyStands(ledger.now)),
      "forceRelease",
      "store",
      `token ${token} was spared`,
    );
  }
  ledger.revokedTokens.add(token);
  if (!ticket) return;
  ledger.revokedClaims.add(ticket.claim);
  if (!ledger.closed.has(ticket.claim)) ledger.doubtNote(ticket.claim);
  ticket.broken = true;
  ticket.removedAt = ledger.now;
  ticket.version++;
  ticket.places = ticket.places.filter((each) => each !== place);
}
