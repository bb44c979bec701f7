// Only calls with the same keys are served together, so all carts lock one key, and each reads its own items.
//
// Take `user` from the session. The client makes a new id for each check-out, also after it has changed a cart that
// was refused, and sends the same id when it retries.
import type { Locks } from "lockstile";

type Cart = { id: string; user: string; items: { sku: string; quantity: number }[] };
declare const locks: Locks;

const stockOf = ({ sku }: { sku: string }) => `stock:${sku}`;

/** Resolves to whether the cart got all its items. A repeat gets the first answer, and buys nothing more. */
export const checkOut = locks.transaction(
  {
    name: "check-out",
    key: "stock",
    read: (cart: Cart) => cart.items.map(stockOf),
    once: { id: (cart) => cart.id, caller: (cart) => cart.user },
  },
  (cart, tx) => {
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
    return true;
  },
);
