import { within } from "../time.js";

/** Gives a place back. Safe to repeat. */
export type Leave = () => void;

export interface Entry {
  /** How long to wait for a place. */
  patience: number;
  urgent?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/**
 * On Cloudflare Workers and Vercel's edge one request may not wake another, and may be stopped with its place
 * taken. Those platforms bound a request's connections themselves, so there a gate stands open.
 */
const requestsAreIsolated = (): boolean => "WebSocketPair" in globalThis || "EdgeRuntime" in globalThis;

/** Lets a bounded number of users in at a time, in order, urgent ones first. */
export class Gate {
  readonly #places: number;
  readonly #reserve: number;
  readonly #urgent = new Set<(leave: Leave) => void>();
  readonly #ordinary = new Set<(leave: Leave) => void>();
  #inside = 0;

  /** The `reserve` is further places that only urgent users get. */
  constructor(places: number, reserve = 0) {
    this.#places = requestsAreIsolated() ? Infinity : places;
    this.#reserve = reserve;
  }

  /** How many are inside or waiting. */
  get crowd(): number {
    return this.#inside + this.#urgent.size + this.#ordinary.size;
  }

  tryEnter(urgent = false): Leave | undefined {
    if (this.#places === Infinity) return () => {};
    if (this.#inside >= this.#places + (urgent ? this.#reserve : 0)) return undefined;
    this.#inside++;
    let hasLeft = false;
    return () => {
      if (hasLeft) return;
      hasLeft = true;
      this.#inside--;
      this.#admitNext();
    };
  }

  /** For a user whom `tryEnter` has turned away. Resolves to nothing if no place came free in time. */
  async enter({ patience, urgent = false, signal }: Entry): Promise<Leave | undefined> {
    const queue = urgent ? this.#urgent : this.#ordinary;
    let admit!: (leave: Leave) => void;
    const admitted = new Promise<Leave>((resolve) => {
      admit = resolve;
    });
    queue.add(admit);
    let leave: Leave | undefined;
    try {
      leave = await within(patience, admitted, { signal });
      return leave;
    } finally {
      queue.delete(admit);
      // A place may have come in the moment between giving up and leaving the queue.
      if (!leave) admitted.then((unused) => unused());
    }
  }

  #admitNext(): void {
    const queue = this.#urgent.size ? this.#urgent : this.#ordinary;
    const [admit] = queue;
    const leave = admit && this.tryEnter(queue === this.#urgent);
    if (!admit || !leave) return;
    queue.delete(admit);
    admit(leave);
  }
}
