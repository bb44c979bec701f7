// Finds out whether a primary has a replica. One that is slow is still there.

import type { ReplicaStatus } from "../base/events.js";
import { stopwatch } from "../base/time.js";
import { type Finding, HOLD_BACK, NEVER } from "./finding.js";
import { isInDoubt, isMissing, isThere, NOTE, needsWriting, noteName } from "./replica-note.js";
import type { Primary, WaitAnswer, Words } from "./transport.js";

/** Between looks for a replica, on a server that does not list them. The last repeats. */
const PAUSES_BETWEEN_LOOKS = [0, 2000, 10_000, 60_000, 300_000];
const RARELY = PAUSES_BETWEEN_LOOKS.length - 1;
const READ_NOTE_EVERY = 300_000;
/** An answer that takes this much longer than its WAIT was held up, as in a frozen process, and is out of date. */
const HELD_UP = 1000;
/** A replica that a look has found within this time is known to be only slow, so its note is not put in doubt. */
const FOUND_LATELY = 5000;

/** What became of a request's WAIT. */
export interface WaitOutcome {
  replicas: number;
  ms: number;
  /** When it left, nothing was known of replicas. */
  isFirst: boolean;
  wasSlow: boolean;
  wasSilent: boolean;
  answer: WaitAnswer;
  took: number;
  /** The note's PTTL, if that was read. */
  noteLeft: number | undefined;
}

export const confirms = ({ answer, replicas }: Pick<WaitOutcome, "answer" | "replicas">): boolean =>
  typeof answer === "number" && answer >= replicas;

/** A store that refuses, or does not even wait, has no replica that was merely slow. */
const didNotWait = ({ answer, ms, took }: Pick<WaitOutcome, "answer" | "ms" | "took">): boolean =>
  typeof answer === "object" || took < 0.9 * ms;

/** Keeps a primary's finding up to date: by its listing where it has one, and otherwise by WAITs and the note. */
export class ReplicaWatch {
  readonly #noteName: string;
  readonly #longestWait: number;
  readonly #report: ((status: ReplicaStatus) => void) | undefined;

  constructor(prefix: string, longestWait: number, report?: (status: ReplicaStatus) => void) {
    this.#noteName = noteName(prefix);
    this.#longestWait = longestWait;
    this.#report = report;
  }

  /** How many replicas must confirm, or nothing while that is unknown. */
  needed(primary: Primary): number | undefined {
    const { finding, listing } = primary;
    if (!listing) this.#lookAgain(primary);
    else if (listing.replicas > 0) {
      finding.history = listing.history;
      if (!finding.hasReplica) this.#enter(finding, "confirming");
    } else if (!finding.status) this.#enter(finding, "none");
    // This server is the replica itself, promoted, so there is nothing more to wait for.
    else if (finding.hasReplica && finding.showsPromotion(listing)) this.#giveUp(primary);
    return finding.status && Number(finding.hasReplica);
  }

  /** The note's key, if the next WAIT is to bring news of it. */
  noteToRead(primary: Primary): string | undefined {
    const { finding, listing } = primary;
    const isDue = !finding.status || finding.isSilent || finding.sinceNoteRead() > READ_NOTE_EVERY;
    if (listing || !isDue) return undefined;
    finding.sinceNoteRead = stopwatch();
    return this.#noteOn(primary);
  }

  /** Takes the answer to every request's WAIT. Settles once the note is written, where that is due. */
  hear(primary: Primary, outcome: WaitOutcome): Promise<unknown> | undefined {
    const { finding } = primary;
    if (confirms(outcome)) {
      // A late answer from before the replica was given up does not bring it back.
      if (!finding.hasReplica && !outcome.isFirst) return undefined;
      finding.endSilence();
      this.#enter(finding, "confirming");
      if (outcome.wasSilent || needsWriting(outcome.noteLeft)) return this.#send(primary, NOTE.write);
    } else if (outcome.isFirst && !finding.hasReplica) {
      if (isThere(outcome.noteLeft)) this.#enter(finding, "confirming");
      else if (!finding.status) {
        finding.looks = didNotWait(outcome) ? RARELY : 0;
        finding.sinceLook = stopwatch();
        this.#enter(finding, "none");
      }
    }
    return undefined;
  }

  /** A caller cannot be given a reply, since its WAIT fell short. */
  holdBack(primary: Primary, outcome: WaitOutcome): void {
    const { finding, listing } = primary;
    if (!finding.hasReplica) return;
    if (!finding.isSilent || listing?.replicas) finding.beginSilence();
    if (outcome.wasSlow && !outcome.isFirst) this.#enter(finding, "stalled");

    const saysNone = listing ? !listing.replicas : didNotWait(outcome) || isMissing(outcome.noteLeft);
    // An answer may have been held up, and says nothing about the time since its request left.
    if (saysNone && finding.silence - outcome.took >= HOLD_BACK) this.#giveUp(primary);
    else if (!listing && finding.sinceLook() > HOLD_BACK + HELD_UP) {
      const write = finding.sinceFound() < FOUND_LATELY ? NOTE.touch : NOTE.doubt;
      // Where the store does not wait, only a freeze makes a look last.
      this.#look(primary, HOLD_BACK, write, { decides: !didNotWait(outcome) });
    }
  }

  #lookAgain(primary: Primary): void {
    const { finding } = primary;
    const pause = PAUSES_BETWEEN_LOOKS[Math.min(finding.looks, RARELY)] as number;
    if (!finding.status || finding.hasReplica || finding.sinceLook() < pause) return;
    finding.looks++;
    if (finding.status === "gone") this.#look(primary, HOLD_BACK, NOTE.touch);
    // Most such databases have no replica at all, and Upstash bills each command.
    else this.#look(primary, this.#longestWait, primary.waitCoversAll ? undefined : NOTE.touch);
  }

  /** A WAIT that holds up no call, and so can be long enough to tell a slow replica from a missing one. */
  #look(primary: Primary, ms: number, write?: (key: string) => Words, { decides = false } = {}): void {
    const { finding } = primary;
    const sinceSent = stopwatch();
    finding.sinceLook = sinceSent;
    const onAnswer = (answer: WaitAnswer): void => {
      const took = sinceSent();
      if (took > ms + HELD_UP) return;
      if (confirms({ answer, replicas: 1 })) {
        finding.sinceFound = stopwatch();
        finding.endSilence();
        if (!finding.hasReplica) this.#enter(finding, "confirming");
        this.#send(primary, NOTE.write);
      } else if (decides && !didNotWait({ answer, ms, took })) {
        finding.sinceFound = NEVER;
        void this.#giveUpIfInDoubt(primary);
      }
    };
    primary.waitAside(ms, write?.(this.#noteOn(primary))).then(onAnswer, () => {});
  }

  /** A look may have waited on a primary that has since been replaced. The note on the new one is then not in doubt. */
  async #giveUpIfInDoubt(primary: Primary): Promise<void> {
    const left = await this.#send(primary, NOTE.touch);
    if (isInDoubt(left) && primary.finding.silence >= HOLD_BACK) this.#giveUp(primary);
  }

  #giveUp(primary: Primary): void {
    primary.finding.endSilence();
    this.#enter(primary.finding, "gone");
    this.#send(primary, NOTE.remove);
  }

  /** Never rejects: a note that is wrong is put right by the next process that reads it. */
  #send(primary: Primary, command: (key: string) => Words): Promise<unknown> | undefined {
    return primary.listing ? undefined : primary.sendAside(command(this.#noteOn(primary))).catch(() => {});
  }

  #noteOn(primary: Primary): string {
    return primary.keyHere?.(this.#noteName) ?? this.#noteName;
  }

  #enter(finding: Finding, status: ReplicaStatus): void {
    if (finding.status === status) return;
    finding.status = status;
    this.#report?.(status);
  }
}
