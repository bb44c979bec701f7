import { type Lease, type Path, path } from "lockstile";
import type { Answer } from "./answers.js";
import { answerRepeat, carryOut, type Decision, skuLock } from "./decision.js";
import type { Restock } from "./input.js";
import {
  entriesOf,
  readReceipt,
  readStock,
  restockKey,
  SKUS_KEY,
  type Stored,
  stockKey,
  writeAll,
} from "./records.js";

export function restockLockKeys({ restockId, items }: Restock): Path[] {
  return [path("restock", restockId), ...items.map(({ sku }) => skuLock(sku))];
}

export function restockReadKeys({ restockId, items }: Restock): string[] {
  return [restockKey(restockId), ...items.map(({ sku }) => stockKey(sku))];
}

function decideRestock({ restockId, items }: Restock, stored: Stored): Decision {
  const key = restockKey(restockId);
  const first = readReceipt(key, stored.value(key));
  if (first) return { answer: answerRepeat(first, items), writes: [] };

  const levels = items.map(({ sku, quantity }) => ({
    sku,
    stock: (readStock(sku, stored.value(stockKey(sku))) ?? 0) + quantity,
  }));
  const answer = { status: 200, body: { restockId, levels } };
  return {
    answer,
    writes: [
      ["SADD", SKUS_KEY, ...items.map(({ sku }) => sku)],
      ...writeAll(entriesOf(key, { items, answer }, levels)),
    ],
  };
}

/** Needs a lease on `restockLockKeys` that read `restockReadKeys`. */
export function addStock(restock: Restock, lease: Lease): Promise<Answer> {
  return carryOut(decideRestock(restock, lease), lease);
}
