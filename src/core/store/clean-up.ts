import { type Limiter, requestsAreIsolated } from "../base/limiter.js";
import { sleep, within } from "../base/time.js";

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 1000;
/** Outlasts the Upstash client's own resends, whose timers would keep the process alive if our tries overlapped. */
const LONGEST_TRY = 5000;
/** So many go at a time once the store answers again. */
const TOGETHER = 16;

interface Task {
  send(): Promise<unknown>;
  isWanted(): boolean;
}

/**
 * The requests that wait for one store to come back, mostly to give something back. One at a time is tried until it
 * answers, and then the rest follow. It keeps no process alive.
 */
export class CleanUp {
  readonly #requests: Limiter;
  readonly #tasks = new Set<Task>();
  #isRunning = false;

  constructor(requests: Limiter) {
    this.#requests = requests;
  }

  add(send: Task["send"], isWanted: Task["isWanted"]): void {
    // An isolated request's timers end with it, so it cannot run a queue for others.
    const queue = requestsAreIsolated() ? new CleanUp(this.#requests) : this;
    queue.#tasks.add({ send, isWanted });
    if (!queue.#isRunning) queue.#run();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    for (let pause = FIRST_PAUSE; this.#tasks.size; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      await sleep(pause, { inBackground: true });
      for (let count = 1; await this.#tryNext(count); ) count = TOGETHER;
    }
    this.#isRunning = false;
  }

  /** Resolves to whether there were any, and all were answered. One that fails goes to the back. */
  async #tryNext(count: number): Promise<boolean> {
    for (const task of this.#tasks) if (!task.isWanted()) this.#tasks.delete(task);
    const tries = [...this.#tasks].slice(0, count).map(async (task) => {
      const vacate = this.#requests.tryEnter();
      const reply = vacate && task.send().then(() => true);
      const isAnswered =
        reply && (await within(LONGEST_TRY, reply, { inBackground: true }).catch(() => false));
      vacate?.();
      this.#tasks.delete(task);
      if (!isAnswered) this.#tasks.add(task);
      return isAnswered;
    });
    return tries.length > 0 && (await Promise.all(tries)).every(Boolean);
  }
}
