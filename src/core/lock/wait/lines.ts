// Where many calls of one process want the same keys, only the first few ask the store, and the others wait here in
// order. They cost no request meanwhile, and another process queues behind a few of them, not behind all.

import { isLockError, type LockBusyError } from "../../base/errors.js";
import { namesOf } from "../../base/keys.js";
import { Limiter, sharedPlaces, type Vacate } from "../../base/limiter.js";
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

type Reply = Termed<HasStatus>;

class Line {
  readonly places: Limiter;
  /** What the store has told the calls at the front, which spares those behind them a request. */
  #result: Reply | undefined;
  #refusal: LockBusyError | undefined;

  constructor({ goal, servedTogether }: Pacer) {
    // Callers who wait for one result all hear of it at one moment only if each has a stream.
    this.places = new Limiter(sharedPlaces(goal === "result" ? MOST_STREAMS : LINE_SIZE + servedTogether));
  }

  async pass(ticket: Ticket, pacer: Pacer, waitInStore: () => Promise<Reply>): Promise<Reply> {
    let vacate = this.places.tryEnter();
    try {
      if (!vacate) {
        vacate = await this.#waitForPlace(ticket, pacer);
        // A result that was read before this call began may have been forgotten since.
        if (this.#result && this.#result.term.age() <= ticket.waited()) return this.#result;
        if (!vacate || pacer.waitLeft() <= 0) throw this.#refuse(ticket, pacer);
      }
      const reply = await waitInStore();
      if (pacer.goal === "result" && reply.status === "answered") this.#result = reply;
      return reply;
    } catch (error) {
      if (isLockError(error, "LOCK_BUSY")) this.#refusal = error;
      throw error;
    } finally {
      vacate?.();
    }
  }

  #waitForPlace(ticket: Ticket, pacer: Pacer): Promise<Vacate | undefined> {
    const { signal, maxWaiters } = ticket.settings;
    signal?.throwIfAborted();
    if (pacer.goal !== "result" && this.places.crowd >= maxWaiters) throw this.#refuse(ticket, pacer);
    // A moment longer than its wait, in which those before it hear who is in the way.
    return this.places.enter({ ms: pacer.waitLeft() + GRACE, signal });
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
    waitInStore: () => Promise<Final>,
  ): Promise<Final> {
    if (pacer.wait <= 0) return waitInStore();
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
