import { excused } from "./model/excuses.js";

/** What happened in one run: counts of each kind of event, and the first rule that was broken. */
export class History {
  counts = {};
  /** Each event as text, when the run is a replay. */
  lines;
  violation;
  #clock;
  #excusedCases = new Set();

  constructor(clock, keepLines) {
    this.#clock = clock;
    this.lines = keepLines ? [] : undefined;
  }

  count(kind) {
    this.counts[kind] = (this.counts[kind] ?? 0) + 1;
  }

  record(who, kind, detail = "") {
    this.count(kind);
    this.lines?.push(
      `${this.#clock.now.toFixed(1).padStart(9)}  ${who.padEnd(8)} ${kind}  ${detail}`.trimEnd(),
    );
  }

  /** A promise has failed, for a reason that the guarantees allow. Each call counts once for each problem. */
  excuse(who, excuse, problem) {
    const kind = excused(excuse, problem);
    if (this.#excusedCases.has(`${who} ${kind}`)) return;
    this.#excusedCases.add(`${who} ${kind}`);
    this.record(who, kind);
  }

  /** The run stops at the first violation, since the model says nothing about what follows one. */
  check(holds, rule, who, problem) {
    if (holds || this.violation) return;
    this.violation = { rule, problem: `${who}: ${problem}` };
    this.record(who, `VIOLATION of ${rule}`, problem);
    this.#clock.stop();
  }
}
