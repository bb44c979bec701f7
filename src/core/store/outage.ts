import { type Limiter, requestsAreIsolated } from "../base/limiter.js";
import { type Stopwatch, sleep, stopwatch, within } from "../base/time.js";
import type { Transport } from "./transport.js";

/** Three rounds of all that may be in flight, which a store that is only slow answers in time. */
const MOST_UNANSWERED = 192;
/** `fetch` gives a request up after five minutes, so this adds at most 300 sockets. */
const PROBE_SILENCE_EVERY = 1000;
const MOST_FAILURES = 64;
const PROBE_FAILURE_EVERY = 100;
/** Between tries of what waits for the store to come back. */
const PAUSE = { first: 250, longest: 1000 };
/** Outlasts the Upstash client's own resends, whose timers would keep the process alive if our tries overlapped. */
const LONGEST_TRY = 5000;
/** So many go at a time once the store answers again. */
const TOGETHER = 16;

interface Task {
  send(): Promise<unknown>;
  isWanted(): boolean;
}

interface Backlog {
  tasks: Set<Task>;
  isProbing?: boolean;
}

/**
 * What has become of the requests since the store's last reply. A store that keeps failing, or has fallen silent, is
 * only probed now and then, until any reply shows that it is back. What must still be given back is sent then.
 */
export class Outage {
  /** A request that hangs keeps its socket, and the Upstash client cannot cancel one. */
  readonly #hangingCostsSockets: boolean;
  /** In a cluster, a node that fails or a slot that moves says nothing of the others. */
  readonly #failsAsOne: boolean;
  /** In the order in which they left. */
  readonly #unanswered = new Set<Stopwatch>();
  readonly #requests: Limiter;
  readonly #backlog: Backlog = { tasks: new Set() };
  #failures = 0;
  #lastFailure: string | undefined;
  #sinceLastSent: Stopwatch = () => Infinity;

  constructor({ multiplexed, isCluster }: Pick<Transport, "multiplexed" | "isCluster">, requests: Limiter) {
    this.#requests = requests;
    this.#failsAsOne = !isCluster;
    this.#hangingCostsSockets = !multiplexed;
  }

  /** Why no request may be sent now, if none may. */
  get bar(): string | undefined {
    const isSilent = this.#hangingCostsSockets && this.#unanswered.size >= MOST_UNANSWERED;
    if (isSilent && this.#sinceLastSent() < PROBE_SILENCE_EVERY) {
      return `no reply to the last ${MOST_UNANSWERED} requests; check its URL and the network`;
    }
    return this.#failsAsOne && this.#failures >= MOST_FAILURES && this.#sinceLastSent() < PROBE_FAILURE_EVERY
      ? this.#lastFailure
      : undefined;
  }

  /** What is wrong, if a request has failed since the last reply, or has been unanswered for this long. */
  trouble(ms: number): string | undefined {
    const [oldest] = this.#unanswered;
    return this.#lastFailure ?? (oldest && oldest() >= ms ? silenceOf(ms) : undefined);
  }

  /** Returns the function to call with the request's end. A refusal that is final counts as a reply. */
  track(): (failure?: string) => void {
    const sent = stopwatch();
    this.#sinceLastSent = sent;
    this.#unanswered.add(sent);
    return (failure) => {
      this.#lastFailure = failure;
      this.#failures = failure === undefined ? 0 : this.#failures + 1;
      if (failure === undefined) this.#unanswered.clear();
      else this.#unanswered.delete(sent);
    };
  }

  /** Repeats `send` until it is answered or no longer wanted. That keeps no process alive. */
  whenBack(send: Task["send"], isWanted: Task["isWanted"]): void {
    // An isolated request's timers end with it, so it cannot probe for others.
    const backlog: Backlog = requestsAreIsolated() ? { tasks: new Set() } : this.#backlog;
    backlog.tasks.add({ send, isWanted });
    if (!backlog.isProbing) this.#probe(backlog);
  }

  /** Tries one at a time until the store answers, and then the rest follow. */
  async #probe(backlog: Backlog): Promise<void> {
    backlog.isProbing = true;
    for (let pause = PAUSE.first; backlog.tasks.size; pause = Math.min(2 * pause, PAUSE.longest)) {
      await sleep(pause, { inBackground: true });
      for (let count = 1; await this.#tryNext(backlog, count); ) count = TOGETHER;
    }
    backlog.isProbing = false;
  }

  /** Resolves to whether there were any, and all were answered. One that fails goes to the back. */
  async #tryNext({ tasks }: Backlog, count: number): Promise<boolean> {
    for (const task of tasks) if (!task.isWanted()) tasks.delete(task);
    const tries = [...tasks].slice(0, count).map(async (task) => {
      const vacate = this.#requests.tryEnter();
      const reply = vacate && task.send().then(() => true);
      const isAnswered =
        reply && (await within(LONGEST_TRY, reply, { inBackground: true }).catch(() => false));
      vacate?.();
      tasks.delete(task);
      if (!isAnswered) tasks.add(task);
      return isAnswered;
    });
    return tries.length > 0 && (await Promise.all(tries)).every(Boolean);
  }
}

/** The Upstash client keeps a failed connection to itself while it retries, for longer than we wait. */
export const silenceOf = (ms: number): string =>
  `no reply within ${Math.round(ms)} ms; check its URL and the network`;
