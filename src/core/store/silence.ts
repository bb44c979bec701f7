import { type Stopwatch, stopwatch } from "../time.js";

/** Three rounds of all that may be in flight, which a store that is only slow answers in time. */
export const MOST_UNANSWERED = 192;
/** `fetch` gives a request up after five minutes, so this adds at most 300 sockets. */
const PROBE_EVERY = 1000;

/**
 * A request that hangs keeps its socket, and the Upstash client cannot cancel one. So a store that has fallen silent
 * is only probed now and then, until any reply shows that it is back.
 */
export class Silence {
  /** Since the last reply. */
  readonly #unanswered = new Set<object>();
  #sinceLastSent: Stopwatch | undefined;

  get barsRequests(): boolean {
    return this.#unanswered.size >= MOST_UNANSWERED && (this.#sinceLastSent?.() ?? Infinity) < PROBE_EVERY;
  }

  async watch<Reply>(request: Promise<Reply>): Promise<Reply> {
    this.#unanswered.add(request);
    if (this.#unanswered.size >= MOST_UNANSWERED) this.#sinceLastSent = stopwatch();
    try {
      const reply = await request;
      this.#unanswered.clear();
      return reply;
    } finally {
      this.#unanswered.delete(request);
    }
  }
}
