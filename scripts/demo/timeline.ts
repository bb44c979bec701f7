import type { Outcome, Span } from "./sale.js";

const ROWS = 8;
const WIDTH = 60;
export const WAITING = "·";
export const WORKING = "█";

/** The first orders to start their work, a row each. */
export function drawTimeline(outcomes: readonly (Outcome & Span)[]): string {
  const shown = outcomes.toSorted((a, b) => a.started - b.started).slice(0, ROWS);
  const from = Math.min(...shown.map(({ received }) => received));
  const length = Math.max(1, ...shown.map(({ finished }) => finished - from));
  const column = (time: number): number => Math.min(WIDTH, Math.round(((time - from) / length) * WIDTH));

  const rows = shown.map(({ order, received, started, finished }) => {
    const waited = WAITING.repeat(Math.max(0, column(started) - column(received)));
    const worked = WORKING.repeat(Math.max(1, column(finished) - column(started)));
    return `${`order ${order}`.padEnd(12)}${" ".repeat(column(received))}${waited}${worked}`;
  });
  return [...rows, `${" ".repeat(12)}0${`${length} ms`.padStart(WIDTH - 1)}`].join("\n");
}
