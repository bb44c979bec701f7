// Buys all the items of a cart, or none. Two carts with the same items in opposite orders cannot deadlock.
//
// Take `user` from the session. The client makes a new `id` for each check-out, and sends the same one when it retries.
import type { Command, Locks } from "lockstile";

declare const locks: Locks;

/** The cart maps each SKU to its quantity. A repeat gets the first answer, and buys nothing more. */
export async function buy(user: string, id: string, cart: Map<string, number>) {
  if (![...cart.values()].every((quantity) => Number.isInteger(quantity) && quantity > 0)) {
    throw new RangeError("A quantity must be a positive integer");
  }
  const skus = [...cart.keys()];
  const request = { name: "buy", id, caller: user, fingerprint: Object.fromEntries(cart) };
  return locks.once(skus, { ...request, read: skus.map((sku) => `stock:${sku}`) }, async (lease) => {
    const writes: Command[] = [];
    for (const [sku, quantity] of cart) {
      const left = Number(lease.value(`stock:${sku}`)) - quantity;
      if (left < 0) return false;
      writes.push(["SET", `stock:${sku}`, left]);
    }
    await lease.commit(writes);
    return true;
  });
}
