// Only calls with the same keys are served together, so all carts lock one key, and each reads its own items.
// Other code that writes the stock must lock that key too.
//
// Make the cart's id on your server, and a new one for each purchase.
import type { Locks } from "lockstile";

type Cart = { id: string; items: { sku: string; quantity: number }[] };
declare const locks: Locks;

const stockOf = ({ sku }: { sku: string }) => `stock:${sku}`;
const receiptOf = (cart: Cart) => `bought:${cart.id}`;

/** Resolves to whether the cart got all its items. A repeat of a cart that was bought buys nothing more. */
export const checkOut = locks.transaction(
  { name: "check-out", key: "stock", read: (cart: Cart) => [receiptOf(cart), ...cart.items.map(stockOf)] },
  (cart, tx) => {
    if (!cart.id) throw new TypeError("A cart needs an id");
    if (tx.value(receiptOf(cart))) return true;
    const left = new Map<string, number>();
    for (const item of cart.items) {
      if (!Number.isInteger(item.quantity) || item.quantity < 1) {
        throw new RangeError("A quantity must be a positive integer");
      }
      const key = stockOf(item);
      left.set(key, (left.get(key) ?? Number(tx.value(key))) - item.quantity);
    }
    // Nothing is set until all is checked, because a return keeps the writes.
    if (![...left.values()].every((count) => count >= 0)) return false;
    for (const [key, count] of left) tx.set(key, count);
    tx.set(receiptOf(cart), JSON.stringify(cart.items));
    return true;
  },
);
