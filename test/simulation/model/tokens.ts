// Judges the tokens with which leases fence their writes.
import { conflict, shareKey } from "./rules.js";

/** For a ticket that is being granted. Its own token is its place in the order of arrival. */
export function judgeToken({ ledger }, claim, ticket, token) {
  claim.check(Number.isSafeInteger(token), "rising tokens", `its token is ${token}`);
  const higher = ledger.grants.find((earlier) => earlier.token >= token && excludes(earlier, ticket));
  claim.check(!higher || ticket.restored, "rising tokens", `its token is not above that of ${higher?.name}`);
}

const excludes = (earlier, ticket) => conflict(earlier, ticket) && earlier.surelyMeets(ticket);

/** For a lease that is starting, whose work gets `fence` as its token. The steps of one reservation exclude each other. */
export function judgeFencingToken({ ledger, history }, claim, ticket, { fence }) {
  const isStep = claim.kind === "step";
  const earlier = ledger.leases.filter(
    (lease) => (isStep && lease.token === ticket.token) || excludes(lease.ticket, ticket),
  );
  const higher = earlier.find((lease) => lease.fence >= fence);
  // A store that loses something may forget that a waiter was overtaken.
  const excuse = !isStep && claim.excuseForLoss;
  if (isStep || !claim.metFailover)
    claim.checkUnless(
      excuse,
      !higher,
      "rising tokens",
      "its token was not above an earlier lease's",
      higher?.name,
    );

  const overtakers = earlier.filter((lease) => lease.fence > ticket.token);
  if (overtakers.length) history.count(`outcome: ${isStep ? "step" : "waiter"} got a token above a step's`);
  if (!isStep && overtakers.length && !overtakers.some((lease) => shareKey(lease.ticket, ticket)))
    history.count("outcome: waiter got a token above a step's on a related path");
  ledger.leases.push({ ticket, name: claim.name, token: ticket.token, fence });
}

/** The work is starting, with this `lease.token`. Returns the token of its ticket. */
export function judgeLeaseToken(claim, fence) {
  const { giver, ticketTokens, run } = claim;
  claim.fence = fence;
  if (!giver) {
    claim.check(ticketTokens.has(fence), "rising tokens", "has a token that the store did not give");
    return ticketTokens.get(fence);
  }
  claim.check(fence === giver.fence, "rising tokens", "adopted another token than was given");
  if (fence !== giver.token) run.history.count("outcome: a transfer kept a token above a step's");
  return giver.token;
}
