// A reservation keeps the seats for ten minutes, and a double click on "reserve" does not restart them.
// `once` gives a repeated "pay" the first receipt. Take the cart's id from the buyer's session.
//
// A declined card keeps the hold, so the buyer can try again. Some payment providers repeat a decline for the
// same idempotency key. With those, count the cart's declines and add the count to that key.
import { isLockError, type Locks, type StepLease } from "lockstile";

type Cart = { id: string; seats: string[] };
declare const locks: Locks;
/** Throws if the card is declined. */
declare function charge(cart: Cart, options: { idempotencyKey: string }): Promise<{ receipt: string }>;

const holdOf = (cart: Cart) => locks.reservation(cart.seats, cart.id);
const ownerKeys = (cart: Cart) => cart.seats.map((seat) => `owner:${seat}`);

async function refuseSoldSeats(cart: Cart, lease: StepLease) {
  if (lease.values.every((owner) => owner === null || owner === cart.id)) return;
  await lease.release();
  throw new Error("A seat is already sold");
}

/** Rejects with LockBusyError while another cart holds one of the seats. */
export async function reserve(cart: Cart) {
  const { timeLeft } = await holdOf(cart).take({ for: "10m" });
  await holdOf(cart).run({ read: ownerKeys(cart) }, (lease) => refuseSoldSeats(cart, lease));
  return { timeLeft };
}

/** Rejects with LockLostError (410), and charges nothing, if the hold is over. */
export async function pay(cart: Cart) {
  const options = { keep: "1d", wait: "20s", fingerprint: JSON.stringify(cart.seats.toSorted()) } as const;
  const payment = await locks.once(`pay:${cart.id}`, options, () =>
    holdOf(cart).run({ read: ownerKeys(cart) }, async (lease) => {
      await refuseSoldSeats(cart, lease);
      const payment = await charge(cart, { idempotencyKey: cart.id });
      await lease.commit(ownerKeys(cart).map((key) => ["SET", key, cart.id]));
      return payment;
    }),
  );
  // Released last, so that a retry after a crash still finds the hold.
  await holdOf(cart)
    .release()
    .catch((error) => {
      // Another step of this cart is running. The seats are sold, so the hold can be left to run out.
      if (!isLockError(error, "LOCK_BUSY")) throw error;
    });
  return payment;
}

/** Rejects with LockBusyError while the payment runs. */
export const cancel = (cart: Cart) => holdOf(cart).release();
