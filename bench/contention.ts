import { setTimeout as sleep } from "node:timers/promises";
import { sum } from "../scripts/statistics.js";
import type { Contender } from "./contenders.js";
import { exponential } from "./samples.js";

export interface Scenario {
  /** The mean, in milliseconds. */
  hold: number;
  holds: "steady" | "exponential";
}

export interface Outcome {
  /** The share of the time that the lock was held. */
  held: number;
  served: number;
  longestWait: number;
}

/** The contenders arrive over one hold. Each takes the lock once. */
export async function contend(
  contenders: readonly Contender[],
  { hold, holds }: Scenario,
  seed: number,
): Promise<Outcome> {
  const total = contenders.length;
  const planned: number[] = holds === "steady" ? Array(total).fill(hold) : exponential(total, hold, seed);
  const waits: number[] = [];
  const holdTimes: number[] = [];
  let firstGrant: number | undefined;
  let lastRelease = 0;
  let inside = false;

  async function takeTurn(contender: Contender): Promise<void> {
    const asked = performance.now();
    const served = await contender.hold(async () => {
      if (inside) throw new Error("Two contenders held the lock at once");
      inside = true;
      const granted = performance.now();
      firstGrant ??= granted;
      waits.push(granted - asked);
      await sleep(Math.round(planned[holdTimes.length] ?? 0));
      holdTimes.push(performance.now() - granted);
      inside = false;
    });
    if (served) lastRelease = performance.now();
  }

  await Promise.all(
    contenders.map(async (contender, index) => {
      await sleep((index * hold) / total);
      await takeTurn(contender);
    }),
  );
  const heldTime = sum(holdTimes);
  return {
    held: heldTime / (lastRelease - (firstGrant ?? 0)),
    served: waits.length,
    longestWait: Math.max(...waits),
  };
}
