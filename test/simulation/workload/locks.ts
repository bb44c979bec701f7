// Plain locks of every kind, and the adoption of those that were transferred.
import { Claim } from "../model/claim.js";
import { excuseAfter } from "../model/excuses.js";
import {
  callFor,
  chooseLock,
  chooseMinHold,
  chooseTerms,
  chooseWait,
  deny,
  leaseOptionsOf,
  modeOf,
  toKeys,
} from "./choices.js";
import { Work } from "./work.js";

/** `given` replaces some of the choices. */
export async function lock(run, client, operation, given = {}) {
  const waits = operation !== "tryAcquire";
  const claim = new Claim(run, client, {
    ...chooseLock(run),
    ...chooseTerms(run, client),
    ...(waits && chooseWait(run)),
    minHold: chooseMinHold(run),
    ...given,
  });
  const keys = toKeys(claim.keys);
  const options = {
    ...leaseOptionsOf(claim),
    ...modeOf(claim),
    ...(waits && { wait: claim.wait, maxWaiters: claim.maxWaiters }),
    minHold: claim.minHold,
  };
  const work = new Work(claim);
  const result = await callFor(claim, operation, (signal) =>
    operation === "run"
      ? client.locks.run(keys, { ...options, signal }, (lease) => work.insideRun(lease))
      : client.locks[operation](keys, { ...options, signal }),
  );

  if (work.started) client.observe(() => work.judgeRun(result));
  else if (result.value) await work.thenRelease(result.value);
  else deny(claim, result.error);
}

export async function adopt(run, client) {
  const { transfers, world, ledger } = run;
  // Left in place at times, as by a queue that delivers a message twice.
  const transfer = world.random.chance(0.4) ? transfers[0] : transfers.shift();
  const { giver } = transfer;
  const { places, capacity, counterPlace } = giver;
  const claim = new Claim(run, client, {
    giver,
    places,
    capacity,
    counterPlace,
    ...chooseTerms(run, client),
  });
  const { value: lease, error } = await client.call("adopt", claim.name, `from ${giver.name}`, () =>
    client.locks.adopt(transfer.text, leaseOptionsOf(claim)),
  );
  if (!lease) return deny(claim, error);
  client.observe(() => {
    if (transfer.adopter) {
      const undone = ledger.loss.kind === "rollback" && (transfer.adopter.metLoss || claim.metLoss);
      const excuse = undone && excuseAfter("rollback");
      claim.checkUnless(excuse, false, "adopt once", "a transfer was adopted twice", transfer.adopter.name);
    }
    transfer.adopter = claim;
  });
  await new Work(claim).thenRelease(lease);
}
