// Where many calls of one process want the same keys, only the first few ask the store, and the others wait here in
// order. They cost no request meanwhile, and another process queues behind a few of them, not behind all.

import { isLockError, type LockBusyError } from "../../base/errors.js";
import { namesOf } from "../../base/keys.js";
import { Limiter, sharedPlaces } from "../../base/limiter.js";
import { unavailable } from "../../store/request.js";
import { MOST_STREAMS } from "../../store/store.js";
import type { Termed } from "../lease/term.js";
import type { HasStatus } from "../replies.js";
import type { Ticket } from "../ticket.js";
import { refuseAsBusy } from "./busy.js";
import { GRACE } from "./limits.js";
import type { Pacer } from "./pacer.js";

/** So many of one process's calls for the same keys wait in the store, beside those that the next turn serves. */
const LINE_SIZE = 16;

/**
 * So many of them may be without a first reply, or far back in the store's queue. A rush that all asked at once would
 * leave the process no time to read its replies.
 */
const MOST_JOINING = 32;
const FAR_BACK = 512;

type Reply = Termed<HasStatus>;
/** Tells `onQueued` how many are ahead, each time that it hears. */
type WaitInStore<Final> = (onQueued: (ahead: number) => void) => Promise<Final>;

class Line {
  readonly places: Limiter;
  readonly #joining = new Limiter(sharedPlaces(MOST_JOINING));
  /** What the store has told the calls at the front, which spares those behind them a request. */
  #result: Reply | undefined;
  #refusal: LockBusyError | undefined;

  constructor({ goal, servedTogether }: Pacer) {
    // Callers who wait for one result all hear of it at one moment only if each has a stream.
    this.places = new Limiter(sharedPlaces(goal === "result" ? MOST_STREAMS : LINE_SIZE + servedTogether));
  }

  async pass(ticket: Ticket, pacer: Pacer, waitInStore: WaitInStore<Reply>): Promise<Reply> {
    const { signal, maxWaiters } = ticket.settings;
    // A moment longer than its wait, in which those before it hear who is in the way.
    const enter = (limiter: Limiter) => limiter.enter({ ms: pacer.waitLeft() + GRACE, signal });
    let vacate = this.places.tryEnter();
    let joining = vacate && this.#joining.tryEnter();
    try {
      if (!joining) {
        signal?.throwIfAborted();
        const isFull = !vacate && pacer.goal !== "result" && this.places.crowd >= maxWaiters;
        if (isFull) throw this.#refuse(ticket, pacer);
        vacate ??= await enter(this.places);
        joining = vacate && (this.#joining.tryEnter() ?? (await enter(this.#joining)));
        // A result that was read before this call began may have been forgotten since.
        if (this.#result && this.#result.term.age() <= ticket.waited()) return this.#result;
        if (!joining || pacer.waitLeft() <= 0) throw this.#refuse(ticket, pacer);
      }
      const reply = await waitInStore((ahead) => {
        if (ahead <= Math.max(FAR_BACK, 2 * pacer.servedTogether)) joining?.();
      });
      if (pacer.goal === "result" && reply.status === "answered") this.#result = reply;
      return reply;
    } catch (error) {
      if (isLockError(error, "LOCK_BUSY")) this.#refusal = error;
      throw error;
    } finally {
      joining?.();
      vacate?.();
    }
  }

  /**
   * For a call that has asked nothing itself. The others' requests show whether the key or the store is to blame. Their
   * silence counts only against a whole wait, since in a rush this process may not have read its replies yet.
   */
  #refuse(ticket: Ticket, pacer: Pacer): Error {
    const silence = Math.min(ticket.settings.timeout, Math.max(ticket.waited(), GRACE));
    const trouble = ticket.store.outage.trouble(pacer.waitLeft() > 0 ? Infinity : silence);
    if (!trouble) return refuseAsBusy(ticket, this.#refusal);
    const error = unavailable(trouble);
    ticket.emitIfUnavailable(error);
    return error;
  }
}

export class Lines {
  readonly #lines = new Map<string, Line>();

  /** Runs `waitInStore` once the call is among the first few. One that finds the line full, or runs out of time, sends nothing. */
  async pass<Final extends Reply>(
    ticket: Ticket,
    pacer: Pacer,
    waitInStore: WaitInStore<Final>,
  ): Promise<Final> {
    if (pacer.wait <= 0) return waitInStore(() => {});
    // By kind, so that a call which can go on never waits here behind others that wait for it.
    const name = `${ticket.kind.line ?? ticket.kind.tag} ${namesOf(ticket.paths)}`;
    const line = this.#lines.get(name) ?? new Line(pacer);
    this.#lines.set(name, line);
    try {
      return (await line.pass(ticket, pacer, waitInStore)) as Final;
    } finally {
      if (!line.places.crowd && this.#lines.get(name) === line) this.#lines.delete(name);
    }
  }
}
