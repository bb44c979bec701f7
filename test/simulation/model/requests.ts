// Judges what a client sends, and notes what it hears back.
import { isAboutReplica, readRequest } from "../wire.js";
import { NOTES_LAST } from "./rules.js";

/** A pipeline is a script and its WAIT. */
const firstCommand = (body) => (Array.isArray(body[0]) ? body[0] : body);

/** Ties an owner id to its claim when it first leaves the client, since the cancel may reach the store first. */
export function noteRequest(run, exchange) {
  const { body, process, subscribes } = exchange;
  const command = subscribes ? ["SUBSCRIBE"] : firstCommand(JSON.parse(body));
  const isScript = command[0].startsWith("EVAL") && !isAboutReplica(command);
  const request = isScript ? readRequest(command) : { action: command[0].toLowerCase() };
  exchange.request = request;
  if (!isScript) return;
  run.history.check(!run.bodies.has(body), "unique requests", process.name, `repeated a ${request.action}`);
  run.bodies.add(body);

  const known = run.claimsByOwner.get(request.owner);
  const named = run.claimsByName.get(request.label);
  const claim = known ?? named?.order?.offerFor(exchange) ?? named ?? takeErrand(run, exchange);
  // A forced release names the holder's owner id.
  if (!claim || request.action === "revoke") return;
  named?.check(claim.name === named.name, "exclusion", `has the owner id of ${claim.name}`);
  run.claimsByOwner.set(request.owner, claim);
  claim.owner = request.owner;
  claim.digest ??= request.digest;
  exchange.claim = claim;
  claim.noteSent(request);
  if (!run.madeAt.has(request.nonce)) run.madeAt.set(request.nonce, startOfTry(run, exchange));
}

/** One try takes a second request at once where the first met NOSCRIPT, lacked a WAIT that it needed, or only polled. */
function startOfTry(run, { claim, request, madeAt }) {
  const { at, action, nonce } = claim.replyWithoutNews ?? {};
  return at === madeAt && (action === request.action || action === "poll") ? run.madeAt.get(nonce) : madeAt;
}

/** An answer has reached its process. It has a `step` if it is news that the caller must heed. */
export function noteAnswer({ world }, { claim, request }, { step }) {
  if (step && !step.asksAgain) claim?.noteReply(step);
  else if (claim) claim.replyWithoutNews = { ...request, at: world.clock.now };
}

/** A call that has no label is told by the order in which its process sends. */
function takeErrand(run, { process, request }) {
  const { errands } = run.clients.get(process);
  return errands[0]?.kind === request.action ? errands.shift() : undefined;
}

/** Whether a request has been on its way for longer than the store can remember its call. */
export function isStale({ madeAt, world }, { nonce }) {
  return world.clock.now > madeAt.get(nonce) + NOTES_LAST;
}

/** The SDK repeats a request as it was after a reset, which no cache can have answered. */
export function noteReset(run, { body }) {
  run.bodies.delete(body);
}
