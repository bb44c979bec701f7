// Judges what a client sends, and notes what it hears back.
import { readRequest } from "../wire.js";

/** Ties an owner id to its claim when it first leaves the client, since the cancel may reach the store first. */
export function noteRequest(run, exchange) {
  const { body, process, subscribes } = exchange;
  const request = subscribes ? { action: "subscribe" } : readRequest(JSON.parse(body));
  exchange.request = request;
  if (subscribes) return;
  run.history.check(!run.bodies.has(body), "unique requests", process.name, `repeated a ${request.action}`);
  run.bodies.add(body);

  const known = run.claimsByOwner.get(request.owner);
  const claim = request.label ? run.claimsByName.get(request.label) : known;
  // A forced release names the holder's owner id.
  if (!claim || request.action === "revoke") return;
  claim.check((known ?? claim) === claim, "exclusion", `has the owner id of ${known?.name}`);
  run.claimsByOwner.set(request.owner, claim);
  exchange.claim = claim;
  claim.noteSent(request);
}

/** The SDK repeats a request as it was after a reset, which no cache can have answered. */
export function noteReset(run, { body }) {
  run.bodies.delete(body);
}
