// Looking at locks, and breaking them.
import { Inspection } from "../model/inspection.js";
import { placeOf } from "../model/rules.js";
import { toKey } from "./choices.js";

/** For the calls that hold nothing, and so can fail in one way only. */
async function operate(run, client, operation, segments, judge, options) {
  const { name, now: startedAt } = client.process;
  const { value, error } = await client.call(operation, name, placeOf(segments), () =>
    client.locks[operation](toKey(segments), options),
  );
  client.observe(() => {
    if (!error) return judge(value);
    const excused = error.code === "LOCK_UNAVAILABLE" && client.troubledUntil >= startedAt;
    run.history.check(excused, "error class", name, `${operation} rejected with ${error}`);
  });
}

export async function inspect(run, client) {
  const segments = run.world.random.pick(run.scenario.keys);
  const inspection = new Inspection(run, placeOf(segments));
  run.inspections.add(inspection);
  await operate(run, client, "inspect", segments, (state) => inspection.judge(client.process.name, state));
  client.observe(() => run.inspections.delete(inspection));
}

export async function forceRelease(run, client) {
  const { ledger, history, world, scenario } = run;
  const { name, now: startedAt } = client.process;
  const steps = [...run.claimsByName.values()].filter(({ fence, token, giver }) => fence > token && !giver);
  if (steps.length && world.random.chance(0.5))
    return forceByLeaseToken(run, client, world.random.pick(steps.slice(-2)));
  const segments = world.random.pick(scenario.keys);
  const holds = (ticket) =>
    ticket.held && ticket.surelyStands(ledger.now) && ticket.places.includes(placeOf(segments));
  const before = ledger.all.filter(holds);
  await operate(run, client, "forceRelease", segments, (ended) => {
    if (ended.length) history.count("outcome: lease ended by force");
    if (ledger.loss.at >= startedAt) return;
    const check = (holds, problem) => history.check(holds, "forceRelease", name, problem);
    check(
      ended.every(({ token }) => ledger.revokedTokens.has(token)),
      "named a lease that it did not end",
    );
    check(!ledger.all.some((ticket) => before.includes(ticket) && holds(ticket)), "left a holder in place");
  });
}

/** With the token that some work got, which is not its ticket's. That lease may be over, and its ticket another's. */
async function forceByLeaseToken(run, client, claim) {
  const { ledger, history, world } = run;
  const { name } = client.process;
  const segments = world.random.pick(claim.keys);
  const isRunning = () => ledger.tickets.get(claim)?.surelyLives(ledger.now);
  const wasRunning = isRunning();
  function judge(ended) {
    if (ledger.loss.kind || run.failovers) return;
    const check = (holds, problem) => history.check(holds, "forceRelease", name, `${problem} ${claim.name}`);
    check(!(wasRunning && isRunning()), "spared the lease of");
    if (!ended.length) return;
    check(
      String(ended.map(({ token }) => token)) === String(claim.fence),
      "named another token than that of",
    );
    const isOwn = ({ fence }) => fence === claim.fence;
    check([...ledger.revokedClaims].some(isOwn), "ended another lease than that of");
    history.count("outcome: lease ended by force, by its own token");
  }
  await operate(run, client, "forceRelease", segments, judge, { tokens: [claim.fence] });
}
