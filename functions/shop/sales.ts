import { type Answer, refusal } from "./answers.js";
import { answerRepeat } from "./decision.js";
import type { Item } from "./input.js";
import {
  type Entry,
  entriesOf,
  type Level,
  readReceipt,
  readStock,
  type Stored,
  stockKey,
} from "./records.js";

/** An order, or a claim in the flash sale. */
export interface Sale {
  receiptKey: string;
  /** What names the sale in its answer, such as its `orderId`. */
  name: Record<string, string>;
  items: Item[];
}

export function unknownSku(sku: string): Answer {
  return refusal(404, "UNKNOWN_SKU", `There is no SKU ${JSON.stringify(sku)}`);
}

export function saleReadKeys({ receiptKey, items }: Sale): string[] {
  return [receiptKey, ...items.map(({ sku }) => stockKey(sku))];
}

/** Sells all the items or none. `changes` is what to store, and is empty for a repeat. */
export function decideSale(
  { receiptKey, name, items }: Sale,
  stored: Stored,
): { answer: Answer; changes: Entry[] } {
  const first = readReceipt(receiptKey, stored.value(receiptKey));
  if (first) return { answer: answerRepeat(first, items), changes: [] };

  // A refusal is recorded too, so that a late duplicate cannot buy what its customer was told is sold out.
  const settle = (answer: Answer, levels: Level[] = []) => ({
    answer,
    changes: entriesOf(receiptKey, { items, answer }, levels),
  });

  const levels: Level[] = [];
  for (const { sku, quantity } of items) {
    const stock = readStock(sku, stored.value(stockKey(sku)));
    if (stock === undefined) return settle(unknownSku(sku));
    if (stock < quantity) {
      const message = `${JSON.stringify(sku)} has ${stock} in stock, and the order is for ${quantity}`;
      return settle(refusal(409, "OUT_OF_STOCK", message));
    }
    levels.push({ sku, stock: stock - quantity });
  }
  return settle({ status: 200, body: { ...name, levels } }, levels);
}
