/** Returns the milliseconds since it was started. */
export type Stopwatch = () => number;

/** Goes by the older of two clocks: the wall clock can step back, and the other may stop in a freeze. */
export function stopwatch(): Stopwatch {
  const wall = Date.now();
  const steady = performance.now();
  return () => Math.max(Date.now() - wall, performance.now() - steady);
}

/** For where too much time is the unsafe error. It ignores a clock that is set, and may stand still in a freeze. */
export function steadyStopwatch(): Stopwatch {
  const start = performance.now();
  return () => performance.now() - start;
}

export type Timer = ReturnType<typeof setTimeout>;

/** A timer that keeps no process alive. Its handle is a bare number on the web's platforms. */
export function setBackgroundTimer(action: () => void, ms: number): Timer {
  const timer = setTimeout(action, ms);
  timer.unref?.();
  return timer;
}

/** A longer timer would fire at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

export interface WaitOptions {
  signal?: AbortSignal | undefined;
  /** The wait keeps no process alive. */
  inBackground?: boolean;
}

/**
 * Settles like `work`, or resolves to `undefined` after `ms`, or rejects when `signal` aborts.
 * Leaves no timer or listener behind, and handles a late rejection of `work`.
 */
export function within<Result>(
  ms: number,
  work: Promise<Result> | undefined,
  { signal, inBackground }: WaitOptions = {},
): Promise<Result | undefined> {
  let cleanUp: () => void;
  return new Promise<Result | undefined>((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    const timeOut = (): void => resolve(undefined);
    const delay = Math.min(Math.ceil(ms), LONGEST_TIMER);
    const timer = inBackground ? setBackgroundTimer(timeOut, delay) : setTimeout(timeOut, delay);
    cleanUp = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    };
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
    work?.then(resolve, reject);
  }).finally(() => cleanUp());
}

export const sleep = (ms: number, options?: WaitOptions): Promise<unknown> => within(ms, undefined, options);

/** Lets one sleeper be woken early, again and again. */
export class Alarm {
  #wake = (): void => {};

  ring(): void {
    this.#wake();
  }

  /** Resolves to whether it rang within `ms`. */
  async sleep(ms: number, options?: WaitOptions): Promise<boolean> {
    const rung = new Promise<true>((resolve) => {
      this.#wake = () => resolve(true);
    });
    return (await within(ms, rung, options)) ?? false;
  }
}
