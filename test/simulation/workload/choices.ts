// The keys and options of a call, drawn from what the scenario has switched on.
import { path } from "lockstile";
import { FAILING_SHAPES, SOUND_SHAPES } from "../model/commits.js";
import { placeOf } from "../model/rules.js";

export const CANCELLED = new Error("cancelled by the workload");

/** Longer than any run, so that a waiter who is never served shows as stuck. */
export const FOR_EVER = 3_600_000;

export const toKey = (segments) => (segments.length > 1 ? path(...segments) : segments[0]);

export const toKeys = (keys) => (keys.length > 1 ? keys.map(toKey) : toKey(keys[0]));

/** The same keys name the same batch, result or reservation, however they are listed. */
export const toKeysInAnyOrder = ({ world }, { keys }) =>
  toKeys(world.random.chance(0.5) ? keys : keys.toReversed());

export function chooseLock({ scenario, world: { random } }, { exclusive = false } = {}) {
  const limited = !exclusive && random.chance(scenario.limited);
  const count = !limited && random.chance(scenario.manyKeys) ? random.pick([2, 2, 3]) : 1;
  const first = scenario.keys.indexOf(random.pick(scenario.keys));
  // Pairs of neighbours make chains, in which each waits only for the next.
  const keys = scenario.wantsNeighbours
    ? scenario.keys.slice(first, first + Math.min(count, 2))
    : Array.from({ length: count }, () => random.pick(scenario.keys));
  const places = [...new Set(keys.map(placeOf))];
  // A counter at the bottom of the tree, so that the holders of all its ancestors write it too.
  // The same keys in another order are the same batch, whose work must then count in the same place.
  const [lowest] = places.toSorted();
  const counterPlace = scenario.keys.map(placeOf).findLast((place) => place.startsWith(lowest));
  const unlimited = !exclusive && random.chance(scenario.shared) ? Infinity : 1;
  return { keys, places, counterPlace, capacity: limited ? random.pick([2, 2, 3]) : unlimited };
}

export function chooseTerms({ scenario, world: { random } }, client) {
  const timeLeft = random.chance(scenario.deadlines) ? Math.round(random.anyScale(20, 6000)) : Infinity;
  return {
    ttl: random.pick(scenario.ttls),
    deadline: client.process.wallTime() + timeLeft,
    maxHold: random.chance(scenario.maxHolds) ? Math.round(random.anyScale(100, 4000)) : Infinity,
  };
}

export function chooseWait({ scenario, world: { random } }) {
  return {
    wait: random.pick(scenario.waits),
    maxWaiters: random.chance(scenario.maxWaiters) ? random.pick([0, 1, 1, 2]) : undefined,
  };
}

export const chooseMinHold = ({ scenario, world: { random } }) =>
  random.chance(scenario.minHolds) ? Math.round(random.anyScale(100, 2500)) : 0;

export const chooseShape = ({ world: { random } }) =>
  random.pick(Object.keys(random.chance(0.08) ? FAILING_SHAPES : SOUND_SHAPES));

export const modeOf = ({ capacity }) => (capacity === Infinity ? { mode: "shared" } : { limit: capacity });

export const leaseOptionsOf = ({ name, ttl, deadline, maxHold, counter }) => ({
  label: name,
  ttl,
  read: [counter],
  ...(deadline < Infinity && { deadline }),
  ...(maxHold < Infinity && { maxHold }),
});

/** Makes a claim's call with a signal. It may fire under the work, where it must do nothing. */
export async function callFor(claim, operation, action) {
  const { run, client, places, capacity, wait, ttl, minHold, maxHold, maxWaiters, timeToDeadline } = claim;
  const { scenario, world, history } = run;
  countKinds(history, claim);
  const cancel = new AbortController();
  const abort = () => {
    claim.abortedAt = client.process.now;
    claim.abortReason = CANCELLED;
    cancel.abort(CANCELLED);
  };
  const timer = world.random.chance(scenario.cancels) && setTimeout(abort, world.random.anyScale(1, 3000));
  const { identity, keep, fingerprint, origin, batchName, maxSize } = claim;
  const ofKind = { ...identity, keep, fingerprint, origin, batchName, maxSize };
  const options = { capacity, wait, ttl, minHold, maxHold, maxWaiters, timeToDeadline, ...ofKind };
  const detail = history.lines && `${places.join(" ")} ${JSON.stringify(options)}`;
  const result = await client.call(operation, claim.name, detail, () => action(cancel.signal));
  clearTimeout(timer);
  return result;
}

function countKinds(history, { places, capacity, minHold, maxHold, deadline }) {
  if (places.length > 1) history.count("kind: several keys");
  if (places[0].includes("><")) history.count("kind: path");
  if (capacity === 1) history.count("kind: exclusive");
  else history.count(capacity < Infinity ? "kind: limit" : "kind: shared");
  if (minHold) history.count("kind: minHold");
  if (maxHold < Infinity) history.count("kind: maxHold");
  if (deadline < Infinity) history.count("kind: deadline");
}

/** Makes a call that holds nothing and has no label. `isTrue` judges its `{ value }` or `{ error }`. */
export async function runErrand(claim, action, isTrue) {
  const { client, kind, name, places } = claim;
  client.errands.push(claim);
  const result = await client.call(kind, name, places.join(" "), action);
  client.observe(() => {
    const { value, error } = result;
    if (value)
      claim.run.told.note(claim, "change kept", `its ${kind} took effect`, ({ effective }) =>
        effective.has(claim),
      );
    if (error?.code === "LOCK_UNAVAILABLE") claim.check(!claim.calm, "error class", `rejected with ${error}`);
    else
      claim.check(isTrue(result), kind, `gave ${error ?? JSON.stringify(value)}, which is not what it did`);
  });
}

/** Without an error it was `tryAcquire`, whose null says "busy". */
export function outcomeOf(error) {
  if (error === CANCELLED) return "cancelled";
  return error ? (error.code ?? String(error)) : "LOCK_BUSY";
}

/** For a call that gave no lease. */
export function deny(claim, error) {
  claim.stopListening();
  claim.client.observe(() => {
    if (error) claim.judgeSecrecy(error);
    claim.judgeDenial(outcomeOf(error));
  });
}
