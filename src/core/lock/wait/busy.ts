// What a call that gets no lock is told.

import { LockBusyError } from "../../base/errors.js";
import { toKey } from "../../base/keys.js";
import type { Blocker } from "../../base/lock-state.js";
import { describeBlocker } from "../look.js";
import type { Busy } from "../replies.js";
import type { Ticket } from "../ticket.js";
import { lastWord } from "./limits.js";

const STATES: Record<Blocker["state"], string> = {
  running: "is held",
  resting: "is in its minHold",
  reserved: "is reserved",
  waiting: "is promised to an earlier waiter",
};

/** Emits the event, and returns the error to throw. */
export function refuseAsBusy(
  { paths, requests, emit, waited }: Ticket,
  { message = "The lock is busy", blockedBy }: Partial<Pick<LockBusyError, "message" | "blockedBy">> = {},
): LockBusyError {
  emit({ type: "busy", waited: waited(), requests, blockedBy });
  return new LockBusyError(message, { keys: paths.map(toKey), blockedBy });
}

/** The same for the store's refusal, which may name who is in the way. */
export async function explainBusy(ticket: Ticket, { blocker }: Busy): Promise<LockBusyError> {
  if (!blocker) return refuseAsBusy(ticket);
  const blockedBy = await describeBlocker(ticket, blocker, lastWord(ticket));
  const atOrAbove = blocker.pathIndex < ticket.paths.length ? "The lock" : "An ancestor of the lock";
  const message = `${blocker.isBelow ? "A descendant of the lock" : atOrAbove} ${STATES[blockedBy.state]}`;
  return refuseAsBusy(ticket, { message, blockedBy });
}
