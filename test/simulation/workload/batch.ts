import {
  judgeAbortedFollower,
  judgeAnswer,
  judgeBatchFailure,
  judgeMissingResult,
  judgeServed,
  judgeTurnedAway,
} from "../model/batch.js";
import { Claim } from "../model/claim.js";
import { NOTICE, planCommit } from "../model/commits.js";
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

export function chooseBatch(run, client, [usualName, otherName]) {
  const { random } = run.world;
  const lock = random.pick(run.hotLocks);
  const batchName = random.chance(0.9) ? usualName : otherName;
  return {
    ...lock,
    ...chooseTerms(run, client),
    ...chooseWait(run),
    batchName,
    batch: `${batchName} ${lock.places.toSorted()}`,
    maxSize: random.pick([2, 3, 256, 256]),
  };
}

/** Only its own label tells the model whose request it sees, so each call makes the batch anew. */
export function optionsOf(claim) {
  const { run, ttl, wait, maxHold, maxWaiters, maxSize, counter } = claim;
  return {
    name: claim.batchName,
    captures: [],
    key: toKeysInAnyOrder(run, claim),
    read: ({ readsMore }) => (readsMore ? [counter, NOTICE] : [counter]),
    label: claim.name,
    ...{ ttl, wait, maxHold, maxWaiters, maxSize },
  };
}

/** A large result does not stay for long once it has been collected. */
export const choosePadding = ({ world }) => (world.random.chance(0.3) ? ".".repeat(1000) : "");

export async function batch(run, client) {
  const claim = new Claim(run, client, { ...chooseBatch(run, client, ["sell", "refund"]), kind: "batch" });
  const work = new Work(claim);
  let working;
  const call = client.locks.batch(optionsOf(claim), (inputs, lease) => {
    working = serve(work, inputs, lease);
    return working;
  });
  const input = { from: claim.name, readsMore: run.world.random.chance(0.15) };
  const { value, error } = await callFor(claim, "batch", (signal) =>
    call(input, { signal, deadline: claim.deadline }),
  );

  const isAnswered = !error || error.message.startsWith(claim.name);
  if (!isAnswered && error !== WORK_ERROR && !/^LOCK_(BATCH_FAILED|RESULT_MISSING)$/.test(error.code)) {
    claim.turnedAway = outcomeOf(error);
    client.observe(() => judgeTurnedAway(claim));
    return deny(claim, error);
  }
  claim.stopListening();
  // Work that outlasts its lease is left to itself, and so is the lease.
  const isAbandoned = work.started && !claim.givenUp;
  client.observe(() => {
    const isOwnError = claim.threw && !claim.hasFollowers;
    const isRight = error === WORK_ERROR ? isOwnError : !isOwnError || !claim.calm || claim.undercut;
    claim.check(isRight, "batch", `gave ${error} for work that threw`);
    if (isAbandoned) claim.check(claim.warned, "signal", "its call ended under its work without a signal");
    if (isAnswered) judgeAnswer(claim, error ?? value);
    else if (error.code === "LOCK_RESULT_MISSING") judgeMissingResult(claim);
    else if (error !== WORK_ERROR) judgeBatchFailure(claim, error);
    judgeAbortedFollower(claim, claim.abortedAt);
    if (error) claim.judgeSecrecy(error);
    if (!isAbandoned) claim.judgeReleased({ isFinal: true });
    run.holders.delete(claim);
  });
  await working?.catch(() => {});
}

async function serve(work, inputs, lease) {
  const { claim, run, client, random } = work;
  const callers = inputs.map(({ from }) => run.claimsByName.get(from));
  client.observe(() => {
    for (const caller of callers) judgeServed(caller, claim);
  });
  const hasRead = !inputs.some(({ readsMore }) => readsMore) || lease.value(NOTICE) === "text";
  claim.check(hasRead, "batch", "lacks a key that an input wanted read");
  claim.hasFollowers = callers.length > 1;
  client.inputsInHand += callers.length - 1;
  try {
    await work.insideRun(lease);
  } finally {
    client.inputsInHand -= callers.length - 1;
  }

  const resultFor = ({ name }) => {
    const text = `${name} served by ${claim.name}${choosePadding(run)}`;
    return random.chance(0.1) ? Object.assign(new Error(text), { statusCode: 409 }) : text;
  };
  const results = callers.map(resultFor);
  claim.results = new Map(callers.map((caller, at) => [caller, results[at]]));
  if (random.chance(0.2)) return results;
  claim.writes = planCommit(claim, { release: true, shape: chooseShape(run) });
  return { results, writes: claim.writes.commands };
}
