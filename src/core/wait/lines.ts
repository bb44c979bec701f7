import { namesOf } from "../keys.js";
import { type Entry, Gate, type Leave } from "../store/gate.js";
import type { Ticket } from "../store/ticket.js";

export interface LineEntry extends Entry {
  /** How many of the line may be in the store's queue at a time. */
  size: number;
  maxWaiters: number;
}

/**
 * Where many calls of one process want the same keys, only the first few join the store's queue, and the others wait
 * here in order. They cost no request meanwhile, and another process queues behind a few of them, not behind all.
 */
export class Lines {
  readonly #gates = new Map<string, Gate>();

  /** Resolves to nothing if the time ran out, or `maxWaiters` are waiting already. */
  async enter(ticket: Ticket, { size, maxWaiters, ...entry }: LineEntry): Promise<Leave | undefined> {
    // By tag, so that the step of a reservation never waits behind calls that wait for that reservation.
    const name = `${ticket.tag} ${namesOf(ticket.paths)}`;
    const gate = this.#gates.get(name) ?? new Gate(size);
    this.#gates.set(name, gate);
    const tidy = (): void => {
      if (!gate.crowd && this.#gates.get(name) === gate) this.#gates.delete(name);
    };

    try {
      const leave = gate.tryEnter() ?? (gate.crowd < maxWaiters ? await gate.enter(entry) : undefined);
      if (!leave) return undefined;
      return () => {
        leave();
        tidy();
      };
    } finally {
      tidy();
    }
  }
}
