import { namesOf } from "../keys.js";
import { Gate, type Permit } from "../store/gate.js";
import { WAITER_LAPSES } from "../store/store.js";
import type { Ticket } from "../store/ticket.js";

export interface LineEntry {
  /** Calls of different kinds keep separate lines. */
  kind: string;
  /** How many of the line may be in the store's queue at a time. */
  size: number;
  maxWaiters: number;
  within: number;
  signal: AbortSignal | undefined;
}

/**
 * Where many calls of one process want the same keys, only the first few join the store's queue, and the others wait
 * here in order. They cost no request meanwhile, and another process queues behind a few of them, not behind all.
 */
export class Lines {
  readonly #gates = new Map<string, Gate>();

  /** Resolves to nothing if the time ran out, or `maxWaiters` are waiting already. */
  async enter(
    ticket: Ticket,
    { kind, size, maxWaiters, within, signal }: LineEntry,
  ): Promise<Permit | undefined> {
    const name = `${kind} ${namesOf(ticket.paths)}`;
    const gate = this.#gates.get(name) ?? new Gate({ permits: size, lapse: WAITER_LAPSES });
    this.#gates.set(name, gate);
    const tidy = (): void => {
      if (!gate.crowd && this.#gates.get(name) === gate) this.#gates.delete(name);
    };

    try {
      const permit =
        gate.tryEnter() ?? (gate.crowd < maxWaiters ? await gate.enter({ within, signal }) : undefined);
      return (
        permit && {
          renew: permit.renew,
          leave() {
            permit.leave();
            tidy();
          },
        }
      );
    } finally {
      tidy();
    }
  }
}
