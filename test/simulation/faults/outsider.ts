// A writer who takes no lock, as a restock by hand does.
import { ACCOUNTS, increment, noteWrites, numberAt, RESTOCK } from "../model/values.js";

/** For each command. A write often follows one closely, and hits what its caller has read. */
export function maybeWriteFromOutside(run, { claim }) {
  const { world, scenario, ledger, history } = run;
  const { random } = world;
  if (run.healed || !claim?.counterPlace || !random.chance(scenario.outsideWrites)) return;
  const isAccount = claim.order && random.chance(0.5);
  const [name, amount] = isAccount ? [random.pick(ACCOUNTS), random.pick([1, 2])] : [claim.counter, RESTOCK];
  world.clock.after(random.between(0, scenario.roundTrip), () => {
    history.record("outsider", "fault: write without a lock", name);
    world.store.execute(increment(name, amount));
    noteWrites(ledger, { [name]: numberAt(ledger, name) + amount });
    run.failovers?.afterCommand();
  });
}
