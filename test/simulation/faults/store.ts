// Faults in the store. Each loss tells the model exactly what was lost, so that all else is judged as strictly as ever.
import { excuseAfter } from "../model/excuses.js";
import { placeOf } from "../model/rules.js";
import { readKey } from "../wire.js";

const asShadow = (ticket, places = ticket.places) => ticket.copy({ broken: true, places });

function noteLoss({ ledger, world, history, scenario }, what, detail = "") {
  ledger.loss = { at: world.clock.now, kind: scenario.loss };
  ledger.queueNews = [];
  history.record("store", `fault: ${what}`, detail);
}

/** The engine's clock counts milliseconds where Redis counts microseconds, and no failover is that quick. */
function letTimePass({ world }) {
  world.store.skew += 1;
}

function doubt(entries, isHit) {
  for (const [name, entry] of entries) if (isHit(entry)) entries.set(name, { ...entry, doubtful: true });
}

export const captureStore = ({ world, ledger }) => ({
  keys: world.store.snapshot(),
  state: ledger.snapshot(),
});

export function restoreStore(run, { keys, state }) {
  // A waiter may since have learnt its token, and can be removed by it.
  for (const ticket of state.tickets.values())
    Object.assign(ticket, { restored: true, doubtful: !ticket.held });
  Object.assign(run.ledger, state);
  run.world.store.restore(keys);
  letTimePass(run);
}

function rollBack(run, done) {
  const { world, ledger, history } = run;
  const { keys, state } = captureStore(run);
  world.clock.after(world.random.anyScale(2, 1500), () => {
    noteLoss(run, "store rolled back");
    const excuse = ({ name }, problem) => history.excuse(name, excuseAfter("rollback"), problem);
    for (const commit of ledger.appliedCommits) {
      const undone = commit.reported === "done" && !state.appliedCommits.has(commit);
      if (undone) excuse(commit, "an acknowledged commit was undone");
    }
    for (const [claim, ticket] of state.tickets) {
      const cameBack = ticket.held && ticket.mayLive(ledger.now) && !ledger.tickets.has(claim);
      if (cameBack) excuse(claim, "a lease that had been given up came back");
    }
    restoreStore(run, { keys, state });
    done();
  });
}

function evict(run, done) {
  const { world, ledger } = run;
  const candidates = world.store.snapshot().filter(({ key }) => readKey(key).kind);
  // By kind first, or the notes that pile up would crowd out the rest.
  const chosen = world.random.pick([...new Set(candidates.map(({ key }) => readKey(key).kind))]);
  const { key } = candidates.findLast((entry) => readKey(entry.key).kind === chosen) ?? {};
  if (!key) return done();
  const { kind, subject, segments } = readKey(key);
  world.store.execute(["DEL", key]);
  noteLoss(run, `${kind} key evicted`, subject);
  letTimePass(run);

  const place = segments && placeOf(segments);
  if (kind === "cancelled" || kind === "receipt") ledger.doubtNote(run.claimsByOwner.get(subject));
  if (kind === "answer") ledger.answers.set(run.claimsByOwner.get(subject), 0);
  // The note is all that is left of a large answer once that has been collected.
  const noted = kind === "cancelled" && run.claimsByOwner.get(subject);
  if (noted?.wasAnswered) ledger.answers.set(noted, 0);
  doubt(ledger.requests, ({ model }) => model.digest === subject);
  doubt(ledger.inbox, ({ group }) => group === subject);
  doubt(ledger.results, ({ digest }) => digest === subject);
  for (const [claim, ticket] of ledger.tickets) {
    const lostKey = kind === "lock" && ticket.places.includes(place);
    if (lostKey || (kind === "revoked" && ticket.token === Number(subject))) {
      ticket.broken = true;
      ledger.shadows.push(asShadow(ticket, claim.places));
    }
    const isBelow = ticket.places.some((own) => own !== place && own.startsWith(place));
    if ((kind === "marker" || kind === "below") && isBelow) ticket.hidden = true;
    // A waiter that its ancestor no longer lists takes itself for passed.
    if (kind === "below" && isBelow && !ticket.held) ticket.passed = true;
  }
  done();
}

function jumpForward(run, done) {
  const ms = Math.round(run.world.random.anyScale(100, 120_000));
  noteLoss(run, "store's clock jumped forward", `by ${ms} ms`);
  run.world.store.skew += ms;
  done();
}

function jumpBack(run, done) {
  const { world, ledger } = run;
  const ms = Math.round(world.random.anyScale(100, 10_000));
  noteLoss(run, "store's clock jumped back", `by ${ms} ms`);
  // What had expired lives again, unless it was swept away in the meantime.
  for (const ticket of ledger.tickets.values()) {
    if (Math.max(ticket.surelyUntil, ticket.minHoldUntil) > ledger.now) continue;
    Object.assign(ticket, { doubtful: true, hidden: true });
    // Its record may be gone while its ancestors still list it, and then its release cannot clear it away.
    ledger.shadows.push(asShadow(ticket));
  }
  ledger.shadows.push(...ledger.lapsed.splice(0).map((ticket) => asShadow(ticket)));
  for (const notes of [ledger.closed, ledger.answers]) {
    for (const [claim, until] of notes) if (until <= ledger.now) notes.set(claim, 0);
  }
  for (const entries of [ledger.requests, ledger.inbox])
    doubt(entries, ({ surelyUntil }) => surelyUntil <= ledger.now);
  doubt(ledger.results, ({ until }) => until <= ledger.now);
  world.store.skew -= ms;
  ledger.setBackBy += ms;
  done();
}

export const LOSSES = {
  rollback: rollBack,
  eviction: evict,
  "clock forward": jumpForward,
  "clock back": jumpBack,
};

function isResultOfOnce({ holders }, key) {
  const { kind, subject } = readKey(key);
  return kind === "result" && [...holders].some(({ digest }) => digest === subject);
}

/** Returns what to call after each command, so that faults fall where the action is. */
export function injectStoreFaults(run) {
  const { world, scenario, history } = run;
  const { random, clock, network } = world;
  let losing = false;
  world.store.refuses = (key, isFirstWrite) => {
    const isFull = isFirstWrite && !run.healed && isResultOfOnce(run, key) && random.chance(0.1);
    if (isFull) history.record("store", "fault: no room for a result");
    return isFull;
  };
  return () => {
    if (run.healed) return;
    if (random.chance(scenario.flushRate)) {
      history.record("store", "fault: script cache flushed");
      world.store.flushScripts();
    }
    if (scenario.cutsStreams && network.streams.size && random.chance(0.1)) {
      history.record("store", "fault: stream cut");
      random.pick([...network.streams]).cut();
    }
    if (scenario.loss && !losing && random.chance(0.03)) {
      losing = true;
      const done = () => {
        losing = false;
      };
      clock.after(random.anyScale(0.1, 300), () => LOSSES[scenario.loss](run, done));
    }
  };
}
