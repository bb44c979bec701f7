// How long each kind of request is tried for. All times are milliseconds from its first try.
import type { Settings } from "../base/options.js";

export interface Policy {
  /** No try starts later. */
  lastTryBy: number;
  /** The request fails then. */
  endsBy: number;
  /** How long the try that has just left may stay silent before the next. By default one `timeout`. */
  resendAfter?: () => number;
  /** The platform stops the caller then, so the request gives up a little earlier. */
  deadline?: number;
  signal?: AbortSignal | undefined;
  /** It is a holder's, or gives something back, and so goes before the waiters' requests. */
  urgent?: boolean;
}

/** Where an ask stands in its call. */
export interface AskState {
  /** Negative once the wait is over. */
  waitLeft(): number;
  /** The ask that is out is the last, which withdraws the ticket if it is refused. */
  isLast(): boolean;
  /** How long the ask before it took, where that has left it a place in the queue to keep. */
  lastRoundTrip: number | undefined;
}

/** After the longest pause, a waiter's second try still arrives before its ticket ends. */
const RESEND_TO_KEEP_PLACE = 750;
/** At the end of a short wait, the try that is out gets this long before the last one follows it. */
const LEAST_TIME_FOR_A_TRY = 300;
/** After `wait` and one `timeout`, the part of the last second in which a reply still counts. */
export const GRACE = 400;
/** A call ends within its `wait`, one `timeout` and a second, of which late timers may need the rest. */
const LAST_SECOND = 950;
const LAST_WORD = 500;

/** A store that was slow last time is given longer, or the resends would slow it further. */
const resendAfter = (lastRoundTrip: number): number => Math.max(RESEND_TO_KEEP_PLACE, 2 * lastRoundTrip);

/** Cuts a call's last request to the time that the call has left, unless a freeze has used it all up. */
function inLastSecond({ wait, timeout }: Settings, waited: number, ms: number): number {
  const left = wait + timeout + LAST_SECOND - waited;
  return left > 0 ? Math.min(ms, left) : ms;
}

export const POLICIES = {
  /** A look, or `forget`. A silent try is followed by one more. */
  ordinary: ({ timeout }: Pick<Settings, "timeout">): Policy => ({
    lastTryBy: 1.25 * timeout,
    endsBy: 2 * timeout,
  }),

  /** A renewal, a read or a release. */
  holder: ({ timeout, deadline = Infinity }: { timeout: number; deadline?: number }): Policy => ({
    ...POLICIES.ordinary({ timeout }),
    deadline,
    urgent: true,
  }),

  /** A commit or an adoption, which cannot be taken back once it may have arrived. */
  irrevocable: ({ timeout, deadline }: Pick<Settings, "timeout" | "deadline">): Policy => ({
    lastTryBy: 4 * timeout,
    endsBy: 5 * timeout,
    deadline,
    urgent: true,
  }),

  /** An ask for the lock: through an outage for as long as the wait lasts, and then for one `timeout` more. */
  ask: ({ timeout, deadline, signal }: Settings, { waitLeft, isLast, lastRoundTrip }: AskState): Policy => ({
    lastTryBy: Math.max(waitLeft() + LEAST_TIME_FOR_A_TRY + GRACE, 1.25 * timeout),
    endsBy: Math.max(waitLeft() + timeout, 0) + GRACE,
    resendAfter() {
      const untilLastTry = isLast() ? Infinity : Math.max(waitLeft(), LEAST_TIME_FOR_A_TRY);
      return Math.min(
        timeout,
        untilLastTry,
        lastRoundTrip === undefined ? Infinity : resendAfter(lastRoundTrip),
      );
    },
    deadline,
    signal,
  }),

  /** An ask for the answer of a batch. A large answer does not stay long after a reply that was lost. */
  follower: ({ timeout, ttl, deadline, signal }: Settings, lastRoundTrip: number): Policy => ({
    lastTryBy: Math.max(ttl, 4 * timeout),
    endsBy: Math.max(ttl, 4 * timeout) + timeout,
    resendAfter: () => Math.min(timeout, resendAfter(lastRoundTrip)),
    deadline,
    signal,
  }),

  /** The one short request with which a call that gets no lock may end. */
  lastWord: (settings: Settings, waited: number): Policy => ({
    lastTryBy: 200,
    endsBy: inLastSecond(settings, waited, LAST_WORD),
    deadline: settings.deadline,
    urgent: true,
  }),

  /** The same where its answer is the call's. One that has cancelled may have time left for a slow store. */
  lastAsk(settings: Settings, waited: number): Policy {
    const ms = LAST_WORD + (settings.signal?.aborted ? settings.timeout : 0);
    return {
      ...POLICIES.lastWord(settings, waited),
      lastTryBy: ms,
      endsBy: inLastSecond(settings, waited, ms),
    };
  },
};
