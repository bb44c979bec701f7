// Judges what is left once the work is over.
import { readKey } from "../wire.js";
import { NOTES_LAST, placeOf } from "./rules.js";

/** Of a caller who knows that a request is unanswered. */
const LONGEST_NOTE = 600_000;

const LONGEST_KEEP = 3000;
const LONGEST_TTL = 10_000;

/** How long each kind of key may outlast the last ticket. A record lasts as long as a note, since it can become one. */
const LINGERS = {
  lock: NOTES_LAST + 5000,
  marker: 5000,
  below: 5000,
  stall: 10_000,
  fence: 10_000,
  about: NOTES_LAST,
  revoked: 60_000,
  inbox: NOTES_LAST,
  "inbox-state": NOTES_LAST,
  answer: NOTES_LAST,
  result: LONGEST_KEEP,
  begun: LONGEST_KEEP + LONGEST_TTL,
  receipt: LONGEST_NOTE,
  cancelled: LONGEST_NOTE,
  replicated: 30 * 86_400_000,
};

/** For a process with no call under way and no lease. Only the retry of a release may go on, in the background. */
export function judgeIdleProcess({ history }, { process, retriesUntil, endings }) {
  const { name, timers, streams, now } = process;
  const timer = [...timers].find(({ inBackground }) => !inBackground || now > retriesUntil);
  history.check(!timer, "nothing left", name, `has a timer of ${timer?.ms} ms`);
  history.check(!endings.length, "one event", name, `has reported a ${endings[0]?.call} too many`);
  history.check(!streams.size, "nothing left", name, "has an open stream");
}

export function judgeIdleStore({ history, ledger, world }) {
  for (const { key, expiresAt = Infinity } of world.store.snapshot()) {
    const { kind, subject, segments } = readKey(key);
    const isKept = ({ digest, until }) => digest === subject && until === expiresAt;
    if (!kind || kind === "counter" || ledger.pastResults.some(isKept)) continue;
    const check = (holds, problem) => history.check(holds, "nothing left", String(key), problem);
    check(
      expiresAt <= ledger.horizon + LINGERS[kind],
      `stays ${expiresAt - ledger.horizon} ms past the last ticket`,
    );
    if (kind !== "lock") continue;
    const abandoned = ledger.all.some(({ places }) => places.includes(placeOf(segments)));
    check(abandoned, "is there though all its tickets were given back");
  }
}
