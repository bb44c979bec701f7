import type { ReplicaStatus } from "../base/events.js";
import { type Stopwatch, steadyStopwatch } from "../base/time.js";

/** A replica that stops confirming may have become the primary. This is the time for that to show. */
export const HOLD_BACK = 3000;

/** What a server says of its replication. */
export interface Listing {
  /** Those that can confirm. */
  replicas: number;
  /** The id of its history, and of the one that it followed until it was promoted. */
  history: string | undefined;
  formerHistory: string | undefined;
}

export const NEVER: Stopwatch = () => Infinity;

/** What is known of one primary's replicas. It has no promise or timer, so all requests of a Worker may share it. */
export class Finding {
  status: ReplicaStatus | undefined;
  /** The history in which a replica was last listed. */
  history: string | undefined;
  /** The last WAIT fell short or took long, so the next is given longer. */
  isSlow = false;
  sinceNoteRead = NEVER;
  sinceLook = NEVER;
  sinceFound = NEVER;
  looks = 0;
  #sinceSilent: Stopwatch | undefined;
  /** It is of one node of a cluster, and not of an address that may move. */
  readonly #isOfOneServer: boolean;

  constructor({ isOfOneServer = false } = {}) {
    this.#isOfOneServer = isOfOneServer;
  }

  /** A call has been held back, and no replica has confirmed anything since. */
  get isSilent(): boolean {
    return this.#sinceSilent !== undefined;
  }

  /** For how many milliseconds that has been so. */
  get silence(): number {
    return this.#sinceSilent?.() ?? 0;
  }

  get hasReplica(): boolean {
    return this.status === "confirming" || this.status === "stalled";
  }

  beginSilence(): void {
    this.#sinceSilent = steadyStopwatch();
  }

  /** The replica has confirmed, or is given up. Either way, earlier looks no longer count. */
  endSilence(): void {
    this.#sinceSilent = undefined;
    this.sinceLook = NEVER;
    this.looks = 0;
  }

  /** The server has been promoted since a replica was last listed. */
  showsPromotion({ history, formerHistory }: Listing): boolean {
    if (!this.history || !formerHistory) return false;
    // A node that is a primary again has followed another in between, whose history is not known here.
    return this.#isOfOneServer ? history !== this.history : formerHistory === this.history;
  }
}
