import { LOCKSTILE, NO_PUSH, PEERS, UPSTASH_5MS, withContenders } from "../contenders.js";
import { contend } from "../contention.js";
import type { Figures, Section } from "../section.js";

const CONTENDERS = 32;
const HOLD = 50;

/** Steady and uneven holds favour different locks. Each figure that does not name one is the worse of the two. */
function hotKey(roundTrip: number): Section {
  return {
    name: `hot key at ${roundTrip} ms`,
    subject: `Round trip of ${roundTrip} ms`,
    columns: {
      "% of the time held": 0,
      "÷ `@upstash/lock` at 5 ms, steady": 2,
      "÷ `@upstash/lock` at 5 ms, exponential": 2,
      "Longest wait, ms": 0,
      Requests: 1,
      Billed: 0,
    },
    async measure(rig, seed) {
      const figures: Figures = {};
      for (const holds of ["steady", "exponential"] as const) {
        const scenario = { hold: HOLD, holds };
        const runs = [];
        for (const entrant of [LOCKSTILE, NO_PUSH, ...PEERS]) {
          const setup = { entrant, roundTrip, count: CONTENDERS };
          runs.push({
            entrant,
            ...(await withContenders(rig, setup, (all) => contend(all, scenario, seed))),
          });
        }
        const reference = runs.find(({ entrant }) => entrant === UPSTASH_5MS)?.held ?? Number.NaN;
        for (const { entrant, held, longestWait, requests, billed } of runs) {
          const row = figures[entrant.name] ?? {};
          const keep = (column: string, worse: typeof Math.min, value: number): void => {
            row[column] = worse(row[column] ?? value, value);
          };
          keep("% of the time held", Math.min, 100 * held);
          row[`÷ \`@upstash/lock\` at 5 ms, ${holds}`] = held / reference;
          keep("Longest wait, ms", Math.max, longestWait);
          keep("Requests", Math.max, requests);
          keep("Billed", Math.max, billed);
          figures[entrant.name] = row;
        }
      }
      return figures;
    },
  };
}

export const HOT_KEYS = [hotKey(2), hotKey(20)];
