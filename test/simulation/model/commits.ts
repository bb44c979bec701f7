// Judges commits by what became of the workload's own keys, whatever the reply says.
import { noteDelivery } from "./inbox.js";
import { judgeLiveness } from "./leases.js";
import { noteCommit, noteResult } from "./once.js";
import { covers } from "./rules.js";
import { judgeDifference, judgeOrders, noteLandings, takeRound } from "./transaction.js";
import { ACCOUNTS, FAR_OFF, judgeValues, noteWrites, numberAt, RESTOCK } from "./values.js";

const LAST_COMMIT = "data:last";
/** Holds text from the start, so that incrementing it fails. */
export const TEXT = "data:text";
/** Holds the same text, for inputs that read a key more. */
export const NOTICE = "data:notice";

/** What a commit may have besides its two writes. Some can be checked beforehand, and SORT needs a backup. */
export const SOUND_SHAPES = {
  plain: (writes) => writes,
  "with a check": (writes) => [...writes, ["INCR", "data:tally"]],
  "with a backup": (writes) => [...writes, ["SORT", "data:missing", "STORE", "data:scratch"]],
};
export const FAILING_SHAPES = {
  "fails first": (writes) => [["INCR", TEXT], ...writes],
  "fails a check": (writes) => [...writes, ["INCR", TEXT]],
  "fails unforeseen": (writes) => [...writes, ["SORT", TEXT, "STORE", "data:scratch"]],
};

/** A commit signs its name with an expiry of its own, and adds one to the counter that it read. */
export function planCommit(claim, { release, shape }) {
  const name = `${claim.name}#${claim.commits.length + 1}`;
  const value = claim.counterRead + claim.commits.length + 1;
  const expiresAt = FAR_OFF + claim.run.operations;
  const writes = [
    ["SET", LAST_COMMIT, name, "PXAT", expiresAt],
    ["SET", claim.counter, value],
  ];
  const commit = {
    name,
    release,
    shape,
    fails: shape in FAILING_SHAPES,
    value,
    signature: `${name} ${expiresAt}`,
    commands: (SOUND_SHAPES[shape] ?? FAILING_SHAPES[shape])(writes),
    /** What the caller was told. */
    reported: undefined,
  };
  claim.commits.push(commit);
  return commit;
}

export function judgeCommit(run, claim, step) {
  const commit = claim.commits.find(({ name }) => step.words.includes(name)) ?? ownCommit(claim, step);
  step.commit = commit;
  if (judgeFence(run, claim, commit, step)) apply(run, claim, commit, step);
  judgeData(run, claim, commit);
  judgeOrders(run, claim);
}

/** One that the library puts together: a result, answers, or the writes of a transaction's orders. */
function ownCommit(claim, step) {
  const name = `${claim.name}'s commit ${step.number}`;
  if (!claim.commits.some((commit) => commit.name === name)) {
    const { round, runs } = takeRound(claim, step);
    const fails = runs.some(({ order }) => order.flaw in FAILING_SHAPES);
    claim.commits.push({ name, release: step.releases, isOwn: true, round, runs, fails });
  }
  return claim.commits.find((commit) => commit.name === name);
}

/** Returns whether the commands ran. */
function judgeFence(run, claim, commit, { token, status, calls, leftReceipt, leftAnswer }) {
  const { ledger, history } = run;
  const ran = leftReceipt || leftAnswer || calls.some(([, key]) => String(key).startsWith("data:"));
  if (ledger.appliedCommits.has(commit)) {
    claim.check(!ran, "commit once", `${commit.name} ran twice`);
    if (status === "done") history.count("outcome: resent commit got its first answer");
    return false;
  }
  if (claim.commits.slice(claim.commits.indexOf(commit)).some((each) => ledger.appliedCommits.has(each))) {
    claim.check(!ran, "commit once", `${commit.name} ran after a later commit`);
    return false;
  }
  const ticket = ledger.lease(claim, token);
  if (claim.isSuperseded && !claim.metFailover) {
    const problem = "a commit ran after the next step had begun";
    claim.checkUnless(claim.excuseForLoss, !ran, "no stale commit", problem, commit.name);
    if (!ran) history.count("outcome: dead step's commit refused");
  }
  // A late copy can give a step its lease back, but not its right to commit.
  const mayBeRevived = ticket?.revived || (claim.kind === "step" && claim.metLoss && status === "unknown");
  if (ran || !mayBeRevived) judgeLiveness(run, claim, ticket, ran, "no stale commit");
  if (!ran) history.count(`${claim.metLoss ? `after ${ledger.loss.kind}` : "outcome"}: stale commit refused`);
  return ran;
}

function apply(run, claim, commit, step) {
  const { ledger, history } = run;
  const check = (holds, rule, problem) =>
    claim.checkUnless(claim.excuseForLoss, holds, rule, problem, commit.name);
  check(commit.reported !== "lost", "commit result", "a commit ran after it was reported as refused");
  if (commit.ran && claim.metFailover) history.count("after failover: an undone commit ran again");
  else check(!commit.ran, "commit once", "an undone commit ran again");
  if (commit.shape) history.count(`commit: ${commit.shape}`);
  commit.ran = true;
  ledger.appliedCommits.add(commit);
  ledger.close(claim);
  // A resend after a failover carries the same values, so the change that it found before is still one.
  if (step.foundChange && !commit.foundChange) judgeChange(run, claim, commit);
  commit.foundChange = step.foundChange;
  // A failover can undo a refusal, and the resend may then find room.
  if (commit.isOwn && claim.kind === "once") commit.fails = run.world.store.wasFull;
  if (!commit.fails && !commit.foundChange) land(run, claim, commit, step);
  claim.changesAtRead = commit.fails && !commit.foundChange ? claim.changesAtRead : ledger.pastValues.length;
}

/** Only a value that has changed stops a commit. A batch's is not checked, and a lease's only until it has written. */
function judgeChange(run, claim, commit) {
  if (claim.order) return judgeDifference(run, claim, commit);
  const hasChanged = isChecked(claim, commit) && numberAt(run.ledger, claim.counter) !== claim.counterRead;
  claim.check(hasChanged, "no needless retry", `${commit.name} was refused over a change that never was`);
  run.history.count("outcome: a lease's commit found a change");
}

const isChecked = (claim, commit) => claim.kind !== "batch" && commit === claim.commits[0];

function land(run, claim, commit, step) {
  const { ledger } = run;
  if (commit.isOwn) noteLandings(run, commit.runs);
  else {
    ledger.signature = commit.signature;
    judgeCounter(run, claim, commit);
    if (claim.kind === "once") noteCommit(run, claim);
  }
  const ticket = ledger.tickets.get(claim);
  if (ticket && claim.batch) noteDelivery(run, claim, ticket, step);
  if (!ticket || !commit.release) return;
  claim.judgeDismissed();
  if (claim.kind === "once") noteResult(run, claim, commit);
  if (claim.kind === "step") ledger.remove(claim);
  else ledger.release(claim);
}

/** The end-to-end test of read and commit: nobody wrote between the two. */
function judgeCounter({ ledger, history }, claim, commit) {
  const [stored, isGone] = [numberAt(ledger, claim.counter), !(claim.counter in ledger.values)];
  noteWrites(ledger, { [claim.counter]: commit.value });
  if (commit.value === stored + 1) return;
  const detail = `${commit.name} wrote ${commit.value} over ${stored}`;
  claim.check(
    !isChecked(claim, commit) || isGone,
    "no lost update",
    `overwrote what it had not read (${detail})`,
  );
  if (commit.value % RESTOCK === (stored + 1) % RESTOCK)
    return history.count("outcome: a commit that is not checked overwrote a write without a lock");
  const metHidden = ledger.grants.some((ticket) => ticket.hidden && covers(ticket, claim.counterPlace));
  const afterRollback = claim.metLoss && ledger.loss.kind === "rollback";
  const excuse = (metHidden || afterRollback) && ledger.excuseSince(0);
  claim.checkUnless(excuse, false, "no lost update", "a commit rested on a value that had changed", detail);
}

function judgeData(run, claim, commit) {
  const last = run.world.store.peek(LAST_COMMIT);
  const [found, expected] = [last && `${last.value} ${last.expiresAt}`, run.ledger.signature];
  claim.check(found === expected, "all or nothing", `${commit.name} left ${found} instead of ${expected}`);
  judgeValues(run, claim, claim.order ? [claim.counter, ...ACCOUNTS] : [claim.counter]);
}

export const hasFailed = ({ fails, foundChange }) => fails || foundChange;

/** `error` is what `commit()` rejected with, if it did. */
export function judgeCommitResult({ history, told }, claim, commit, error) {
  const earlier = claim.commits.slice(0, claim.commits.indexOf(commit));
  const check = (holds, problem) => claim.check(holds, "commit result", `${commit.name} ${problem}`);
  if (earlier.some(({ reported }) => reported !== "done")) {
    commit.reported = "barred";
    check(error && !commit.ran, "went ahead after a commit that failed");
  } else if (!error) {
    commit.reported = "done";
    check(commit.ran && !hasFailed(commit), "resolved without having run in full");
  } else if (error.code === "LOCK_LOST") {
    commit.reported = "lost";
    const problem = "a commit that ran was reported as refused";
    if (!claim.metFailover)
      claim.checkUnless(claim.excuseForLoss, !commit.ran, "commit result", problem, commit.name);
  } else if (error.applied === "unknown") {
    commit.reported = "unknown";
    check(error.code === "LOCK_COMMIT_FAILED" && !claim.calm, "stayed unknown though the store answered");
    check(!commit.wasAnswered, "stayed unknown though a reply came");
  } else {
    commit.reported = "failed";
    check(commit.ran && hasFailed(commit) && error.applied === 0, `rejected with ${error}`);
  }
  const hasLanded = ({ appliedCommits }) => appliedCommits.has(commit) && !hasFailed(commit);
  if (!error) told.note(claim, "commit kept", `${commit.name} is done`, hasLanded);
  else if (commit.reported !== "unknown")
    told.note(claim, "not applied", `${commit.name} wrote nothing`, (state) => !hasLanded(state));
  history.record(claim.name, `outcome: commit ${commit.reported}`, commit.name);
}
