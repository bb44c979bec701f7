// The stored format. Later releases must open it: see functions/README.md before changing anything here.
import type { Command, Lease } from "lockstile";
import * as z from "zod";
import type { Answer } from "./answers.js";
import type { Item } from "./input.js";

export const stockKey = (sku: string): string => `shop:stock:${sku}`;
export const orderKey = (orderId: string): string => `shop:order:${orderId}`;
export const restockKey = (restockId: string): string => `shop:restock:${restockId}`;
// The SKU is escaped, or a colon in it could give two customers one key.
export const claimKey = (sku: string, customerId: string): string =>
  `shop:claim:${encodeURIComponent(sku)}:${customerId}`;
/** For a caller whose id another has used first. */
export const callersKey = (caller: string, receiptKey: string): string =>
  receiptKey.replace(":", `:caller:${encodeURIComponent(caller)}:`);
export const SKUS_KEY = "shop:skus";
export const STAGE_KEY = "shop:stage";
export const STOCK_TAKE_KEY = "shop:stock-take";

/** The keys that were read under the lock. */
export type Stored = Pick<Lease, "value">;

export type Entry = [key: string, value: string];

/** What an order, a claim or a restock asked for, and what it was told. */
export interface Receipt {
  items: Item[];
  answer: Answer;
  caller?: string | undefined;
}

const receiptSchema: z.ZodType<Receipt> = z.object({
  items: z.array(z.object({ sku: z.string(), quantity: z.number() })),
  answer: z.object({ status: z.number(), body: z.record(z.string(), z.unknown()) }),
  caller: z.string().optional(),
});

export interface Level {
  sku: string;
  stock: number;
}

export const notACount = (sku: string): Error =>
  new Error(`${JSON.stringify(stockKey(sku))} does not hold a count`);

/** `undefined` for a SKU that was never stocked. */
export function readStock(sku: string, stored: string | null | undefined): number | undefined {
  if (typeof stored !== "string") return undefined;
  if (!/^\d{1,15}$/.test(stored)) throw notACount(sku);
  return Number(stored);
}

export function readReceipt(key: string, stored: string | null | undefined): Receipt | undefined {
  if (typeof stored !== "string") return undefined;
  try {
    return receiptSchema.parse(JSON.parse(stored));
  } catch {
    throw new Error(`${JSON.stringify(key)} does not hold a receipt`);
  }
}

export const entriesOf = (levels: Level[]): Entry[] =>
  levels.map(({ sku, stock }) => [stockKey(sku), String(stock)]);

/** Upstash bills one MSET as one command, however many keys it sets. */
export const writeAll = (entries: Entry[]): Command[] =>
  entries.length ? [["MSET", ...entries.flat()]] : [];
