// Where holds are steady, the first waiter times its ask to arrive just after the release, so that a turn costs one
// round trip. A release tells the waiter after the next how long it held, and the next grant that it has begun.
import { type Stopwatch, stopwatch } from "../../base/time.js";

/** Two holds are alike if they differ by no more than this share, or these milliseconds. */
const ALIKE = { share: 0.1, ms: 3 };
/** An ask that comes too early costs a round trip, so it is sent later by this share of one. */
const MARGIN = 1 / 20;
/** The waiter ahead may have missed the release, or may send no hint. */
const ROUND_TRIPS_TO_BEGIN = 2;

/** What a waiter has seen by its grant. */
export interface Pace {
  /** How long a holder before it worked, if a hint has told. */
  earlierHold?: number | undefined;
  /** How much longer the grant took than a plain reply, as for a replica. Those behind must allow for that. */
  grantDelay?: number;
}

/** What a holder tells of its hold: its length, and whether that is like an earlier one's. */
export function describeHold(worked: number, { earlierHold, grantDelay = 0 }: Pace = {}): string {
  const ms = grantDelay + worked;
  const isSteady = Math.abs(ms - (earlierHold ?? ms)) <= Math.max(ALIKE.ms, ALIKE.share * ms);
  return `${isSteady ? "steady" : "uneven"} ${Math.round(ms)}`;
}

/** What one waiter has heard of the holder before it. */
export class HandOff {
  earlierHold: number | undefined;
  #expected: { hold: number; since: Stopwatch; hasBegun: boolean } | undefined;

  /** Takes the words of a hint after its count. lua/lock/include/hints.lua sends them. */
  hear([news, ms]: readonly string[]): void {
    if (news === "begun" && this.#expected) {
      this.#expected = { ...this.#expected, since: stopwatch(), hasBegun: true };
    } else if (ms !== undefined) {
      this.earlierHold = Number(ms);
      this.#expected =
        news === "steady" ? { hold: Number(ms), since: stopwatch(), hasBegun: false } : undefined;
    }
  }

  /** Milliseconds until the ask should leave, if that can be told. */
  dueIn(roundTrip: number): number | undefined {
    if (!this.#expected) return undefined;
    const { hold, since, hasBegun } = this.#expected;
    return hold + roundTrip * (hasBegun ? MARGIN : ROUND_TRIPS_TO_BEGIN) - since();
  }

  /** Whether the ask that leaves now is the timed one, of which there is only one. */
  take(): boolean {
    const isDue = (this.dueIn(0) ?? Infinity) <= 1;
    if (isDue) this.#expected = undefined;
    return isDue;
  }
}
