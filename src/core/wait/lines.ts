import type { Attempt } from "../attempt.js";
import { namesOf } from "../keys.js";
import { Limiter, sharedPlaces, type Vacate } from "../limiter.js";
import { MOST_STREAMS } from "../store/store.js";
import type { Pacer } from "./pacer.js";

/** So many of one process's calls for the same keys are in the store's queue, beside those that the next turn serves. */
const LINE_SIZE = 16;

/**
 * Where many calls of one process want the same keys, only the first few join the store's queue, and the others wait
 * here in order. They cost no request meanwhile, and another process queues behind a few of them, not behind all.
 */
export class Lines {
  readonly #lines = new Map<string, Limiter>();

  /** Resolves to nothing if the time ran out, or `maxWaiters` are waiting already. */
  async enter(
    { ticket, settings }: Attempt,
    { wait, goal, servedTogether }: Pacer,
  ): Promise<Vacate | undefined> {
    if (wait <= 0) return undefined;
    // By tag, so that the step of a reservation never waits behind calls that wait for that reservation.
    const name = `${ticket.tag} ${namesOf(ticket.paths)}`;
    // Callers of `once` all hear of the result at one moment only if each has a stream.
    const size = goal === "result" ? MOST_STREAMS : LINE_SIZE + servedTogether;
    const line = this.#lines.get(name) ?? new Limiter(sharedPlaces(size));
    this.#lines.set(name, line);
    const tidy = (): void => {
      if (!line.crowd && this.#lines.get(name) === line) this.#lines.delete(name);
    };

    try {
      const entry = { ms: wait, signal: settings.signal };
      const vacate =
        line.tryEnter() ?? (line.crowd < settings.maxWaiters ? await line.enter(entry) : undefined);
      if (!vacate) return undefined;
      return () => {
        vacate();
        tidy();
      };
    } finally {
      tidy();
    }
  }
}
