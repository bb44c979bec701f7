import { within } from "./time.js";

/** Gives a place back. Safe to repeat. */
export type Vacate = () => void;

export interface Entry {
  /** How long to wait for a place. */
  ms: number;
  urgent?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/** On Cloudflare Workers and Vercel's edge one request may not wake another, and may be stopped at any moment. */
export const requestsAreIsolated = (): boolean =>
  "WebSocketPair" in globalThis || "EdgeRuntime" in globalThis;

/** For a limiter that all requests of a process share. Where they are isolated, the platform bounds them itself. */
export const sharedPlaces = (places: number): number => (requestsAreIsolated() ? Infinity : places);

/** Lets a bounded number of users in at a time, in order, urgent ones first. */
export class Limiter {
  readonly #places: number;
  readonly #reserve: number;
  readonly #urgent = new Set<(vacate: Vacate) => void>();
  readonly #ordinary = new Set<(vacate: Vacate) => void>();
  #inside = 0;

  /** The `reserve` is further places that only urgent users get. */
  constructor(places: number, reserve = 0) {
    this.#places = places;
    this.#reserve = reserve;
  }

  /** How many are inside or waiting. */
  get crowd(): number {
    return this.#inside + this.#urgent.size + this.#ordinary.size;
  }

  /** Waits for a place for as long as it takes, and has it while the task runs. */
  async run<Result>(task: () => Promise<Result>): Promise<Result> {
    const vacate = await (this.tryEnter() ?? new Promise<Vacate>((admit) => this.#ordinary.add(admit)));
    try {
      return await task();
    } finally {
      vacate();
    }
  }

  tryEnter(urgent = false): Vacate | undefined {
    if (this.#places === Infinity) return () => {};
    if (this.#inside >= this.#places + (urgent ? this.#reserve : 0)) return undefined;
    this.#inside++;
    let isInside = true;
    return () => {
      if (!isInside) return;
      isInside = false;
      this.#inside--;
      this.#admitNext();
    };
  }

  /** For a user whom `tryEnter` has turned away. Resolves to nothing if no place came free in time. */
  async enter({ ms, urgent = false, signal }: Entry): Promise<Vacate | undefined> {
    const queue = urgent ? this.#urgent : this.#ordinary;
    let admit!: (vacate: Vacate) => void;
    const admitted = new Promise<Vacate>((resolve) => {
      admit = resolve;
    });
    queue.add(admit);
    let vacate: Vacate | undefined;
    try {
      vacate = await within(ms, admitted, { signal });
      return vacate;
    } finally {
      queue.delete(admit);
      // A place may have come in the moment between giving up and leaving the queue.
      if (!vacate) admitted.then((unused) => unused());
    }
  }

  #admitNext(): void {
    const queue = this.#urgent.size ? this.#urgent : this.#ordinary;
    const [admit] = queue;
    const vacate = admit && this.tryEnter(queue === this.#urgent);
    if (!admit || !vacate) return;
    queue.delete(admit);
    admit(vacate);
  }
}
