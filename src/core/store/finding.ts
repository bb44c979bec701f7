import type { Stopwatch } from "../time.js";

/** A replica that stops confirming may have become the primary. This is the time for that to show. */
export const HOLD_BACK = 3000;

/**
 * "confirming": a reply counts once a replica has it. "none": the database has no replica. "stalled": its replica has
 * stopped confirming, and calls are held back. "gone": they go on without it.
 */
export type ReplicaStatus = "confirming" | "none" | "stalled" | "gone";

/** What a server says of its replication. */
export interface Listing {
  /** Those that can confirm. */
  replicas: number;
  /** The id of its history, and of the one that it followed until it was promoted. */
  history: string | undefined;
  formerHistory: string | undefined;
}

/** What is known of one primary's replicas. It has no promise or timer, so all requests of a Worker may share it. */
export class Finding {
  status: ReplicaStatus | undefined;
  /** The history in which a replica was last listed. */
  history: string | undefined;
  sinceStall: Stopwatch = () => 0;
  sinceLook: Stopwatch = () => 0;
  looks = 0;
  /** It is of one node of a cluster, and not of an address that may move. */
  readonly #isOfOneServer: boolean;

  constructor({ isOfOneServer = false } = {}) {
    this.#isOfOneServer = isOfOneServer;
  }

  get holdBackLeft(): number | undefined {
    const left = HOLD_BACK - this.sinceStall();
    return this.status === "stalled" && left > 0 ? left : undefined;
  }

  get hasReplica(): boolean {
    return this.status === "confirming" || this.status === "stalled";
  }

  /** The server has been promoted since a replica was last listed. */
  showsPromotion({ history, formerHistory }: Listing): boolean {
    if (!this.history || !formerHistory) return false;
    // A node that is a primary again has followed another in between, whose history is not known here.
    return this.#isOfOneServer ? history !== this.history : formerHistory === this.history;
  }
}
