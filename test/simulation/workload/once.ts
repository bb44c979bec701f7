// All processes share a few requests, which differ in one of name, id and caller.
import { beginOnce } from "../../../src/core/internals.js";
import { workUnder } from "../../../src/core/lock/run.js";
import { Claim } from "../model/claim.js";
import { judgeAttempt, judgeOwnResult, judgeReplay } from "../model/once.js";
import { placeOf } from "../model/rules.js";
import {
  callFor,
  chooseMinHold,
  chooseTerms,
  chooseWait,
  deny,
  leaseOptionsOf,
  runErrand,
  toKey,
  toKeysInAnyOrder,
} from "./choices.js";
import { WORK_RESULT, Work } from "./work.js";

/** The same words in each part, so that none can pass for another. */
const WORDS = [undefined, "x", "y"];
const DECLINED = "declined";

export function chooseIdentities({ world: { random } }) {
  const usual = {
    name: random.pick(WORDS),
    id: random.pick(WORDS),
    caller: random.pick([undefined, ...WORDS]),
  };
  const others = Object.keys(usual).map((part) => ({
    ...usual,
    [part]: random.pick(WORDS.filter((word) => word !== usual[part])),
  }));
  return [usual, usual, usual, usual, ...others];
}

/** An id may meet other keys than before. Without one the key is the id, so several keys need one. */
function chooseRequest(run) {
  const { random } = run.world;
  const lock = random.pick(run.hotLocks);
  const { name, caller, id = lock.keys.length > 1 ? "cart" : undefined } = random.pick(run.identities);
  const request = JSON.stringify([name, id ? placeOf([id]) : lock.places[0], caller]);
  return { ...lock, identity: { name, id, caller }, request };
}

/** Its fields come in any order. */
const toContent = (random, item) => (random.chance(0.5) ? { item, count: 1 } : { count: 1, item });

export async function once(run, client) {
  const { random } = run.world;
  const request = chooseRequest(run);
  const isAdapter = request.identity.caller || random.chance(0.4);
  const claim = new Claim(run, client, {
    ...request,
    ...chooseTerms(run, client),
    ...chooseWait(run),
    kind: "once",
    minHold: chooseMinHold(run),
    keep: random.pick([100, 500, 3000]),
    fingerprint: random.pick(["tea", "tea", "tea", "tea", "jam", undefined]),
    origin: isAdapter && random.pick(["shop", "shop", "shop", "shop", "depot"]),
    declines: isAdapter && random.chance(0.2),
    isUnstorable: random.chance(0.05),
  });
  const work = new Work(claim);
  const outcome = await callFor(claim, "once", (signal) =>
    call(claim, signal, async (lease) => {
      const { token, attempt } = lease;
      client.observe(() => judgeAttempt(claim, { token, attempt }));
      // Work that throws may have had effects, whatever it meant to do.
      await work.insideRun(lease).finally(() => {
        claim.declines &&= !claim.threw;
      });
      return { by: claim.name, list: [claim.isUnstorable ? 1n : undefined] };
    }),
  );

  const { value, error } = outcome;
  if (value?.list) {
    const expected = claim.isUnstorable && work.started ? 1n : null;
    claim.check(value.list[0] === expected, "once", "got its result as JSON would not give it back");
  }
  if (work.started) client.observe(() => judgeOwnRun(claim, work, outcome));
  else if (value || /^LOCK_(MISMATCH|RESULT_MISSING)$/.test(error.code))
    client.observe(() => judgeReplay(claim, outcome));
  else deny(claim, error);
}

/** Through `locks.once`, or as an adapter does, which alone knows a caller and an origin, and can decline. */
async function call(claim, signal, work) {
  const { run, client, wait, maxWaiters, minHold, keep, origin } = claim;
  const { name, id, caller } = claim.identity;
  const keys = toKeysInAnyOrder(run, claim);
  const fingerprint = claim.fingerprint ? toContent(run.world.random, claim.fingerprint) : false;
  const options = {
    ...leaseOptionsOf(claim),
    ...{ wait, maxWaiters, minHold, keep: `${keep}ms`, fingerprint, signal, name },
    ...(id && { id }),
  };
  if (!origin) return client.locks.once(keys, options, work);

  const start = await beginOnce(client.locks, keys, { ...options, caller, context: { origin } });
  if (!start.run) return start.result;
  const own = await workUnder(start.run, work);
  return claim.declines ? start.run.decline({ returned: true }).then(() => DECLINED) : start.run.store(own);
}

function judgeOwnRun(claim, work, { value, error }) {
  if (value === DECLINED) {
    claim.judgeReleased({ isFinal: true });
    return claim.run.holders.delete(claim);
  }
  const isOwn = value?.by === claim.name;
  claim.check(isOwn || error, "once", `worked, and got the result of ${value?.by}`);
  const hasOwnFault = claim.threw || claim.commits.some((commit) => commit.error);
  const isFair = isOwn || hasOwnFault || error?.code === "LOCK_LOST";
  claim.check(isFair, "once", `did its work under its lease, and got ${error}`);
  // A caller gets its own result also where the store could not be reached.
  const isRight = isOwn === Boolean(claim.resultCommit) || (isOwn && !claim.wellConnected);
  if (!claim.metFailover)
    claim.checkUnless(claim.excuseForLoss, isRight, "once", "was wrong about whether its result is stored");
  if (isOwn) judgeOwnResult(claim);
  claim.isDone = isOwn;
  work.judgeRun(isOwn ? { value: WORK_RESULT } : { error });
}

export async function forget(run, client) {
  const claim = new Claim(run, client, { ...chooseRequest(run), kind: "forget" });
  const { id = toKey(claim.keys[0]), ...options } = claim.identity;
  await runErrand(
    claim,
    () => client.locks.forget(id, options),
    ({ value }) => claim.outcomes.includes(value ? "done" : "lost"),
  );
}
