import { median } from "../scripts/statistics.js";
import type { Rig } from "./rig.js";

/** One round's figures, by row and then by column. A ratio is formed within a round. */
export type Figures = Record<string, Record<string, number | undefined>>;

/** One table of bench/README.md. */
export interface Section {
  name: string;
  /** Above the names of the rows. */
  subject: string;
  /** By heading: how many decimals to show. */
  columns: Record<string, number>;
  measure(rig: Rig, round: number): Promise<Figures>;
}

const across = (rounds: readonly Figures[], row: string, column: string): number[] =>
  rounds.flatMap((figures) => figures[row]?.[column] ?? []);

/** Rounds that differ by less than this share of their median are not worth showing. */
const NOISE = 0.1;

function cell(values: number[], decimals: number): string {
  if (!values.length) return "";
  const show = (value: number): string =>
    value.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  const [least, middle, most] = [Math.min(...values), median(values), Math.max(...values)];
  const differ = most - least > NOISE * middle && show(least) !== show(most);
  return differ ? `${show(middle)} (${show(least)}–${show(most)})` : show(middle);
}

export function toMarkdown({ subject, columns }: Section, rounds: readonly Figures[]): string {
  const head = [subject, ...Object.keys(columns)];
  const rows = Object.keys(rounds[0] ?? {}).map((row) => [
    row,
    ...Object.entries(columns).map(([column, decimals]) => cell(across(rounds, row, column), decimals)),
  ]);
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
