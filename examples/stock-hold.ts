// Holds a quantity for ten minutes, after which others can buy it again. Expiry runs no code, so it could not put
// units back. So the stock still counts the held units, and the holds are in one JSON key that each call prunes.
//
// Take `user` from the session. Restock with a plain INCRBY.
import type { Locks, Transaction } from "lockstile";

type Buyer = { user: string; sku: string };
type Wish = Buyer & { quantity: number };
type Hold = { user: string; quantity: number; until: number };
declare const locks: Locks;

const HOLD = 10 * 60_000;

const stockOf = ({ sku }: Buyer) => `stock:${sku}`;
const holdsOf = ({ sku }: Buyer) => `holds:${sku}`;
const ofItem = { key: (buyer: Buyer) => buyer.sku, read: (buyer: Buyer) => [stockOf(buyer), holdsOf(buyer)] };

/** The holds that have not ended, and the units that others leave for this buyer. */
function look(buyer: Buyer, tx: Transaction) {
  const now = Date.now();
  const stored: Hold[] = JSON.parse(tx.value(holdsOf(buyer)) ?? "[]");
  const holds = stored.filter(({ until }) => until > now);
  const others = holds.filter(({ user }) => user !== buyer.user);
  const stock = Number(tx.value(stockOf(buyer)));
  const available = others.reduce((left, { quantity }) => left - quantity, stock);
  return { own: holds.find(({ user }) => user === buyer.user), others, stock, available };
}

function save(buyer: Buyer, holds: Hold[], tx: Transaction) {
  if (holds.length) tx.set(holdsOf(buyer), JSON.stringify(holds), { ttl: `${HOLD}ms` });
  else tx.delete(holdsOf(buyer));
}

function checkQuantity({ quantity }: Wish, least: number) {
  if (Number.isSafeInteger(quantity) && quantity >= least) return;
  throw Object.assign(new RangeError(`A quantity must be a whole number from ${least}`), { statusCode: 400 });
}

/** Sets what the buyer holds, so a repeat holds no more. 0 cancels. A change does not restart the ten minutes. */
export const hold = locks.transaction({ name: "hold-stock", ...ofItem }, (wish: Wish, tx) => {
  checkQuantity(wish, 0);
  const { user, quantity } = wish;
  const { own, others, available } = look(wish, tx);
  if (quantity > 0 && !(quantity <= available)) return { held: own?.quantity ?? 0 };
  const until = own?.until ?? Date.now() + HOLD;
  save(wish, quantity ? [...others, { user, quantity, until }] : others, tx);
  return { held: quantity };
});

/** Ends the buyer's hold. One whose hold is over still gets the units if nobody else holds them. */
export const buy = locks.transaction(
  {
    name: "buy-stock",
    ...ofItem,
    once: { id: (order: Wish & { id: string }) => order.id, caller: (order) => order.user },
  },
  (order, tx) => {
    checkQuantity(order, 1);
    const { others, stock, available } = look(order, tx);
    if (!(order.quantity <= available)) return { sold: false };
    tx.set(stockOf(order), stock - order.quantity);
    save(order, others, tx);
    return { sold: true };
  },
);
