import { type Stopwatch, stopwatch } from "../base/time.js";
import type { Transport } from "./transport.js";

/** Three rounds of all that may be in flight, which a store that is only slow answers in time. */
const MOST_UNANSWERED = 192;
/** `fetch` gives a request up after five minutes, so this adds at most 300 sockets. */
const PROBE_SILENCE_EVERY = 1000;
const MOST_FAILURES = 64;
const PROBE_FAILURE_EVERY = 100;

/**
 * What has become of the requests since the store's last reply. A store that keeps failing, or has fallen silent, is
 * only probed now and then, until any reply shows that it is back.
 */
export class Outage {
  /** A request that hangs keeps its socket, and the Upstash client cannot cancel one. */
  readonly #hangingCostsSockets: boolean;
  /** In a cluster, a node that fails or a slot that moves says nothing of the others. */
  readonly #failsAsOne: boolean;
  /** In the order in which they left. */
  readonly #unanswered = new Set<Stopwatch>();
  #failures = 0;
  #lastFailure: string | undefined;
  #sinceLastSent: Stopwatch = () => Infinity;

  constructor({ multiplexed, isCluster }: Pick<Transport, "multiplexed" | "isCluster">) {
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
}

/** The Upstash client keeps a failed connection to itself while it retries, for longer than we wait. */
export const silenceOf = (ms: number): string =>
  `no reply within ${Math.round(ms)} ms; check its URL and the network`;
