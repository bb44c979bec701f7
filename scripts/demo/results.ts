import { table } from "../../src/cli/table.js";
import { percentile } from "../statistics.js";
import { booksOf } from "./books.js";
import type { Sale } from "./sale.js";

const HEADINGS = [
  "",
  "sold",
  "refused",
  "left",
  "oversold",
  "orders/s",
  "p50 latency",
  "p99 latency",
  "books",
];

function row(title: string, sale: Sale): string[] {
  const { sold, refused, left, oversold, balanced } = booksOf(sale);
  const latencies = sale.outcomes.map(({ latency }) => latency);
  return [
    title,
    ...[sold, refused, left, oversold].map(String),
    ((1000 * latencies.length) / sale.duration).toFixed(0),
    ...[0.5, 0.99].map((share) => `${percentile(latencies, share).toFixed(0)} ms`),
    balanced ? "balance" : "WRONG",
  ];
}

export function drawResults(sales: Record<string, Sale>): string {
  return table([HEADINGS, ...Object.entries(sales).map(([title, sale]) => row(title, sale))]).join("\n");
}
