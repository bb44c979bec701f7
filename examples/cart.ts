// Buys all the items of a cart, or none. Two carts with the same items in opposite orders cannot deadlock.
import type { Command, Locks } from "lockstile";

declare const locks: Locks;

/** The cart maps each SKU to its quantity. */
export async function buy(cart: Map<string, number>) {
  if (![...cart.values()].every((quantity) => Number.isInteger(quantity) && quantity > 0)) {
    throw new RangeError("A quantity must be a positive integer");
  }
  const skus = [...cart.keys()];
  return locks.run(skus, { read: skus.map((sku) => `stock:${sku}`) }, async (lease) => {
    const writes: Command[] = [];
    for (const [sku, quantity] of cart) {
      const left = Number(lease.value(`stock:${sku}`)) - quantity;
      if (left < 0) return false;
      writes.push(["SET", `stock:${sku}`, left]);
    }
    await lease.commit(writes, { release: true });
    return true;
  });
}
