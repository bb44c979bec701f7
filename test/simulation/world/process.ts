import { Redis } from "@upstash/redis";

let processes = 0;

export const EPOCH = Date.UTC(2030, 0, 1);
export const CREDENTIAL = "simulated-credential";

/**
 * A function instance with its own clocks and timers.
 *
 * It can be paused in the middle of an event. Nothing reaches a paused process, so the rest of the event runs
 * at once, but sees the time of its waking, and whatever it sends leaves then.
 */
export class SimulatedProcess {
  /** Its wall clock's lead on true time. */
  skew = 0;
  /** How fast its clocks run. */
  rate = 1;
  /** How late its timers fire. */
  timerLag = 0;
  /** Called before it reads the wall clock, sets a timer or sends a request: the place to pause or kill it. */
  beforeStep = () => {};
  dead = false;
  /** Its pending timers, apart from those of the SDK's resends, which nobody can cancel. */
  timers = new Set();
  /** The subscriptions that it has not closed. */
  streams = new Set();

  #clock;
  #wakesAt = 0;
  #frozenFor = 0;
  #resending = false;

  constructor(clock, name) {
    this.#clock = clock;
    this.name = name;
  }

  /** True time, as far as this process has got. */
  get now() {
    return Math.max(this.#clock.now, this.#wakesAt);
  }

  get paused() {
    return this.#wakesAt > this.#clock.now;
  }

  wallTime() {
    return Math.floor(EPOCH + this.skew + this.now * this.rate);
  }

  steadyTime() {
    return (this.now - this.#frozenFor) * this.rate;
  }

  /** With `freeze`, its monotonic clock and its timers stand still too, as they may on Lambda. */
  pause(ms, { freeze = false } = {}) {
    this.#wakesAt = this.now + ms;
    if (freeze) this.#frozenFor += ms;
  }

  kill() {
    this.dead = true;
    for (const timer of this.timers) this.clearTimeout(timer);
  }

  /** Runs `action` in this process as soon as it is awake. */
  deliver(action) {
    const attempt = () => {
      if (this.paused) this.deliver(action);
      else if (!this.dead) action();
    };
    this.#clock.at(this.now, attempt, this);
  }

  setTimeout(action, ms = 0) {
    const tracked = !this.#resending;
    this.#resending = false;
    this.beforeStep();
    // Node rounds a delay down to whole milliseconds, and up to one.
    const due = this.steadyTime() + Math.max(1, Math.trunc(ms));
    const timer = { ms, event: undefined, unref: () => Object.assign(timer, { inBackground: true }) };
    const arm = () => {
      const left = Math.max(0, due - this.steadyTime()) / this.rate;
      timer.event = this.#clock.at(this.now + left + this.timerLag, fire, this);
    };
    const fire = () => {
      if (this.dead) return;
      if (this.paused || this.steadyTime() < due - 1e-6) return arm();
      this.timers.delete(timer);
      action();
    };
    if (this.dead) return timer;
    if (tracked) this.timers.add(timer);
    arm();
    return timer;
  }

  clearTimeout(timer) {
    if (this.timers.delete(timer)) this.#clock.cancel(timer.event);
  }

  sleep(ms) {
    return new Promise((resolve) => this.setTimeout(resolve, ms));
  }

  /** The library keeps what it knows of replicas by address, and no process may learn from another, or an earlier run. */
  #url = `http://127.0.0.1/${processes++}`;

  /** The real SDK, which finds the simulated network through `fetch`. */
  connect(options = {}) {
    // The SDK's default delays. Asking for one gives away that the next timer is its own.
    const backoff = (resends) => {
      this.#resending = true;
      return 50 * Math.exp(resends);
    };
    const settings = { retry: { backoff }, enableTelemetry: false, ...options };
    return new Redis({ url: this.#url, token: CREDENTIAL, ...settings });
  }
}
