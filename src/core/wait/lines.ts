// Where many calls of one process want the same keys, only the first few join the store's queue, and the others wait
// here in order. They cost no request meanwhile, and another process queues behind a few of them, not behind all.
import { isLockError, type LockBusyError } from "../errors.js";
import { namesOf } from "../keys.js";
import type { Termed } from "../lease/term.js";
import { Limiter, sharedPlaces, type Vacate } from "../limiter.js";
import type { Settings } from "../options.js";
import { GRACE } from "../store/policies.js";
import type { HasStatus } from "../store/replies.js";
import { unavailable } from "../store/request.js";
import { MOST_STREAMS } from "../store/store.js";
import type { Ticket } from "../store/ticket.js";
import { type Stopwatch, stopwatch } from "../time.js";
import { refuseAsBusy } from "./busy.js";
import type { Pacer } from "./pacer.js";

/** So many of one process's calls for the same keys are in the store's queue, beside those that the next turn serves. */
const LINE_SIZE = 16;

/** So many of them may be waiting for their first reply, which may be that the store's queue is full. */
const MOST_JOINING = 32;
/** For this long that reply stands for the calls that were waiting to send theirs. */
const FULL_LASTS = 250;

/**
 * Every script loads the whole queue, so a long one slows the holder too. A call with more than this many ahead, and
 * more than two turns, counts as several that are joining. The others then wait here, where that is free.
 */
const FAR_BACK = { ahead: 512, countsAs: 4 };

/** Waits in the store's queue, and tells `onQueued` how many are ahead each time that it hears. */
type Queue<Reply> = (onQueued: (ahead: number) => void) => Promise<Reply>;

/** What the store has told the calls at the front of a line, which spares those behind them a request. */
class News {
  #answer: Termed<HasStatus> | undefined;
  #refusal: LockBusyError | undefined;
  /** The call that last found the store's queue full. */
  #full: { since: Stopwatch; settings: Settings } | undefined;

  async learnFrom<Reply extends Termed<HasStatus>>(ticket: Ticket, pacer: Pacer, wait: Promise<Reply>) {
    try {
      const reply = await wait;
      if (pacer.goal === "result" && reply.status === "answered") this.#answer = reply;
      return reply;
    } catch (error) {
      if (isLockError(error, "LOCK_BUSY")) {
        this.#refusal = error;
        if (pacer.waitLeft() > 0) this.#full = { since: stopwatch(), settings: ticket.settings };
      }
      throw error;
    }
  }

  /** The result of `once`. One that was read before this call began may have been forgotten since. */
  answerFor(ticket: Ticket): Termed<HasStatus> | undefined {
    return this.#answer && this.#answer.term.age() <= ticket.waited() ? this.#answer : undefined;
  }

  isFullFor({ capacity, maxWaiters }: Settings): boolean {
    const full = this.#full;
    if (!full || full.since() > FULL_LASTS) return false;
    return capacity === full.settings.capacity && maxWaiters <= full.settings.maxWaiters;
  }

  /**
   * For a call that has asked nothing itself. The others' requests show whether the key or the store is to blame. Their
   * silence counts only against a whole wait, since in a rush this process may not have read its replies yet.
   */
  refuse(ticket: Ticket, pacer: Pacer): Error {
    const silence = Math.min(ticket.settings.timeout, Math.max(ticket.waited(), GRACE));
    const trouble = ticket.store.outage.trouble(pacer.waitLeft() > 0 ? Infinity : silence);
    if (!trouble) return refuseAsBusy(ticket, this.#refusal);
    const error = unavailable(trouble);
    ticket.emitIfUnavailable(error);
    return error;
  }
}

class Line {
  readonly #places: Limiter;
  readonly #joining = new Limiter(sharedPlaces(MOST_JOINING));
  readonly #news = new News();

  constructor({ goal, servedTogether }: Pacer) {
    // Callers of `once` all hear of the result at one moment only if each has a stream.
    this.#places = new Limiter(sharedPlaces(goal === "result" ? MOST_STREAMS : LINE_SIZE + servedTogether));
  }

  get isEmpty(): boolean {
    return !this.#places.crowd;
  }

  async pass<Reply extends Termed<HasStatus>>(
    ticket: Ticket,
    pacer: Pacer,
    queue: Queue<Reply>,
  ): Promise<Reply> {
    const { settings } = ticket;
    const news = this.#news;
    // A moment longer than its wait, in which those before it hear who is in the way.
    const enter = (limiter: Limiter) =>
      limiter.enter({ ms: pacer.waitLeft() + GRACE, signal: settings.signal });
    let vacate = this.#places.tryEnter();
    let joining: Vacate | undefined = vacate && this.#joining.tryEnter();
    let farBack: Vacate | undefined;
    const onQueued = (ahead: number): void => {
      if (ahead > Math.max(FAR_BACK.ahead, 2 * pacer.servedTogether)) {
        farBack ??= this.#joining.occupy(FAR_BACK.countsAs);
      } else farBack?.();
      joining?.();
    };
    try {
      if (!joining) {
        settings.signal?.throwIfAborted();
        const isCrowded = pacer.goal !== "result" && this.#places.crowd >= settings.maxWaiters;
        if (!vacate && isCrowded) throw news.refuse(ticket, pacer);
        vacate ??= await enter(this.#places);
        joining = vacate && (this.#joining.tryEnter() ?? (await enter(this.#joining)));
        const answer = news.answerFor(ticket);
        if (answer) return answer as Reply;
        if (!joining || pacer.waitLeft() <= 0 || news.isFullFor(settings)) throw news.refuse(ticket, pacer);
      }
      return await news.learnFrom(ticket, pacer, queue(onQueued));
    } finally {
      joining?.();
      farBack?.();
      vacate?.();
    }
  }
}

export class Lines {
  readonly #lines = new Map<string, Line>();

  /** Runs `queue` once the call is among the first few. One that finds the line full, or runs out of time, sends nothing. */
  async pass<Reply extends Termed<HasStatus>>(
    ticket: Ticket,
    pacer: Pacer,
    queue: Queue<Reply>,
  ): Promise<Reply> {
    if (pacer.wait <= 0) return queue(() => {});
    // By kind, so that the step of a reservation never waits behind calls that wait for that reservation.
    const name = `${ticket.kindOfCall} ${namesOf(ticket.paths)}`;
    const line = this.#lines.get(name) ?? new Line(pacer);
    this.#lines.set(name, line);
    try {
      return await line.pass(ticket, pacer, queue);
    } finally {
      if (line.isEmpty && this.#lines.get(name) === line) this.#lines.delete(name);
    }
  }
}
