// Judges `once` and `forget`: a request runs until it has committed, and only its own repeats get its result.
import { EXCUSES } from "./excuses.js";
import { isRepeat, judgeLateCopy } from "./notes.js";
import { judgeAcquire, queueIsFull } from "./queue.js";
import { names, shareKey } from "./rules.js";

/**
 * What is remembered of a request. It is replaced and never changed, so that a rollback can bring it back.
 * `model` is the call that repeats must be like, `tries` the grants that count, and `runner` the try that has not ended.
 * The `committer` has committed, and the `author` has stored its result.
 */
const NOTHING = { tries: [], surelyUntil: -Infinity, maybeUntil: -Infinity };

function recall({ requests, now }, { request }) {
  const known = requests.get(request) ?? NOTHING;
  return {
    maybe: now <= known.maybeUntil ? known : NOTHING,
    surely: now < known.surelyUntil && !known.doubtful ? known : NOTHING,
  };
}

/** For as long as a try's lease lasts, and for `keep` from its end. */
function remember({ requests, tickets, now }, claim, known) {
  const lease = known.runner && tickets.get(claim);
  requests.set(claim.request, {
    ...known,
    surelyUntil: Math.max(now, lease?.surelyUntil ?? 0) + claim.keep,
    maybeUntil: Math.max(now + (known.runner ? claim.ttl : 0), lease?.surelyUntil ?? 0) + claim.keep,
  });
}

/** The same for news of a try, which does not bring back a request that has been forgotten. */
function amend(ledger, claim, changes) {
  const { maybe, surely } = recall(ledger, claim);
  remember(ledger, claim, { ...maybe, ...changes });
  if (surely === NOTHING) ledger.requests.get(claim.request).surelyUntil = -Infinity;
}

/** Its lease was extended. */
export function noteRenewal({ ledger }, claim) {
  if (recall(ledger, claim).maybe.runner === claim) amend(ledger, claim, {});
}

/** What keeps one call from being a repeat of another with the same name, id and caller. */
export function differences(claim, other) {
  const differ = (facet) => claim[facet] && other[facet] && claim[facet] !== other[facet];
  return [
    String(claim.places.toSorted()) !== String(other.places.toSorted()) && "keys",
    !claim.identity.name && differ("origin") && "origin",
    differ("fingerprint") && "fingerprint",
  ].filter(Boolean);
}

const isUnlike = (claim, { model }) => Boolean(model) && differences(claim, model).length > 0;

export function judgeOnce(run, claim, step) {
  const { ledger, history } = run;
  const { status } = step;
  const { maybe, surely } = recall(ledger, claim);
  const check = (holds, problem) => claim.check(holds, "once", `got "${status}" ${problem}`);
  const committerLease = ({ committer, runner }) =>
    runner === committer ? ledger.tickets.get(committer) : undefined;

  if (status === "mismatch") {
    check(isUnlike(claim, maybe) || maybe.doubtful, "for a true repeat, or a new request");
    if (surely.runner) history.count("outcome: mismatch while the first ran");
    else if (surely.model && !surely.author) history.count("outcome: mismatch after the first had failed");
    return sendAway(run, claim, { status, ...maybe });
  }
  check(!isUnlike(claim, surely), `though it is unlike ${surely.model?.name}`);
  if (status === "answered") {
    check(maybe.author, "though its request has no result");
    return sendAway(run, claim, { status, ...maybe });
  }
  check(!surely.author, "though a result is stored");
  if (status === "missing") {
    check(maybe.committer, "though nothing was committed");
    check(!committerLease(maybe)?.surelyLives(ledger.now), "though the result may still come");
    return sendAway(run, claim, { status, ...maybe });
  }
  if (surely.committer)
    check(
      committerLease(surely)?.mayLive(ledger.now),
      `after ${surely.committer.name} had committed and ended`,
    );

  const old = ledger.tickets.get(claim);
  const [hasPlace, mayHavePlace] = [old?.surelyLives(ledger.now), old?.mayLive(ledger.now)];
  const leaseOf = ({ runner }) => ledger.tickets.get(runner);
  const mayWaitOutside =
    status === "queued" &&
    !hasPlace &&
    !step.tookToken &&
    leaseOf(maybe)?.held &&
    leaseOf(maybe).mayLive(ledger.now) &&
    queueIsFull(ledger, claim, (other) => ledger.now < other.end);
  if (mayWaitOutside && !mayHavePlace) return waitOutside(run, claim, step);
  // A try whose grant never reached it may have lost its lease and queued again. No result is on its way then.
  const isRunning = leaseOf(surely)?.held && leaseOf(surely).surelyLives(ledger.now);
  if (status === "busy" && step.intent === "queue" && !ledger.closed.has(claim) && !mayHavePlace)
    check(!isRunning, "though it could wait for the result");

  const isResend = ledger.lease(claim, step.granted)?.mayLive(ledger.now);
  judgeAcquire(run, claim, step);
  if (mayWaitOutside) old.doubtful = true;
  if (step.granted) judgeTry(run, claim, step, { maybe, surely, isResend });
}

/** A repeat that finds the queue full waits for the result without a place in it. */
function waitOutside(run, claim, step) {
  const { ledger, history } = run;
  judgeLateCopy(run, claim, step);
  const lapsed = ledger.tickets.get(claim);
  if (lapsed && !lapsed.held) {
    ledger.shadows.push(lapsed.copy({ broken: true }));
    ledger.remove(claim);
  }
  claim.refusal = undefined;
  history.count("outcome: a repeat waited outside a full queue");
}

/** It needs no turn, and leaves the queue. A lease that it has stays, since this may be a late copy. */
function sendAway({ ledger, history, world }, claim, news) {
  claim.news.push({ ...news, at: world.clock.now });
  const ticket = ledger.tickets.get(claim);
  if (ticket && !ticket.held) {
    history.count(`outcome: waiter left the queue as ${news.status}`);
    if (!ledger.closed.has(claim)) ledger.remove(claim);
    else if (!ledger.surelyClosed(claim)) ticket.doubtful = true;
  }
  ledger.close(claim);
}

function judgeTry({ ledger }, claim, { attempt, fence }, { maybe, surely, isResend }) {
  const earlier = ({ tries }) => (isResend && tries.at(-1) === claim ? tries.slice(0, -1) : tries);
  const most = earlier(maybe).length + 1;
  claim.check(attempt <= most || maybe.doubtful, "attempt", `is told ${attempt}, and is at most ${most}`);
  claim.grants.push({ token: fence, attempt, earlier: earlier(surely) });
  if (isResend && maybe.runner === claim) return amend(ledger, claim, {});
  claim.check(!surely.committer, "request once", `runs after ${surely.committer?.name} has committed`);

  const isRunning = (ticket) =>
    ticket.claim.request === claim.request && ticket.held && ticket.mayLive(ledger.now);
  const running = [...ledger.tickets.values()].filter(isRunning).map((ticket) => ticket.claim);
  for (const other of running.filter((each) => each !== claim)) {
    const excuse = other.wasForgotten ? EXCUSES.force : other.excuseForLoss || other.excuseForOverlap;
    claim.checkUnless(excuse, other.givenUp, "request once", "a request ran twice at once", other.name);
    other.excuseForOverlap ||= excuse;
    claim.excuseForOverlap ||= excuse;
  }

  // Where the request may have been forgotten, the attempt shows whether it was.
  const known = attempt > 1 || surely.model ? maybe : NOTHING;
  const tries = [...earlier(known), claim];
  remember(ledger, claim, { model: known.model ?? claim, tries, runner: claim, doubtful: known.doubtful });
}

/** The work is starting, with this `lease.attempt`. */
export function judgeAttempt(claim, { token, attempt }) {
  const grant = claim.grants.find((each) => each.token === token && each.attempt === attempt);
  claim.check(grant, "attempt", `is ${attempt}, which the store did not say`);
  const hadEffects = new Set(grant?.earlier.filter((other) => other.token && !other.declines));
  hadEffects.delete(claim);
  claim.check(attempt > hadEffects.size, "attempt", `is ${attempt} after ${names([...hadEffects])}`);
  if (attempt > 1) claim.run.history.count("outcome: once ran as a later attempt");
}

/** A commit of the work's was applied. */
export function noteCommit({ ledger }, claim) {
  const { maybe, surely } = recall(ledger, claim);
  const { committer = claim } = surely;
  const excuse = claim.excuseForOverlap || claim.excuseForLoss;
  claim.checkUnless(
    excuse,
    committer === claim,
    "request once",
    "two tries of a request committed",
    committer.name,
  );
  // A result stays as it is, and only a try that was forgotten can meet one.
  if (surely.author) return;
  const doubtful = maybe.author && claim.excuseForOverlap;
  const kept = doubtful ? maybe : { tries: maybe.tries };
  remember(ledger, claim, { ...kept, model: claim, runner: claim, committer: claim, doubtful });
}

/** The holder's last commit was applied. Its repeats need no turn any more. */
export function noteResult({ ledger, history }, claim, commit) {
  const isFirst = !recall(ledger, claim).surely.author;
  claim.checkUnless(claim.excuseForOverlap, isFirst, "once", "stored its result over another");
  remember(ledger, claim, { tries: [], model: claim, author: claim });
  claim.resultCommit = commit;
  history.count("outcome: once stored its result");

  for (const [waiter, ticket] of ledger.tickets) {
    if (ticket.held || waiter.kind !== "once" || !shareKey(waiter, claim)) continue;
    if (waiter.request !== claim.request) history.count("outcome: another request waited on past a result");
    else if (differences(waiter, claim).includes("keys") || !ticket.surelyLives(ledger.now))
      ticket.doubtful = true;
    else {
      ledger.remove(waiter);
      history.count("outcome: a result took its waiter out of the queue");
    }
  }
}

/** A release has arrived. A try that had no effect leaves the request as it found it. */
export function noteEndOfTry({ ledger, history }, claim, { hadNoEffect }) {
  const { maybe } = recall(ledger, claim);
  if (maybe.runner !== claim) return;
  const isUndone = hadNoEffect && !maybe.committer;
  const tries = isUndone ? maybe.tries.slice(0, -1) : maybe.tries;
  if (isUndone && claim.declines) history.count("outcome: a declined try did not count");
  if (isUndone && !tries.length && !maybe.doubtful) return void ledger.requests.delete(claim.request);
  amend(ledger, claim, { tries, runner: undefined });
}

export function judgeForget(run, claim, step) {
  const { ledger, history } = run;
  if (isRepeat(run, claim, step)) return;
  const { maybe, surely } = recall(ledger, claim);
  claim.check(step.status === "done" ? maybe.model : !surely.model, "forget", `got "${step.status}"`);
  ledger.requests.delete(claim.request);
  for (const [other, { held }] of ledger.tickets)
    if (held && other.request === claim.request) other.wasForgotten = true;
  if (step.status === "done")
    history.count(`outcome: ${maybe.author ? "result" : "unfinished request"} forgotten`);
}

/** What a caller must make of the store's news. */
function isTrueTo(claim, { status, author, model, doubtful }, { value, error }) {
  if (status === "mismatch")
    return (
      error?.code === "LOCK_MISMATCH" &&
      (doubtful || String(error.differences) === String(differences(claim, model)))
    );
  if (status === "missing" || author.isUnstorable) return error?.code === "LOCK_RESULT_MISSING";
  return value?.by === author.name;
}

function noteResultTold(claim, author) {
  const isResult = ({ isOwn, release, fails }) => isOwn && release && !fails;
  const isStored = ({ appliedCommits }) =>
    author.commits.some((commit) => isResult(commit) && appliedCommits.has(commit));
  claim.run.told.note(claim, "result kept", `the result of ${author.name} is stored`, isStored);
}

/** A caller gets its own result also where the store could not be reached, and only then may that be lost. */
export function judgeOwnResult(claim) {
  if (claim.wellConnected) noteResultTold(claim, claim);
}

/** For a caller who did no work, and got a result, a mismatch or the news that the result is missing. */
export function judgeReplay(claim, outcome) {
  const { history, world, scenario, claimsByName } = claim.run;
  const { value, error } = outcome;
  const author = value && claimsByName.get(value.by);
  if (author) {
    const isOwn = author.request === claim.request && !differences(claim, author).includes("fingerprint");
    claim.check(isOwn, "own answer", `got the result of ${author.name}, which was another request`);
    noteResultTold(claim, author);
  }
  const news = claim.news.find((each) => isTrueTo(claim, each, outcome));
  claim.check(news, "once", `got ${error ?? value.by}, which is not what the store had`);
  if (news && claim.faultless)
    claim.check(world.clock.now <= news.at + scenario.slack, "once", `waited on after "${news.status}"`);
  history.record(claim.name, `outcome: once got ${error?.code ?? "a stored result"}`);
  claim.judgeDuration();
}
