import { EXCUSES } from "./model/excuses.js";

/** What many runs add up to. */
export class Tally {
  seeds = 0;
  /** In milliseconds. */
  cpuTime = 0;
  counts = {};
  /** For each seed that broke a rule: which, and the command that replays it. */
  failures = [];

  add({ seed, counts, violation, cpuTime = 0 }) {
    this.cpuTime += cpuTime;
    this.seeds++;
    for (const [event, count] of Object.entries(counts)) {
      this.counts[event] = (this.counts[event] ?? 0) + count;
    }
    if (!violation) return;
    const { rule, problem } = violation;
    this.failures.push(`Seed ${seed} broke "${rule}". ${problem}\n  npm run simulate -- --seed ${seed}`);
  }

  /** Of the events whose names start with this. */
  total(start) {
    const matching = Object.entries(this.counts).filter(([event]) => event.startsWith(start));
    return matching.reduce((sum, [, count]) => sum + count, 0);
  }

  /** The number of cases for each excuse. */
  get excused() {
    return Object.fromEntries(
      Object.values(EXCUSES).map((excuse) => [excuse, this.total(`excused: ${excuse}`)]),
    );
  }

  missing(events) {
    return events.filter((event) => !this.counts[event]);
  }
}
