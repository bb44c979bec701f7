// A caller is told only what a replica has, so that a failover takes nothing back.
import { steadyStopwatch, stopwatch } from "../time.js";
import { type Finding, HOLD_BACK, type ReplicaStatus } from "./finding.js";
import type { Failure, Primary, Wait, WaitAnswer } from "./transport.js";

/** What a database without a replica may add to a process's first call. */
const FIRST_WAIT = 100;
/** Waiters whose asks are stuck behind a longer WAIT would lose their places. */
const LONGEST_WAIT = 1000;
const SHARE_OF_TIMEOUT = 1 / 4;
/** Between looks for a replica, on a server that does not list them. The last repeats. */
const PAUSES_BETWEEN_LOOKS = [0, 2000, 10_000, 60_000, 300_000];
const RARELY = PAUSES_BETWEEN_LOOKS.length - 1;

/** One request's confirmation. */
export interface Confirmation {
  /** For the transport, once it knows the server. */
  plan(primary: Primary): Wait | undefined;
  /** Once the reply has come. A reply that is "unasked" needs a confirmation, and was sent without a WAIT. */
  verdict(): "counts" | "unasked" | Failure;
}

export interface ReplicaSettings {
  /** The user's `replicas`, which never gives way. */
  replicas?: number | undefined;
  timeout: number;
  onReplicas?: (status: ReplicaStatus) => void;
}

const confirms = (answer: WaitAnswer | undefined, count: number): boolean =>
  typeof answer === "number" && answer >= count;

function shortfall(answer: WaitAnswer | undefined, { replicas, ms }: Omit<Wait, "onAnswer">): string {
  if (typeof answer === "object") return `no replica can confirm, since WAIT is refused: ${answer.refusal}`;
  return `${answer ?? 0} of ${replicas} replicas confirmed within ${ms} ms; a failover may be under way`;
}

/** Decides which requests carry a WAIT, and whether their replies count. */
export class Replicas {
  readonly #required: number | undefined;
  readonly #ms: number;
  readonly #report: ReplicaSettings["onReplicas"];

  constructor({ replicas, timeout, onReplicas }: ReplicaSettings) {
    this.#required = replicas;
    this.#ms = Math.ceil(Math.min(Math.max(SHARE_OF_TIMEOUT * timeout, FIRST_WAIT), LONGEST_WAIT));
    this.#report = onReplicas;
  }

  /** For one request. Only one whose reply `isExpected` to need it carries a WAIT. */
  confirmation(isExpected: boolean): Confirmation {
    let server: Primary | undefined;
    let asked: Omit<Wait, "onAnswer"> | undefined;
    let answer: WaitAnswer | undefined;
    return {
      plan: (primary) => {
        server = primary;
        const needed = this.#needed(primary);
        if (!isExpected || needed === 0) return undefined;
        const sent = steadyStopwatch();
        if (needed) asked = { replicas: needed, ms: this.#ms };
        const onAnswer = (given: WaitAnswer): void => {
          answer = given;
          if (needed === undefined) this.#onLook(primary, given, sent() < FIRST_WAIT);
          else this.#onAnswer(primary, confirms(given, needed), sent());
        };
        return { replicas: 1, ms: FIRST_WAIT, ...asked, onAnswer };
      },
      verdict: () => {
        if (!server || confirms(answer, asked?.replicas ?? 1)) return "counts";
        const needed = this.#needed(server);
        if (asked && needed !== 0) {
          return { reason: shortfall(answer, asked), final: false, clearsIn: server.finding.holdBackLeft };
        }
        // Where the replica has just been given up, only a repeat shows that this server is still the primary.
        return asked || needed !== 0 ? "unasked" : "counts";
      },
    };
  }

  /** How many replicas must confirm, or nothing while that is unknown. */
  #needed(primary: Primary): number | undefined {
    if (this.#required !== undefined) return this.#required;
    const { finding, listing } = primary;
    if (!listing) this.#lookAgain(primary);
    else if (listing.replicas > 0) {
      finding.history = listing.history;
      if (!finding.hasReplica) this.#enter(finding, "confirming");
    } else if (!finding.status) this.#enter(finding, "none");
    // This server is the replica itself, promoted, so there is nothing more to wait for.
    else if (finding.hasReplica && finding.showsPromotion(listing)) this.#enter(finding, "gone");
    return finding.status && Number(finding.hasReplica);
  }

  #onAnswer(primary: Primary, isConfirmed: boolean, took: number): void {
    if (!isConfirmed) primary.reopen?.();
    const { finding, listing } = primary;
    if (this.#required !== undefined || !finding.hasReplica) return;
    if (isConfirmed) {
      finding.looks = 0;
      this.#enter(finding, "confirming");
      return;
    }
    if (finding.status === "confirming" || listing?.replicas) finding.sinceStall = steadyStopwatch();
    // An answer that was held up, as in a paused process, says nothing about the time since.
    const heldUp = Math.max(0, took - 2 * this.#ms);
    this.#enter(finding, finding.sinceStall() - heldUp < HOLD_BACK ? "stalled" : "gone");
  }

  /** A store that refuses, or does not even wait, has no replica that was merely slow. */
  #onLook({ finding }: Primary, answer: WaitAnswer, wasAtOnce = false): void {
    if (finding.hasReplica) return;
    if (confirms(answer, 1)) this.#enter(finding, "confirming");
    else if (!finding.status) {
      finding.looks = wasAtOnce || typeof answer === "object" ? RARELY : 0;
      finding.sinceLook = stopwatch();
      this.#enter(finding, "none");
    }
  }

  /** Beside a call, which does not wait for it. */
  #lookAgain(primary: Primary): void {
    const { finding } = primary;
    const pause = PAUSES_BETWEEN_LOOKS[Math.min(finding.looks, RARELY)] as number;
    if (!finding.status || finding.hasReplica || finding.sinceLook() < pause) return;
    finding.looks++;
    finding.sinceLook = stopwatch();
    primary.wait(1, this.#ms).then(
      (answer) => this.#onLook(primary, answer),
      () => {},
    );
  }

  #enter(finding: Finding, status: ReplicaStatus): void {
    if (finding.status === status) return;
    finding.status = status;
    this.#report?.(status);
  }
}
