import type { Attempt } from "../attempt.js";
import { isLockError, type LockBusyError } from "../errors.js";
import { namesOf } from "../keys.js";
import type { Termed } from "../lease/term.js";
import { Limiter, sharedPlaces, type Vacate } from "../limiter.js";
import type { Settings } from "../options.js";
import { GRACE } from "../store/policies.js";
import type { HasStatus } from "../store/replies.js";
import { unavailable } from "../store/request.js";
import { MOST_STREAMS } from "../store/store.js";
import { type Stopwatch, stopwatch } from "../time.js";
import type { Pacer } from "./pacer.js";

/** So many of one process's calls for the same keys are in the store's queue, beside those that the next turn serves. */
const LINE_SIZE = 16;

/** So many of them may be waiting for their first reply, which may be that the store's queue is full. */
const MOST_JOINING = 32;
/** For this long that reply stands for the calls that were waiting to send theirs. */
const FULL_LASTS = 250;

interface Line {
  places: Limiter;
  joining: Limiter;
  /** The call that last found the store's queue full. */
  full?: { since: Stopwatch; settings: Settings };
  /** The last that a call from this line was told: by whom it was kept out, and the result of `once`. */
  refusal?: LockBusyError;
  answer?: Termed<HasStatus>;
}

/** For a call that has asked nothing itself. The others' requests show whether the key or the store is to blame. */
function turnAway(attempt: Attempt, { refusal }: Line): Error {
  const { timeout } = attempt.settings;
  const trouble = attempt.ticket.store.outage.trouble(Math.min(timeout, Math.max(attempt.waited(), GRACE)));
  if (!trouble) return attempt.reportBusyInLine(refusal);
  const error = unavailable(trouble);
  attempt.reportFailure(error);
  return error;
}

function isKnownFull({ full }: Line, { capacity, maxWaiters }: Settings): boolean {
  if (!full || full.since() > FULL_LASTS) return false;
  return capacity === full.settings.capacity && maxWaiters <= full.settings.maxWaiters;
}

/**
 * Where many calls of one process want the same keys, only the first few join the store's queue, and the others wait
 * here in order. They cost no request meanwhile, and another process queues behind a few of them, not behind all.
 */
export class Lines {
  readonly #lines = new Map<string, Line>();

  /**
   * Runs `queue` once the call is among the first few. One that finds the line full, or runs out of time, sends nothing.
   * `queue` calls its argument once the store has taken the call in.
   */
  async pass<Reply extends Termed<HasStatus>>(
    attempt: Attempt,
    pacer: Pacer,
    queue: (onJoined: () => void) => Promise<Reply>,
  ): Promise<Reply> {
    if (pacer.wait <= 0) return queue(() => {});
    const { ticket, settings } = attempt;
    // By kind, so that the step of a reservation never waits behind calls that wait for that reservation.
    const name = `${ticket.kindOfCall} ${namesOf(ticket.paths)}`;
    // Callers of `once` all hear of the result at one moment only if each has a stream.
    const sharesResult = pacer.goal === "result";
    const size = sharesResult ? MOST_STREAMS : LINE_SIZE + pacer.servedTogether;
    const line = this.#lines.get(name) ?? {
      places: new Limiter(sharedPlaces(size)),
      joining: new Limiter(sharedPlaces(MOST_JOINING)),
    };
    this.#lines.set(name, line);

    // A moment longer than its wait, in which those before it hear who is in the way.
    const enter = (limiter: Limiter) =>
      limiter.enter({ ms: pacer.waitLeft() + GRACE, signal: settings.signal });
    let vacate = line.places.tryEnter();
    let joined: Vacate | undefined = vacate && line.joining.tryEnter();
    try {
      if (!joined) {
        if (!vacate && !sharesResult && line.places.crowd >= settings.maxWaiters)
          throw turnAway(attempt, line);
        vacate ??= await enter(line.places);
        joined = vacate && (line.joining.tryEnter() ?? (await enter(line.joining)));
        // A result that was read before this call began may have been forgotten since.
        if (line.answer && line.answer.term.age() <= attempt.waited()) return line.answer as Reply;
        if (!joined || pacer.waitLeft() <= 0 || isKnownFull(line, settings)) throw turnAway(attempt, line);
      }
      const reply = await queue(joined);
      if (sharesResult && reply.status === "answered") line.answer = reply;
      return reply;
    } catch (error) {
      if (isLockError(error, "LOCK_BUSY") && ticket.requests) {
        line.refusal = error;
        if (pacer.waitLeft() > 0) line.full = { since: stopwatch(), settings };
      }
      throw error;
    } finally {
      joined?.();
      vacate?.();
      if (!line.places.crowd && this.#lines.get(name) === line) this.#lines.delete(name);
    }
  }
}
