// All processes share a few reservations, so that their calls repeat each other and race.
import { Claim } from "../model/claim.js";
import {
  callFor,
  chooseTerms,
  chooseWait,
  deny,
  leaseOptionsOf,
  modeOf,
  runErrand,
  toKeysInAnyOrder,
} from "./choices.js";
import { Work } from "./work.js";

const chooseDuration = ({ world }) => Math.round(world.random.anyScale(200, 4000));

export async function reserve(run, client) {
  const { random } = run.world;
  const reservation = random.pick(run.reservations);
  const call = (operation) => {
    const handle = client.locks.reservation(toKeysInAnyOrder(run, reservation.lock), reservation.id);
    return operation(run, client, handle, { ...reservation.lock, reservation });
  };
  if (random.chance(0.15)) await Promise.all([call(take), call(take)]);
  else if (random.chance(0.6)) await call(take);
  await call(random.pick([step, step, step, extend, release]));
}

async function take(run, client, handle, wish) {
  const { deadline } = chooseTerms(run, client);
  const minHold = chooseDuration(run);
  const claim = new Claim(run, client, { ...wish, ...chooseWait(run), deadline, minHold, kind: "take" });
  const { wait, maxWaiters, name: label } = claim;
  const { value, error } = await callFor(claim, "take", (signal) =>
    handle.take({ ...modeOf(claim), for: minHold, wait, maxWaiters, label, deadline, signal }),
  );
  if (error) return deny(claim, error);
  claim.stopListening();
  client.observe(() => {
    claim.check(claim.tokens.includes(value.token), "reservation", "got a token that the store did not give");
    run.told.note(claim, "reservation kept", "it has the reservation", ({ effective }) =>
      effective.has(claim),
    );
    claim.judgeDuration();
  });
}

async function step(run, client, handle, wish) {
  const { wait } = chooseWait(run);
  const claim = new Claim(run, client, { ...wish, ...chooseTerms(run, client), wait, kind: "step" });
  const work = new Work(claim);
  const result = await callFor(claim, "step", (signal) =>
    handle.run({ ...leaseOptionsOf(claim), wait, signal }, (lease) => {
      client.stepsRunning++;
      return work.insideRun(lease).finally(() => client.stepsRunning--);
    }),
  );
  if (work.started) client.observe(() => work.judgeRun(result));
  else deny(claim, result.error);
}

function extend(run, client, handle, wish) {
  const claim = new Claim(run, client, { ...wish, duration: chooseDuration(run), kind: "extendReservation" });
  return runErrand(
    claim,
    () => handle.extend(claim.duration),
    ({ value, error }) =>
      error ? error.code === "LOCK_LOST" && error.statusCode === 410 : claim.tokens.includes(value.token),
  );
}

function release(run, client, handle, wish) {
  const claim = new Claim(run, client, { ...wish, kind: "endReservation" });
  return runErrand(
    claim,
    () => handle.release(),
    ({ value, error }) =>
      error
        ? error.code === "LOCK_BUSY" && claim.outcomes.includes("busy")
        : claim.outcomes.includes(value ? "done" : "lost"),
  );
}
