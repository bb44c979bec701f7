import { type Answer, refusal } from "./answers.js";
import { receiptKeysOf, type ShopRequest, standingOf } from "./receipts.js";
import { type Entry, entriesOf, type Level, readStock, type Stored, stockKey } from "./records.js";

/** An order, or a claim in the flash sale. */
export interface Sale extends ShopRequest {
  /** What names the sale in its answer, such as its `orderId`. */
  name: Record<string, string>;
}

export function unknownSku(sku: string): Answer {
  return refusal(404, "UNKNOWN_SKU", `There is no SKU ${JSON.stringify(sku)}`);
}

export function saleReadKeys(sale: Sale): string[] {
  return [...receiptKeysOf(sale), ...sale.items.map(({ sku }) => stockKey(sku))];
}

/** Sells all the items or none. `changes` is what to store, and is empty for a repeat. */
export function decideSale(sale: Sale, stored: Stored): { answer: Answer; changes: Entry[] } {
  const standing = standingOf(sale, stored);
  if (!standing.isNew) return { answer: standing.answer, changes: [] };

  const settle = (answer: Answer, levels: Level[] = []) => ({
    answer,
    changes: [...standing.receipt(answer), ...entriesOf(levels)],
  });

  const levels: Level[] = [];
  for (const { sku, quantity } of sale.items) {
    const stock = readStock(sku, stored.value(stockKey(sku)));
    if (stock === undefined) return settle(unknownSku(sku));
    if (stock < quantity) {
      const message = `${JSON.stringify(sku)} has ${stock} in stock, and the order is for ${quantity}`;
      return settle(refusal(409, "OUT_OF_STOCK", message));
    }
    levels.push({ sku, stock: stock - quantity });
  }
  return settle({ status: 200, body: { ...sale.name, levels } }, levels);
}
