import type { Redis } from "ioredis";
import { sum } from "../../scripts/statistics.js";
import { type Tally, TTL } from "./workload.js";

export interface Batch {
  tally: Tally;
  endedAt: number;
}

const NOTE = 125_000;

/** The keys that outlast a release by design: for how many milliseconds at most, and how many a batch may leave. */
const NOTES: Record<string, { life: number; most(tally: Tally): number }> = {
  receipt: { life: NOTE, most: ({ commits, batched, shared }) => commits + batched + shared },
  // Every owner leaves one.
  cancelled: {
    life: 600_000,
    most: (tally) =>
      tally.acquired + tally.cancellations + tally.refusals + tally.shared + 2 * tally.reservations,
  },
  marker: { life: TTL + 5000, most: ({ paths }) => paths },
  about: { life: TTL, most: ({ paths }) => paths },
  stall: { life: 10_000, most: ({ streams, batched, shared }) => streams + batched + shared },
  result: { life: TTL, most: ({ shared }) => shared },
  // Its `keep` starts when its last lease would have ended.
  begun: { life: 2 * TTL, most: ({ shared }) => shared },
  // It outlasts the lease of a step, which a forced release finds by its token.
  fence: { life: TTL + 10_000, most: ({ reservations }) => reservations },
  inbox: { life: NOTE, most: ({ batched }) => batched },
  "inbox-state": { life: NOTE, most: ({ batched }) => batched },
  answer: { life: NOTE, most: ({ batched }) => batched },
};

const PERMANENT = ["lockstile:lock-counter", "total"];

export interface KeyCount {
  notes: number;
  /** Keys that should not exist: of another kind, due to live too long, or more than recent work explains. */
  strayKeys: number;
}

export async function countKeys(redis: Redis, batches: Batch[]): Promise<KeyCount> {
  const now = Date.now();
  const keys = (await redis.keys("*")).filter((key) => !PERMANENT.includes(key));
  const lives = await Promise.all(keys.map((key) => redis.pttl(key)));

  let notes = 0;
  for (const [kind, { life, most }] of Object.entries(NOTES)) {
    const expiresInTime = (index: number): boolean => lives[index] !== -1 && (lives[index] as number) <= life;
    const found = keys.filter((key, index) => key.split(":")[1] === kind && expiresInTime(index));
    const recent = batches.filter(({ endedAt }) => endedAt + life >= now);
    notes += Math.min(found.length, sum(recent.map(({ tally }) => most(tally))));
  }
  return { notes, strayKeys: keys.length - notes };
}
