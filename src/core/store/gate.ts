import { Alarm, stopwatch } from "../time.js";

export interface Permit {
  /** Shows that its user is alive, so that it does not lapse. */
  renew(): void;
  /** Safe to repeat. */
  leave(): void;
}

export interface GateSize {
  permits: number;
  /** Further permits that only urgent users get. */
  reserve?: number;
  /** A permit that is not renewed for this long is taken back: a Worker can be stopped with no clean-up. */
  lapse: number;
}

export interface Entry {
  /** How long to wait for a permit. */
  within: number;
  urgent?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

interface Applicant {
  alarm: Alarm;
  permit?: Permit;
}

/** A waiter looks this often for permits that have lapsed. Its own timer also keeps a Worker's request alive. */
const LOOK_EVERY = 1000;
/** A waiter that lives picks its permit up at once. */
const TIME_TO_PICK_UP = 250;

/**
 * Lets a bounded number of users in at a time, in order, urgent ones first.
 * They share no I/O and no timer, since a Worker's requests may not.
 */
export class Gate {
  readonly #size: Required<GateSize>;
  /** By permit: when it lapses, on the steady clock. */
  readonly #inside = new Map<Permit, number>();
  readonly #urgent = new Set<Applicant>();
  readonly #ordinary = new Set<Applicant>();

  constructor(size: GateSize) {
    this.#size = { reserve: 0, ...size };
  }

  /** How many are inside or waiting. */
  get crowd(): number {
    return this.#inside.size + this.#urgent.size + this.#ordinary.size;
  }

  tryEnter(urgent = false): Permit | undefined {
    if (!this.#hasRoom(urgent)) this.#reclaim();
    return this.#hasRoom(urgent) ? this.#issue(this.#size.lapse) : undefined;
  }

  /** For a user whom `tryEnter` has turned away. Resolves to nothing if no permit came in time. */
  async enter({ within, urgent = false, signal }: Entry): Promise<Permit | undefined> {
    const applicant: Applicant = { alarm: new Alarm() };
    const queue = urgent ? this.#urgent : this.#ordinary;
    const waited = stopwatch();
    queue.add(applicant);
    try {
      while (!applicant.permit && waited() < within) {
        const wasLetIn = await applicant.alarm.sleep(Math.min(within - waited(), LOOK_EVERY), { signal });
        if (!wasLetIn) this.#reclaim();
      }
    } catch (error) {
      applicant.permit?.leave();
      throw error;
    } finally {
      queue.delete(applicant);
    }
    applicant.permit?.renew();
    return applicant.permit;
  }

  #hasRoom(urgent: boolean): boolean {
    return this.#inside.size < this.#size.permits + (urgent ? this.#size.reserve : 0);
  }

  #issue(lasts: number): Permit {
    const permit: Permit = {
      renew: () => {
        if (this.#inside.has(permit)) this.#inside.set(permit, performance.now() + this.#size.lapse);
      },
      leave: () => {
        if (this.#inside.delete(permit)) this.#admit();
      },
    };
    this.#inside.set(permit, performance.now() + lasts);
    return permit;
  }

  #admit(): void {
    for (const queue of [this.#urgent, this.#ordinary]) {
      for (const applicant of queue) {
        if (!this.#hasRoom(queue === this.#urgent)) break;
        queue.delete(applicant);
        applicant.permit = this.#issue(TIME_TO_PICK_UP);
        applicant.alarm.ring();
      }
    }
  }

  #reclaim(): void {
    const now = performance.now();
    for (const [permit, lapsesAt] of this.#inside) if (lapsesAt <= now) this.#inside.delete(permit);
    this.#admit();
  }
}
