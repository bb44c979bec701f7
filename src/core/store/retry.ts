import { LockUnavailableError } from "../errors.js";
import { Alarm, sleep, stopwatch, within } from "../time.js";
import { type Store, StoreError } from "./store.js";

export interface RequestPolicy {
  /** No try starts after this many milliseconds. By default, one silent try is followed by one more. */
  patience?: number;
  /** The request ends after this many milliseconds. By default the last try gets one `timeout`. */
  budget?: number;
  /** How long the try that has just left may stay silent before the next. By default one `timeout`. */
  resendAfter?: () => number;
  /** The platform stops the caller then, so the request gives up a little earlier. */
  deadline?: number;
  signal?: AbortSignal | undefined;
  /** It is a holder's, or gives something back, and so goes before the waiters' requests. */
  urgent?: boolean;
  /** A try failed or is still out, and may yet arrive. */
  onDoubt?: () => void;
}

/** How many timeouts to spend on a request whose outcome cannot be taken back. */
export const PATIENT_TRIES = 4;
/** In timeouts: enough for a second try after a silent one. */
export const USUAL_PATIENCE = 1.25;
/** The share of the time to a deadline that a request may use. The caller needs the rest to answer. */
const SHARE_OF_DEADLINE = 0.8;
/** Pauses after tries that failed. The last repeats, and is short enough for a waiter to keep its place. */
const PAUSES = [50, 150, 450, 1000];
/** A timer this late shows that the process was blocked, and its replies may be waiting unread. */
const LATE_TIMER = 100;
const TIME_TO_READ_REPLIES = 500;

const unavailable = (reason: string): LockUnavailableError =>
  new LockUnavailableError("The lock store is unavailable", { cause: new Error(reason) });

/** The tries of one request. It listens to all of them, and the first reply counts. */
class Tries<Reply> {
  readonly alarm = new Alarm();
  reply: Reply | undefined;
  failure: StoreError | undefined;
  failures = 0;
  out = 0;
  /** The latest try is among those that are out. */
  latestIsOut = false;
  #started = 0;

  async start(send: () => Promise<Reply | undefined>): Promise<void> {
    const number = ++this.#started;
    this.out++;
    this.latestIsOut = true;
    try {
      const reply = await send();
      this.reply ??= reply;
    } catch (error) {
      this.failure =
        error instanceof StoreError ? error : new StoreError({ reason: String(error), final: true });
      this.failures++;
    }
    this.out--;
    if (number === this.#started) this.latestIsOut = false;
    this.alarm.ring();
  }

  get isSettled(): boolean {
    return this.reply !== undefined || this.failure?.final === true;
  }

  /** Waits for at most `ms`, for as long as `goesOn` holds and nothing has settled the request. */
  async wait(ms: number, goesOn: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    const waited = stopwatch();
    while (!this.isSettled && goesOn() && waited() < ms) {
      if (!(await this.alarm.sleep(ms - waited(), { signal }))) return;
    }
  }
}

/**
 * Sends a request that is safe to repeat until it is answered, or rejects with `LockUnavailableError`.
 * A try that resolves to `undefined` counts for nothing.
 */
export async function request<Reply>(
  store: Store,
  send: () => Promise<Reply | undefined>,
  policy: RequestPolicy = {},
): Promise<Reply> {
  const { timeout } = store;
  const { signal, urgent, deadline = Infinity, patience = USUAL_PATIENCE * timeout } = policy;
  const untilDeadline = deadline - Date.now();
  const budget = Math.min(
    policy.budget ?? Math.floor(patience / timeout + 1) * timeout,
    untilDeadline > 0 ? untilDeadline * SHARE_OF_DEADLINE : Infinity,
  );
  const elapsed = stopwatch();
  const left = (): number => budget - elapsed();
  const tries = new Tries<Reply>();

  try {
    for (let count = 0; !tries.isSettled; count++) {
      signal?.throwIfAborted();
      if (count) policy.onDoubt?.();
      const { requests } = store;
      const leave = requests.tryEnter(urgent) ?? (await requests.enter({ patience: left(), urgent, signal }));
      if (!leave && !count) throw unavailable("this process has too many requests waiting for the store");
      if (!leave) break;
      tries.start(send);
      // A try that hangs gives up its place when the next is due, or a few dead sockets could block all calls.
      const silence = Math.min(policy.resendAfter?.() ?? timeout, left());
      await tries.wait(silence, () => tries.latestIsOut, signal).finally(leave);

      const pause = tries.latestIsOut ? 0 : (PAUSES[Math.min(count, PAUSES.length - 1)] as number);
      if (elapsed() + pause > patience || pause >= left()) break;
      await tries.wait(pause, () => true, signal);
    }
    await tries.wait(left(), () => tries.out > 0, signal);
    if (left() < -LATE_TIMER) await tries.wait(TIME_TO_READ_REPLIES, () => tries.out > 0, signal);
  } finally {
    if (tries.out || tries.failures) policy.onDoubt?.();
  }

  if (tries.reply !== undefined) return tries.reply;
  // The Upstash client keeps a failed connection to itself while it retries, for longer than we wait.
  const silence = `no reply within ${Math.round(Math.min(timeout, budget))} ms; check its URL and the network`;
  throw unavailable(tries.failure?.reason ?? silence);
}

const FIRST_BACKGROUND_PAUSE = 250;
const LONGEST_BACKGROUND_PAUSE = 1000;
/** Outlasts the Upstash client's own resends, whose timers would keep the process alive if our tries overlapped. */
const LONGEST_BACKGROUND_TRY = 5000;

/** Goes on with a request that has failed, for as long as it is wanted, without keeping the process alive. */
export async function retryInBackground(
  send: () => Promise<unknown>,
  isWanted: () => boolean,
): Promise<void> {
  for (let pause = FIRST_BACKGROUND_PAUSE; ; pause = Math.min(2 * pause, LONGEST_BACKGROUND_PAUSE)) {
    await sleep(pause, { inBackground: true });
    if (!isWanted()) return;
    const answered = send().then(
      () => true,
      () => false,
    );
    if (await within(LONGEST_BACKGROUND_TRY, answered, { inBackground: true })) return;
  }
}
