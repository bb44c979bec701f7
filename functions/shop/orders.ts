import { type Lease, type Path, path } from "lockstile";
import type { Answer } from "./answers.js";
import { carryOut, type Decision, skuLock } from "./decision.js";
import type { Order } from "./input.js";
import { orderKey, type Stored, writeAll } from "./records.js";
import { decideSale, type Sale, saleReadKeys } from "./sales.js";

export const saleOfOrder = ({ orderId, items, caller }: Order): Sale => ({
  receiptKey: orderKey(orderId),
  caller,
  name: { orderId },
  items,
});

/** The id is locked too: two orders with one id and different SKUs would otherwise not meet. */
export function orderLockKeys({ orderId, items }: Order): Path[] {
  return [path("order", orderId), ...items.map(({ sku }) => skuLock(sku))];
}

export const orderReadKeys = (order: Order): string[] => saleReadKeys(saleOfOrder(order));

export function decideOrder(order: Order, stored: Stored): Decision {
  const { answer, changes } = decideSale(saleOfOrder(order), stored);
  return { answer, writes: writeAll(changes) };
}

/** Needs a lease on `orderLockKeys` that read `orderReadKeys`. */
export function placeOrder(order: Order, lease: Lease): Promise<Answer> {
  return carryOut(decideOrder(order, lease), lease);
}
