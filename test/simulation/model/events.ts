// Judges the one event in which each public call ends.

/** By the name that the workload gives a call. */
const CALLS = {
  ...Object.fromEntries(
    "run acquire tryAcquire adopt once forget batch transaction inspect forceRelease"
      .split(" ")
      .map((name) => [name, name]),
  ),
  take: "reservation.take",
  step: "reservation.run",
  extendReservation: "reservation.extend",
  endReservation: "reservation.release",
};

const OUTCOMES = {
  LOCK_BUSY: "busy",
  LOCK_UNAVAILABLE: "unavailable",
  LOCK_LOST: "lost",
  LOCK_COMMIT_FAILED: "commitFailed",
  LOCK_BATCH_FAILED: "batchFailed",
  LOCK_MISMATCH: "mismatch",
  LOCK_RESULT_MISSING: "resultMissing",
};

/** What the caller got. A commit that failed shows even where the work has caught its error. */
function trueOutcomes(claim, { value, error }) {
  if (error?.statusCode === 410) return ["expired"];
  if (error?.code) return [OUTCOMES[error.code]];
  // The signal of a transaction is noted on its first offer.
  if (error && error === (claim?.order?.offers[0] ?? claim)?.abortReason) return ["cancelled"];
  if (claim?.declines && claim.token && !error) return ["declined"];
  if (claim?.batch && error?.statusCode === 409) return ["declined"];
  // Its own result comes back as a replay where an earlier offer has landed unseen.
  if (claim?.order?.request && !error)
    return value.mark.startsWith(`${claim.name}/`)
      ? ["ok", claim.order.offers.length > 1 && "replayed"]
      : ["replayed"];
  const failed = claim?.commits.find((commit) => commit.error);
  const trouble = failed && OUTCOMES[failed.error.code];
  // Work may throw because of that commit, or because it has lost its lease.
  if (error) return ["failed", trouble, claim.token && (!claim.calm || claim.undercut) && "lost"];
  if (trouble) return [trouble];
  if (value === null) return ["busy"];
  return [claim?.kind === "once" && !claim.token ? "replayed" : "ok"];
}

/** A call has just settled. Its event is taken from the client's, where any that is left over shows later. */
export function judgeEnding(client, operation, who, result) {
  const { run, endings } = client;
  if (!CALLS[operation]) return;
  const outcomes = trueOutcomes(run.claimsByName.get(who), result);
  const own = endings.filter(({ call, label }) => call === CALLS[operation] && (!label || label === who));
  const event = own.find(
    ({ outcome, error }) =>
      outcomes.includes(outcome) && (!result.error?.code || error?.code === result.error.code),
  );
  if (event) endings.splice(endings.indexOf(event), 1);
  client.observe(() => {
    const found = own.map(({ outcome }) => outcome);
    run.history.check(
      event,
      "one event",
      who,
      `${operation} ended as ${outcomes[0]}, and reported [${found}]`,
    );
    run.history.count(`event: ${event?.outcome}`);
  });
}
