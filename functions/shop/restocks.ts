import { type Lease, type Path, path } from "lockstile";
import type { Answer } from "./answers.js";
import { carryOut, type Decision, skuLock } from "./decision.js";
import type { Restock } from "./input.js";
import { receiptKeysOf, type ShopRequest, standingOf } from "./receipts.js";
import { entriesOf, readStock, restockKey, SKUS_KEY, type Stored, stockKey, writeAll } from "./records.js";

export function restockLockKeys({ restockId, items }: Restock): Path[] {
  return [path("restock", restockId), ...items.map(({ sku }) => skuLock(sku))];
}

const requestOf = ({ restockId, items, caller }: Restock): ShopRequest => ({
  receiptKey: restockKey(restockId),
  caller,
  items,
});

export function restockReadKeys(restock: Restock): string[] {
  return [...receiptKeysOf(requestOf(restock)), ...restock.items.map(({ sku }) => stockKey(sku))];
}

function decideRestock(restock: Restock, stored: Stored): Decision {
  const standing = standingOf(requestOf(restock), stored);
  if (!standing.isNew) return { answer: standing.answer, writes: [] };

  const { restockId, items } = restock;
  const levels = items.map(({ sku, quantity }) => ({
    sku,
    stock: (readStock(sku, stored.value(stockKey(sku))) ?? 0) + quantity,
  }));
  const answer = { status: 200, body: { restockId, levels } };
  return {
    answer,
    writes: [
      ["SADD", SKUS_KEY, ...items.map(({ sku }) => sku)],
      ...writeAll([...standing.receipt(answer), ...entriesOf(levels)]),
    ],
  };
}

/** Needs a lease on `restockLockKeys` that read `restockReadKeys`. */
export function addStock(restock: Restock, lease: Lease): Promise<Answer> {
  return carryOut(decideRestock(restock, lease), lease);
}
