// Holds what callers were told against what the surviving primary has.
import { isLockError } from "lockstile";
import { ITEMS, insist, key } from "./sale.js";

export const DAMAGE = {
  lostOrders: "confirmed orders lost",
  soldTwice: "units sold twice",
  writtenTwice: "orders written twice",
  deniedWrites: "orders written, but told that they were not",
  twoHolders: "two holders at once",
  lostLeases: "leases lost under their holders",
  ranTwice: "`once` started again",
  changedResults: "`once` gave another result, or none",
  lostSeats: "reservations lost",
  reservedTwice: "seats reserved twice",
  untypedErrors: "errors that are no LockError",
};

const AT_A_TIME = 10;

function repeated(values) {
  const seen = new Set();
  return values.filter((value) => seen.size === seen.add(value).size);
}

async function forAll(items, check) {
  for (let at = 0; at < items.length; at += AT_A_TIME) {
    await Promise.all(items.slice(at, at + AT_A_TIME).map(check));
  }
}

/** An order's result is the number of its unit, which is its place in the item's list. */
async function auditOrders(calls, admin) {
  const lists = {};
  for (const item of ITEMS) lists[item] = await admin.lrange(key(item, "orders"), 0, -1);
  const orders = calls.filter(({ kind }) => ITEMS.includes(kind));
  const confirmed = orders.filter(({ error }) => !error);
  const denied = orders.filter(({ error }) => error && error.applied !== "unknown");
  const names = (some) => some.map(({ order, error }) => (error ? `${order} (${error})` : order));
  return {
    lostOrders: names(confirmed.filter(({ kind, order, result }) => lists[kind][result - 1] !== order)),
    soldTwice: repeated(confirmed.map(({ kind, result }) => `${kind} ${result}`)),
    writtenTwice: repeated(Object.values(lists).flat()),
    deniedWrites: names(denied.filter(({ kind, order }) => lists[kind].includes(order))),
  };
}

async function auditPayments(sale, locks) {
  const firstResults = new Map(sale.receipts.toReversed().map(({ id, charge }) => [id, charge]));
  await forAll([...firstResults.keys()], (id) =>
    // A rollback can bring back the lease in place of the result.
    insist(() => sale.pay(locks, id)).catch((error) => sale.receipts.push({ id, charge: String(error) })),
  );
  const changed = sale.receipts.filter(({ id, charge }) => charge !== firstResults.get(id));
  return { ranTwice: repeated(sale.charges), changedResults: changed.map(({ id }) => id) };
}

async function auditSeats(sale, locks) {
  const lostSeats = [];
  await forAll([...sale.seats], async ({ seat, order, token }) => {
    const kept = await insist(() => locks.reservation(key("seat", seat), order).extend("1h")).catch(
      (error) => (isLockError(error, "LOCK_LOST") ? undefined : Promise.reject(error)),
    );
    if (kept?.token !== token) lostSeats.push(seat);
    await insist(() => sale.reserve(locks, seat, "latecomer"));
  });
  return { lostSeats, reservedTwice: repeated(sale.seats.map(({ seat }) => seat)) };
}

/** Resolves to the cases of each kind of `DAMAGE`. `locks` and `admin` reach the surviving primary. */
export async function audit(sale, { locks, admin, holdErrors }) {
  const errors = [...sale.calls.flatMap(({ error }) => error ?? []), ...holdErrors];
  return {
    ...(await auditOrders(sale.calls, admin)),
    ...(await auditPayments(sale, locks)),
    ...(await auditSeats(sale, locks)),
    twoHolders: sale.overlaps,
    lostLeases: errors.filter((error) => isLockError(error, "LOCK_LOST")).map(String),
    untypedErrors: errors.filter((error) => !isLockError(error)).map(String),
  };
}
