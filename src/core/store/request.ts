import { LockUnavailableError } from "../base/errors.js";
import { Alarm, stopwatch, within } from "../base/time.js";
import { silenceOf } from "./outage.js";
import { type Store, StoreError } from "./store.js";

/** The share of the time to a deadline that a request may use. The caller needs the rest to answer. */
const SHARE_OF_DEADLINE = 0.8;
/** Pauses after tries that failed. The last repeats, and is short enough for a waiter to keep its place. */
const PAUSES = [50, 150, 450, 1000];
/** A timer this late shows that the process was blocked, and its replies may be waiting unread. */
const LATE_TIMER = 100;
const TIME_TO_READ_REPLIES = 500;
const TIME_TO_NOTE_REPLICA = 250;

/** How a request is repeated. All times are milliseconds from its first try. */
export interface Retry {
  /** It fails then. By default after two of `timeout`, so that a silent try is followed by one more. */
  within?: number;
  /** No try starts later. By default the last has most of a `timeout`, or of a shorter request. */
  lastTryBy?: number;
  /** How long the try that has just left may stay silent before the next. By default one `timeout`. */
  resendAfter?: () => number;
  /** The platform stops the caller then, so the request gives up a little earlier. */
  deadline?: number;
  signal?: AbortSignal | undefined;
  /** It is a holder's, or gives something back, and so goes before the waiters' requests. */
  urgent?: boolean;
}

export const unavailable = (reason: string): LockUnavailableError =>
  new LockUnavailableError("The lock store is unavailable", { cause: new Error(reason) });

/**
 * Sends a request that is safe to repeat until it is answered, or rejects with `LockUnavailableError`.
 * It listens to all its tries, and the first reply counts. A try that resolves to `undefined` counts for nothing.
 * `onDoubt` hears when a try has failed or is still out, and so may yet arrive.
 */
export async function request<Reply>(
  store: Store,
  send: () => Promise<Reply | undefined>,
  retry: Retry = {},
  onDoubt?: () => void,
): Promise<Reply> {
  const { timeout, requests } = store;
  const { within: allowed = 2 * timeout, resendAfter, deadline = Infinity, signal, urgent } = retry;
  const { lastTryBy = allowed - Math.min(0.75 * timeout, 0.6 * allowed) } = retry;
  const untilDeadline = deadline - Date.now();
  const endsBy = Math.min(allowed, untilDeadline > 0 ? untilDeadline * SHARE_OF_DEADLINE : Infinity);
  const elapsed = stopwatch();
  const left = (): number => endsBy - elapsed();

  const alarm = new Alarm();
  const triesOut = new Set<number>();
  let reply: Reply | undefined;
  let failure: StoreError | undefined;
  const isSettled = (): boolean => reply !== undefined || failure?.final === true;

  async function makeTry(number: number): Promise<void> {
    triesOut.add(number);
    try {
      const received = await send();
      reply ??= received;
    } catch (error) {
      failure = error instanceof StoreError ? error : new StoreError({ reason: String(error), final: true });
    }
    triesOut.delete(number);
    alarm.ring();
  }

  /** For at most `ms`, while `goesOn` holds and nothing has settled the request. */
  async function listen(ms: number, goesOn: () => boolean): Promise<void> {
    const waited = stopwatch();
    while (!isSettled() && goesOn() && waited() < ms) {
      if (!(await alarm.sleep(ms - waited(), { signal }))) return;
    }
  }

  try {
    for (let number = 0; !isSettled(); number++) {
      signal?.throwIfAborted();
      if (number) onDoubt?.();
      const vacate = requests.tryEnter(urgent) ?? (await requests.enter({ ms: left(), urgent, signal }));
      if (!vacate && !number) throw unavailable("this process has too many requests waiting for the store");
      if (!vacate) break;
      makeTry(number);
      // A try that hangs gives up its place when the next is due, or a few dead sockets could block all calls.
      const silence = Math.min(resendAfter?.() ?? timeout, left());
      await listen(silence, () => triesOut.has(number)).finally(vacate);

      const usual = PAUSES[Math.min(number, PAUSES.length - 1)] as number;
      const pause = triesOut.has(number) ? 0 : Math.min(usual, failure?.clearsIn ?? Infinity);
      if (elapsed() + pause > lastTryBy || pause >= left()) break;
      await listen(pause, () => true);
    }
    await listen(left(), () => triesOut.size > 0);
    if (left() < -LATE_TIMER) await listen(TIME_TO_READ_REPLIES, () => triesOut.size > 0);
  } finally {
    if (triesOut.size || failure) onDoubt?.();
  }

  if (reply === undefined) throw unavailable(failure?.reason ?? silenceOf(Math.min(timeout, endsBy)));
  // The process may be frozen as soon as its caller has the reply.
  const noting = store.replicas.takeNoting();
  // An abort only ends this wait, since the reply may be a grant.
  if (noting) await within(Math.min(TIME_TO_NOTE_REPLICA, left()), noting, { signal }).catch(() => {});
  return reply;
}
