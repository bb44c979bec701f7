// A caller is told only what a replica has, so that a failover takes nothing back.

import type { ReplicaStatus } from "../base/events.js";
import { stopwatch } from "../base/time.js";
import { HOLD_BACK } from "./finding.js";
import { isRefusal } from "./refusals.js";
import { confirms, ReplicaWatch, type WaitOutcome } from "./replica-watch.js";
import type { Failure, Primary, Wait } from "./transport.js";

/** What a database without a replica may add to a process's first call. */
const FIRST_WAIT = 100;
/** It is short, since the primary may have been replaced, and over TCP it holds up the connection. */
const USUAL_WAIT = { ms: 500, shareOfTimeout: 1 / 4 };
/** Waiters whose asks are stuck behind a longer WAIT would lose their places. */
export const SLOW_WAIT = { ms: 1250, shareOfTimeout: 5 / 8 };

const WAY_OUT = "pass replicas: 0 and accept that a failover can lose writes";

/** A reply that is "unasked" needs a confirmation, and was sent without a WAIT that could give one. */
export type Verdict = "counts" | "unasked" | Failure;

/** One request's confirmation. */
export interface Confirmation {
  /** For the transport, once it knows the server. */
  plan(primary: Primary): Wait | undefined;
  /** Once a reply has come that needs one. */
  verdict(): Verdict;
}

export interface ReplicaSettings {
  /** The user's `replicas`, which never gives way. */
  replicas?: number | undefined;
  prefix: string;
  timeout: number;
  onReplicas?: (status: ReplicaStatus) => void;
}

/** Decides which requests carry a WAIT, and whether their replies count. */
export class Replicas {
  readonly #required: number | undefined;
  readonly #usual: number;
  readonly #slow: number;
  /** Only where the user has left it to the library to find the replica. */
  readonly #watch: ReplicaWatch | undefined;
  #noting: Promise<unknown> | undefined;

  constructor({ replicas, prefix, timeout, onReplicas }: ReplicaSettings) {
    const fitted = ({ ms, shareOfTimeout }: typeof USUAL_WAIT): number =>
      Math.ceil(Math.min(Math.max(shareOfTimeout * timeout, FIRST_WAIT), ms));
    this.#required = replicas;
    this.#usual = fitted(USUAL_WAIT);
    this.#slow = fitted(SLOW_WAIT);
    this.#watch = replicas === undefined ? new ReplicaWatch(prefix, this.#slow, onReplicas) : undefined;
  }

  /** For one request. Only one whose reply `isExpected` to need it carries a WAIT. */
  confirmation(isExpected: boolean): Confirmation {
    let server: Primary | undefined;
    let outcome: WaitOutcome | undefined;
    return {
      plan: (primary) => {
        server = primary;
        const needed = this.#needed(primary);
        if (!isExpected || needed === 0) return undefined;
        const { isSlow, isSilent } = primary.finding;
        const isFirst = needed === undefined;
        const terms = { replicas: needed ?? 1, ms: isFirst ? FIRST_WAIT : isSlow ? this.#slow : this.#usual };
        const sinceSent = stopwatch();
        return {
          ...terms,
          note: this.#watch?.noteToRead(primary),
          onAnswer: (answer, noteLeft) => {
            const before = { isFirst, wasSlow: isSlow, wasSilent: isSilent };
            outcome = { ...terms, ...before, answer, noteLeft, took: sinceSent() };
            this.#onAnswer(primary, outcome);
          },
        };
      },
      verdict: () => (server ? this.#judge(server, outcome) : "counts"),
    };
  }

  /** The write of the note that a reply has just started, if any. Only the first to ask gets it. */
  takeNoting(): Promise<unknown> | undefined {
    const noting = this.#noting;
    this.#noting = undefined;
    return noting;
  }

  /** How many replicas must confirm, or nothing while that is unknown. */
  #needed(primary: Primary): number | undefined {
    return this.#watch ? this.#watch.needed(primary) : this.#required;
  }

  #onAnswer(primary: Primary, outcome: WaitOutcome): void {
    const isConfirmed = confirms(outcome);
    primary.finding.isSlow = !isConfirmed || outcome.took > this.#usual / 2;
    if (!isConfirmed && !outcome.isFirst) primary.reopen?.();
    this.#noting = this.#watch?.hear(primary, outcome) ?? this.#noting;
  }

  #judge(primary: Primary, outcome: WaitOutcome | undefined): Verdict {
    if (outcome && confirms(outcome)) return "counts";
    if (outcome) this.#watch?.holdBack(primary, outcome);
    const isNeeded = this.#needed(primary) !== 0;
    if (!outcome || outcome.isFirst) return isNeeded ? "unasked" : "counts";
    // Where the replica has just been given up, only a repeat shows that this server is still the primary.
    return isNeeded ? this.#shortfall(primary, outcome) : "unasked";
  }

  #shortfall({ finding, listing }: Primary, { answer, replicas, ms }: WaitOutcome): Failure {
    const left = HOLD_BACK - finding.silence;
    const clearsIn = finding.isSilent && left > 0 ? left : undefined;
    if (typeof answer === "object") {
      const reason = `no replica can confirm, since WAIT is refused: ${answer.refusal}. Allow WAIT, or ${WAY_OUT}`;
      const final = Boolean(listing?.replicas) || (!this.#watch && isRefusal(answer.refusal));
      return { reason, final, clearsIn };
    }
    const reason = `${answer} of ${replicas} replicas confirmed within ${ms} ms; a failover may be under way. If this lasts, mend the replica, or ${WAY_OUT}`;
    return { reason, final: false, clearsIn };
  }
}
