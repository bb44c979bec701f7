import { Claim } from "../model/claim.js";
import { judgeSharedResult } from "../model/once.js";
import {
  callFor,
  chooseMinHold,
  chooseTerms,
  chooseWait,
  deny,
  leaseOptionsOf,
  runErrand,
  toKeysInAnyOrder,
} from "./choices.js";
import { WORK_RESULT, Work } from "./work.js";

export async function once(run, client) {
  const { random } = run.world;
  const lock = random.pick(run.hotLocks);
  const claim = new Claim(run, client, {
    ...lock,
    ...chooseTerms(run, client),
    ...chooseWait(run),
    kind: "once",
    minHold: chooseMinHold(run),
    keep: random.pick([100, 500, 3000]),
    fingerprint: random.pick(["same", "same", "same", "other", undefined]),
    isUnstorable: random.chance(0.05),
  });
  const { name, wait, maxWaiters, minHold, keep, fingerprint, isUnstorable } = claim;
  const options = { ...leaseOptionsOf(claim), wait, maxWaiters, minHold, keep, fingerprint };
  const work = new Work(claim);
  const { value, error } = await callFor(claim, "once", (signal) =>
    client.locks.once(toKeysInAnyOrder(run, lock), { ...options, signal }, async (lease) => {
      await work.insideRun(lease);
      return isUnstorable ? 1n : { by: name, list: [undefined] };
    }),
  );

  const isTypeError = error instanceof TypeError;
  if (value) claim.check(value.list[0] === null, "once", "got its result as JSON would not give it back");
  if (work.started) {
    const isOwn = isUnstorable ? isTypeError : value?.by === name;
    client.observe(() => {
      claim.check(isOwn || error, "once", `worked, and got the result of ${value?.by}`);
      const isKnown = claim.calm || (!isOwn && !claim.metLoss);
      claim.check(
        !isKnown || isOwn === claim.hasStored,
        "once",
        "was wrong about whether its result is stored",
      );
      claim.isDone = isOwn;
      work.judgeRun(isOwn ? { value: WORK_RESULT } : { error });
    });
  } else if (value || isTypeError || error.code === "LOCK_MISMATCH") {
    client.observe(() => judgeSharedResult(claim, value?.by ?? error.code ?? error.name));
  } else deny(claim, error);
}

export async function forget(run, client) {
  const lock = run.world.random.pick(run.hotLocks);
  const claim = new Claim(run, client, { ...lock, kind: "forget" });
  await runErrand(
    claim,
    () => client.locks.forget(toKeysInAnyOrder(run, lock)),
    ({ value }) => claim.outcomes.includes(value ? "done" : "lost"),
  );
}
