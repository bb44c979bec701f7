// What a set of runs must have met before its silence means anything. The names are those of the history.
import { NETWORK_FAULTS } from "./faults/network.js";
import { FAILING_SHAPES, SOUND_SHAPES } from "./model/commits.js";

const under = (group, names) => names.map((name) => `${group}: ${name}`);

/** Frequent enough for a few dozen seeds. */
export const COMMON_EVENTS = [
  ...under("call", ["run", "acquire", "tryAcquire", "release", "commit", "commit and release"]),
  ...under("call", ["transfer", "adopt", "inspect", "forceRelease"]),
  ...under("call", ["batch", "once", "forget", "take", "step", "extendReservation", "endReservation"]),
  ...under("kind", [
    "exclusive",
    "shared",
    "limit",
    "path",
    "several keys",
    "minHold",
    "deadline",
    "maxHold",
  ]),
  ...under("commit", Object.keys({ ...SOUND_SHAPES, ...FAILING_SHAPES })),
  ...under("push", ["working", "silent", "absent"]),
  ...under("fault", Object.keys(NETWORK_FAULTS)),
  ...under("fault", ["requests reordered", "process cut off", "store down", "stream cut"]),
  ...under("fault", ["holder paused", "holder frozen", "holder killed"]),
  ...under("fault", ["waiter paused", "waiter frozen", "waiter killed", "caller killed at a fixed age"]),
  ...under("fault", ["clock skewed", "clock set back", "clock set forward"]),
  ...under("fault", ["script cache flushed", "store rolled back", "lock key evicted"]),
  ...under("fault", ["store's clock jumped back", "store's clock jumped forward"]),
  ...under("outcome", [
    "a late reply came",
    "lock cancelled",
    "adopted",
    "commit done",
    "different limits shared a key",
    "got past a silent holder in time",
    "got past silent waiters in time",
    "grant repeated for a resend",
    "inspect named a holder on a related path",
    "joined other holders (limit)",
    "joined other holders (shared)",
    "kept its place over a lost poll",
    "late copy refused",
    "lease ended at maxHold",
    "lease ended by force",
    "loss reported after a commit",
    "passed waiters that stalled a free key",
    "refused by a minimum hold",
    "refused by waiters alone",
    "release got through in the background",
    "run reported a commit that was not awaited",
    "resent commit got its first answer",
    "signal came before the next holder",
    "silent waiter rejoined at the back",
    "stale commit refused",
    "thrown work's signal aborted first",
    "turned away by maxWaiters",
    "waiter kept its place on a free key",
    "waiter kept its place through a chain of carts",
  ]),
  ...under("outcome", [
    "batch of one",
    "batch of two",
    "batch of more",
    "batch stopped at another waiter",
    "batch holder answered",
    "batch follower answered",
    "batch follower failed, applied 0",
    "batch LOCK_BUSY",
    "batch cancelled",
  ]),
  ...under("outcome", [
    "once stored its result",
    "once got a stored result",
    "once got LOCK_MISMATCH",
    "waiter left with the result of once",
    "result forgotten",
  ]),
  ...under("outcome", [
    "later take got the same reservation",
    "concurrent take got the same reservation",
    "step waited for another",
    "step LOCK_LOST",
    "reservation extended",
    "reservation released",
    "step kept the keys of a released reservation",
    "inspect showed reserved",
  ]),
];

const AFTER_ANY_LOSS = [
  "worked on without a lease",
  "next holder came before the signal",
  "stale commit refused",
];

/** These take thousands of seeds. They include each limit that the docs admit to, to show that it is real. */
export const RARE_EVENTS = [
  ...["counter", "marker", "below", "receipt", "cancelled", "revoked"].map(
    (kind) => `fault: ${kind} key evicted`,
  ),
  ...under("outcome", ["worked on until it heard of a forced release"]),
  ...under("weaker (rollback)", [
    ...AFTER_ANY_LOSS,
    "an acknowledged commit was undone",
    "a lease that had been given up came back",
    "a commit rested on a value that had changed",
  ]),
  ...under("weaker (eviction)", [
    ...AFTER_ANY_LOSS,
    "the store honoured leases on a path and its ancestor",
    "a commit rested on a value that had changed",
  ]),
  ...under("weaker (clock forward)", AFTER_ANY_LOSS),
  ...under("weaker (clock back)", AFTER_ANY_LOSS),
];
