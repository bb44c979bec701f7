import { judgeAnswer, judgeBatchFailure, judgeServed, judgeTurnedAway } from "../model/batch.js";
import { Claim } from "../model/claim.js";
import { planCommit, TEXT } from "../model/commits.js";
import {
  callFor,
  chooseShape,
  chooseTerms,
  chooseWait,
  deny,
  outcomeOf,
  toKeysInAnyOrder,
} from "./choices.js";
import { WORK_ERROR, Work } from "./work.js";

export async function batch(run, client) {
  const { random } = run.world;
  const lock = random.pick(run.hotLocks);
  const name = random.chance(0.9) ? "sell" : "refund";
  const claim = new Claim(run, client, {
    ...lock,
    ...chooseTerms(run, client),
    ...chooseWait(run),
    kind: "batch",
    batch: `${name} ${lock.places.toSorted()}`,
    maxSize: random.pick([2, 3, 256, 256]),
  });
  const { ttl, wait, maxHold, maxWaiters, maxSize, deadline, counter } = claim;
  const work = new Work(claim);
  // Only its own label tells the model whose request it sees, so each call makes the batch anew.
  const call = client.locks.batch(
    {
      name,
      key: toKeysInAnyOrder(run, lock),
      read: ({ readsMore }) => (readsMore ? [counter, TEXT] : [counter]),
      label: claim.name,
      ...{ ttl, wait, maxHold, maxWaiters, maxSize },
    },
    (inputs, lease) => serve(work, inputs, lease),
  );
  const input = { from: claim.name, readsMore: random.chance(0.15) };
  const { value, error } = await callFor(claim, "batch", (signal) => call(input, { signal, deadline }));

  const isAnswered = !error || error.message.startsWith(claim.name);
  if (!isAnswered && error !== WORK_ERROR && error.code !== "LOCK_BATCH_FAILED") {
    claim.turnedAway = outcomeOf(error);
    client.observe(() => judgeTurnedAway(claim));
    return deny(claim, error);
  }
  claim.stopListening();
  client.observe(() => {
    claim.check(claim.threw === (error === WORK_ERROR), "batch", `gave ${error} for work that threw`);
    if (isAnswered) judgeAnswer(claim, error ?? value);
    else if (!claim.threw) judgeBatchFailure(claim, error);
    if (error) claim.judgeSecrecy(error);
    claim.judgeReleased({ isFinal: true });
    run.holders.delete(claim);
  });
}

async function serve(work, inputs, lease) {
  const { claim, run, client, random } = work;
  const callers = inputs.map(({ from }) => run.claimsByName.get(from));
  client.observe(() => {
    for (const caller of callers) judgeServed(caller, claim);
  });
  const hasRead = !inputs.some(({ readsMore }) => readsMore) || lease.value(TEXT) === "text";
  claim.check(hasRead, "batch", "lacks a key that an input wanted read");
  claim.hasFollowers = callers.length > 1;
  client.inputsInHand += callers.length - 1;
  try {
    await work.insideRun(lease);
  } finally {
    client.inputsInHand -= callers.length - 1;
  }

  const resultFor = ({ name }) => {
    const text = `${name} served by ${claim.name}`;
    return random.chance(0.1) ? new Error(text) : text;
  };
  const results = callers.map(resultFor);
  claim.results = new Map(callers.map((caller, at) => [caller, results[at]]));
  if (random.chance(0.2)) return results;
  claim.writes = planCommit(claim, { release: true, shape: chooseShape(run) });
  return { results, writes: claim.writes.commands };
}
