/** Gives a process wrong clocks, and a chance at each of its steps to be paused, killed or have its clock set. */
export function injectProcessFaults(run, client, onKilled) {
  const { world, scenario, history } = run;
  const { random } = world;
  const { process } = client;

  if (scenario.skewsClocks) {
    process.skew = random.pick([-1, 1]) * random.anyScale(10, 86_400_000);
    process.rate = random.between(0.99, 1.01);
    process.timerLag = random.between(0, 4);
    history.record(process.name, "fault: clock skewed", `by ${Math.round(process.skew)} ms`);
  }
  // Never both: with one clock stopped and the other set back, nothing could tell the time.
  client.stepsClock = scenario.skewsClocks && random.chance(0.25);
  const freeze = !client.stepsClock && random.chance(0.5);

  /** Its work takes no time, so this goes by the store. */
  const hasOrdersInHand = () =>
    [...run.ledger.tickets].some(
      ([claim, ticket]) =>
        claim.order && claim.client === client && ticket.followers.length && ticket.mayLive(run.ledger.now),
    );

  const role = () => {
    if (client.inputsInHand) return "batch holder";
    if (hasOrdersInHand()) return "transaction holder";
    if (client.stepsRunning) return "step";
    if ([...run.holders].some((claim) => claim.client === client)) return "holder";
    const waits = [...run.ledger.tickets].some(([claim, { held }]) => claim.client === client && !held);
    return waits ? "waiter" : "caller";
  };

  function pause() {
    const ms = random.chance(0.04) ? random.between(60_000, 150_000) : random.anyScale(20, 8000);
    history.record(
      process.name,
      `fault: ${role()} ${freeze ? "frozen" : "paused"}`,
      `for ${Math.round(ms)} ms`,
    );
    client.pause(ms, { freeze });
  }

  function kill() {
    history.record(process.name, `fault: ${role()} killed`);
    client.kill();
    onKilled();
  }

  function stepClock() {
    const ms = random.pick([-1, 1]) * random.anyScale(100, 60_000);
    history.record(
      process.name,
      `fault: clock set ${ms < 0 ? "back" : "forward"}`,
      `by ${Math.round(ms)} ms`,
    );
    process.skew += ms;
    client.troubledUntil = process.now;
  }

  process.beforeStep = () => {
    if (run.healed || process.dead || client.finished) return;
    const isAimedAt = scenario.aimedRate && (client.inputsInHand || client.stepsRunning || hasOrdersInHand());
    const aimed = isAimedAt ? scenario.aimedRate : 0;
    if (random.chance(scenario.pauseRate + aimed)) pause();
    else if (random.chance(scenario.killRate + aimed / 3)) kill();
    else if (client.stepsClock && random.chance(0.005)) stepClock();
  };
}
