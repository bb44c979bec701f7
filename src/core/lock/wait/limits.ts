import { LockUnavailableError } from "../../base/errors.js";
import type { Retry } from "../../store/request.js";
import type { Settings } from "../settings.js";
import type { Ticket } from "../ticket.js";
import { LONGEST_PAUSE, type Situation } from "./plan.js";

/** What a platform allows a wait, whatever the options ask for. */
export interface WaitLimits {
  maxWait?: number;
  maxRequests?: number;
}

/** Kept back from a deadline for the last ask, or a busy lock would look like a silent store. */
const TIME_FOR_LAST_ASK = 1000;
/** Kept back from a limit on requests: the last ask, its repeat or a cancel, and two NOSCRIPT replies. */
const SPARE_REQUESTS = 5;
/** A longer wait may pass a limit on requests: saving them by sleeping through its turn would stall the queue. */
const LONGEST_RATIONED_WAIT = 10_000;

/** After `wait` and one `timeout`, the part of the last second in which a reply still counts. */
export const GRACE = 400;
/** A call ends within its `wait`, one `timeout` and a second, of which late timers may need the rest. */
const LAST_SECOND = 950;
export const LAST_WORD = 500;

/** Throws if the caller no longer wants the lock, or could no longer use it. */
export function checkStillWanted({ signal, deadline }: Settings): void {
  signal?.throwIfAborted();
  if (Date.now() >= deadline) throw new LockUnavailableError("No time is left before the deadline");
}

export function allowedWait({ wait, deadline }: Settings, { maxWait = Infinity }: WaitLimits): number {
  const untilDeadline = deadline - Date.now();
  return Math.min(wait, maxWait, Math.max(untilDeadline / 2, untilDeadline - TIME_FOR_LAST_ASK));
}

/** Spreads the requests that a platform still allows over what is left of the wait. */
export function rationOf(
  { maxRequests }: WaitLimits,
  { wait, waitLeft, requests }: { wait: number; waitLeft: number; requests: number },
): Situation["ration"] {
  if (maxRequests === undefined) return { pause: 0, yieldsToHints: true };
  const requestsLeft = Math.max(0, maxRequests - SPARE_REQUESTS - requests);
  const pause = requestsLeft ? Math.min(waitLeft / requestsLeft, LONGEST_PAUSE) : LONGEST_PAUSE;
  return { pause, yieldsToHints: pause < LONGEST_PAUSE || wait > LONGEST_RATIONED_WAIT };
}

/** For the one short request with which a call that gets no lock may end. */
export function lastWord({ settings, waited }: Ticket, ms = LAST_WORD): Retry {
  const left = settings.wait + settings.timeout + LAST_SECOND - waited();
  // A freeze may have used up all of the call's time.
  return { within: left > 0 ? Math.min(ms, left) : ms, deadline: settings.deadline, urgent: true };
}
