// What a simulated process does.
import { forceRelease, inspect } from "./admin.js";
import { batch } from "./batch.js";
import { chooseLock, FOR_EVER } from "./choices.js";
import { adopt, lock } from "./locks.js";
import { chooseIdentities, forget, once } from "./once.js";
import { reserve } from "./reservation.js";
import { transaction } from "./transaction.js";

/** The keys that the processes' batches, calls of `once` and reservations have in common. */
export function chooseCommonKeys(run) {
  const [hot, other] = [0, 1].map(() => chooseLock(run, { exclusive: true }));
  return {
    hotLocks: [hot, hot, hot, other],
    identities: chooseIdentities(run),
    reservations: [hot, chooseLock(run)].map((lock, id) => ({ lock, id })),
  };
}

export async function keepBusy(run, client) {
  const { scenario, world, transfers } = run;
  const { random } = world;
  while (run.operations < scenario.operations) {
    await client.process.sleep(random.anyScale(1, 4 * scenario.longestWork));
    if (run.operations > scenario.operations * 0.8) run.heal();
    if (transfers.length && random.chance(0.7)) await adopt(run, client);
    else if (random.chance(scenario.forcedReleases)) await forceRelease(run, client);
    else if (random.chance(0.15)) await inspect(run, client);
    else if (random.chance(scenario.batches))
      await (random.chance(scenario.transactions) ? transaction : batch)(run, client);
    else if (random.chance(scenario.onces)) await (random.chance(0.12) ? forget : once)(run, client);
    else if (random.chance(scenario.reservations)) await reserve(run, client);
    else await lock(run, client, random.pick(["run", "run", "run", "acquire", "tryAcquire"]));
  }
}

/** One call that would wait for ever, in a function that its platform kills at a fixed age. */
export async function callAndDie(run, client, { isFirst }) {
  const { scenario, world, history } = run;
  const { process } = client;
  const { age } = scenario.arrivals;
  const patient = { wait: FOR_EVER, maxWaiters: undefined, deadline: Infinity, minHold: 0 };
  // The first holds for longer than the others live, which fills the queue with the dead.
  if (isFirst) return lock(run, client, "run", { ...patient, maxHold: Infinity, worksFor: age + 1000 });
  world.clock.after(age, () => {
    if (client.finished || process.dead) return;
    history.record(process.name, "fault: caller killed at a fixed age");
    client.kill();
  });
  await lock(run, client, "run", patient);
}
