// Judges reservations: tickets that rest until their end, and that steps hold in turn.
import { isRepeat, judgeLateCopy } from "./notes.js";
import { judgeAcquire, judgeExclusion } from "./queue.js";
import { judgeFencingToken } from "./tokens.js";

/** `standing` is what may be left of it, in whole or in part, and `sure` the ticket that the store must find. */
function find({ tickets, now }, claim, { granted }, { whileStepRuns = false } = {}) {
  const isBeforeEnd = (ticket) => now < ticket.minHoldUntil;
  const standing = [...tickets.values()].filter(
    (ticket) =>
      ticket.claim.reservation === claim.reservation &&
      ticket.held &&
      (isBeforeEnd(ticket) || (whileStepRuns && ticket.mayLive(now))),
  );
  const isSure = (ticket) => (isBeforeEnd(ticket) ? ticket.surelyStands(now) : ticket.surelyLives(now));
  // A clock that was set back can bring an earlier one back beside it.
  const isClear = !standing.some(({ doubtful }) => doubtful);
  return {
    standing,
    sure: isClear ? standing.find(isSure) : undefined,
    named: standing.find(({ broken, token }) => !broken && token === granted),
  };
}

export function judgeReserve(run, claim, step) {
  const { ledger, history } = run;
  const { sure, named } = find(ledger, claim, step);
  claim.check(!sure || sure === named, "reservation", `a repeat got "${step.status}", not the same token`);
  if (!named) judgeAcquire(run, claim, step);
  else if (named.claim !== claim) {
    const waited = ledger.tickets.get(claim)?.held === false;
    history.count(`outcome: ${waited ? "concurrent" : "later"} take got the same reservation`);
    ledger.remove(claim);
  }
  if (!step.granted) return;
  const ticket = named ?? ledger.tickets.get(claim);
  const isInPlace = ticket?.minHoldUntil === ledger.now + step.timeLeft;
  claim.check(isInPlace, "reservation", `has ${step.timeLeft} ms left, so its end has moved`);
  claim.tokens.push(step.granted);
  ledger.effective.add(claim);
  ledger.close(claim);
}

export function judgeBeginStep(run, claim, step) {
  const { ledger, history, world } = run;
  const { now } = ledger;
  const { status } = step;
  const isLostAgain = status === "lost" && ledger.closed.has(claim) && claim.outcomes.includes("lost");
  if (isLostAgain || judgeLateCopy(run, claim, step)) return;
  const own = ledger.tickets.get(claim);
  if (own?.mayLive(now) && own.token === step.granted) {
    return own.holdUntil(Math.max(own.maybeUntil, now + step.ttl), now);
  }
  claim.check(!own?.surelyLives(now), "safe resend", `holds the lock, and a resend got "${status}"`);

  const check = (holds, problem) => claim.check(holds, "reservation", problem);
  const { standing, sure, named } = find(ledger, claim, step);
  claim.outcomes.push(status);
  if (status === "held") {
    check(named, "began a step without a reservation");
    return named && beginStep(run, claim, named, step);
  }
  if (status === "lost") check(!sure, "was told that its reservation is over");
  else {
    check(
      standing.some((ticket) => ticket.mayLive(now)),
      "waits, though no step is running",
    );
    check((status === "queued") === (step.intent === "queue"), `got "${status}" against its wish`);
    claim.refusal = { at: world.clock.now };
    history.count("outcome: step waited for another");
  }
  if (status !== "queued") ledger.close(claim);
}

function beginStep(run, claim, ticket, step) {
  const { ledger, history } = run;
  const previous = ticket.claim;
  claim.check(!ticket.surelyLives(ledger.now), "exclusion", `began under the lease of ${previous.name}`);
  if (previous !== claim && previous.token && ticket.maybeUntil) {
    previous.isSuperseded = true;
    history.count("outcome: step began after a dead step");
  }
  ledger.handOver(ticket, claim, step.ttl);
  judgeFencingToken(run, claim, ticket, step);
  ticket.revived = claim.token !== 0;
  judgeExclusion(run, claim, ticket);
  if (previous !== claim && run.holders.has(previous)) previous.judgeWarned(claim);
}

export function judgeExtend(run, claim, step) {
  const { ledger, history } = run;
  const { now } = ledger;
  const check = (holds, problem) => claim.check(holds, "reservation", problem);
  // A step that began in time keeps the keys past the end, so there is still something to extend.
  const { sure, named } = find(ledger, claim, step, { whileStepRuns: true });
  const repeats = isRepeat(run, claim, step);
  if (!step.granted) return check(!sure || repeats, "could not be extended");
  check(named, "was extended after its end");
  if (!named) return;
  check(!repeats || now < named.minHoldUntil, "was told of an extension that is over");
  if (!repeats) {
    if (named.minHoldUntil <= now) history.count("outcome: reservation extended past its end, under a step");
    named.minHoldUntil = Math.max(named.minHoldUntil, now + claim.duration);
    named.version++;
    ledger.horizon = Math.max(ledger.horizon, named.end);
    claim.tokens.push(step.granted);
    history.count("outcome: reservation extended");
  }
  check(named.minHoldUntil === now + step.timeLeft, `has ${step.timeLeft} ms left after it was extended`);
}

export function judgeEndReservation(run, claim, step) {
  const { ledger, history } = run;
  const { standing, sure } = find(ledger, claim, step);
  if (isRepeat(run, claim, step)) return;
  const { status } = step;
  const check = (holds) => claim.check(holds, "reservation", `its release got "${status}"`);
  // A step may run on past the reservation's end.
  const steps = [...ledger.tickets.values()].filter(
    (ticket) => ticket.held && ticket.claim.reservation === claim.reservation,
  );
  if (status === "busy") {
    check(steps.some((ticket) => ticket.mayLive(ledger.now)));
    return history.count("outcome: release was busy during a step");
  }
  check(!steps.some((ticket) => ticket.surelyLives(ledger.now)));
  if (status === "lost") return check(!sure);
  check(standing.length);
  const ticket = standing.length === 1 ? standing[0] : sure;
  if (!ticket) {
    for (const each of standing) each.doubtful = true;
  } else {
    ledger.remove(ticket.claim);
    history.count("outcome: reservation released");
  }
}
