// Holds seats for ten minutes while the buyer pays. A hold is a key for each seat and one for the buyer's cart,
// which expire by themselves. Take `user` from the session, and check that the seats exist.
//
// No call has `once`, which would go on answering "held" after the hold has ended. Each is safe to repeat as it is.
import type { Locks, Transaction } from "lockstile";

type Buyer = { user: string; show: string };
type Choice = Buyer & { seats: string[] };
type Payment = Choice & { paymentId: string };
/** `paymentId` is there while a payment is open. */
type Cart = { seats: string[]; until: number; paymentId?: string };
/** `receipt` is there once it is sold. */
type Seat = { user: string; receipt?: string };

declare const locks: Locks;
/** Resolves to `null` for a declined card, and rejects if the outcome is unknown. One key always gets one answer. */
declare function charge(choice: Choice, options: { idempotencyKey: string }): Promise<string | null>;

const HOLD = 10 * 60_000;
/** How long an open payment keeps its seats. Your provider must remember an idempotency key for as long. */
const OPEN_PAYMENT = 24 * 60 * 60_000;

const cartKey = ({ show, user }: Buyer) => `cart:${encodeURIComponent(show)}:${user}`;
const seatKey = ({ show }: Buyer, seat: string) => `seat:${encodeURIComponent(show)}:${seat}`;
const ofChoice = {
  key: (choice: Choice) => choice.show,
  read: (choice: Choice) => [cartKey(choice), ...choice.seats.map((seat) => seatKey(choice, seat))],
};

const refusal = (statusCode: number, message: string) => Object.assign(new Error(message), { statusCode });
const cartOf = (buyer: Buyer, tx: Transaction): Cart | null => JSON.parse(tx.value(cartKey(buyer)) ?? "null");
const seatsOf = (choice: Choice, tx: Transaction): (Seat | null)[] =>
  choice.seats.map((seat) => JSON.parse(tx.value(seatKey(choice, seat)) ?? "null"));

function save(buyer: Buyer, cart: Cart, tx: Transaction) {
  const ms = cart.paymentId ? OPEN_PAYMENT : Math.max(1, cart.until - Date.now());
  tx.set(cartKey(buyer), JSON.stringify(cart), { ttl: `${ms}ms` });
  // The seats outlast the cart by a second, so those that a cart lists are always still its own.
  for (const seat of cart.seats) {
    tx.set(seatKey(buyer, seat), JSON.stringify({ user: buyer.user }), { ttl: `${ms + 1000}ms` });
  }
}

/** The receipt, if this buyer has bought all these seats with one payment. */
function receiptOf(choice: Choice, tx: Transaction) {
  const seats = seatsOf(choice, tx);
  const receipt = seats[0]?.receipt;
  return seats.every((seat) => seat?.user === choice.user && seat.receipt === receipt) ? receipt : undefined;
}

/** Holds exactly these seats, in place of any that the buyer held. A change does not restart the ten minutes. */
export const hold = locks.transaction({ name: "hold-seats", ...ofChoice }, (choice, tx) => {
  const cart = cartOf(choice, tx);
  if (cart?.paymentId) throw refusal(409, "These seats are being paid for");
  if (seatsOf(choice, tx).some((seat) => seat && (seat.user !== choice.user || seat.receipt))) {
    throw refusal(409, "A seat is taken");
  }
  for (const seat of cart?.seats ?? []) tx.delete(seatKey(choice, seat));
  if (!choice.seats.length) {
    tx.delete(cartKey(choice));
    return null;
  }
  const until = cart && cart.until > Date.now() ? cart.until : Date.now() + HOLD;
  const held = { seats: [...new Set(choice.seats)].sort(), until };
  save(choice, held, tx);
  return held;
});

export const cancel = (buyer: Buyer) => hold({ ...buyer, seats: [] });

export const showCart = locks.transaction(
  { name: "show-cart", key: (buyer: Buyer) => buyer.show, read: (buyer) => [cartKey(buyer)] },
  cartOf,
);

const openPayment = locks.transaction({ name: "open-payment", ...ofChoice }, (payment: Payment, tx) => {
  const receipt = receiptOf(payment, tx);
  if (receipt) return { receipt };
  const cart = cartOf(payment, tx);
  if (!cart) throw refusal(410, "The hold is over");
  if (JSON.stringify(cart.seats) !== JSON.stringify(payment.seats))
    throw refusal(409, "Other seats are held");
  // A repeat joins the open payment, so the provider sees one idempotency key.
  const paymentId = cart.paymentId ?? payment.paymentId;
  save(payment, { ...cart, paymentId }, tx);
  return { paymentId };
});

const closePayment = locks.transaction(
  { name: "close-payment", ...ofChoice },
  ({ receipt, ...payment }: Payment & { receipt: string | null }, tx) => {
    const cart = cartOf(payment, tx);
    if (cart?.paymentId !== payment.paymentId) {
      // A repeat has closed it, unless it stayed open for too long.
      if (receipt && receiptOf(payment, tx) !== receipt)
        throw new Error(`Refund ${receipt}: its seats are gone`);
    } else if (receipt) {
      const sold = JSON.stringify({ user: payment.user, receipt });
      for (const seat of cart.seats) tx.set(seatKey(payment, seat), sold, { ttl: "none" });
      tx.delete(cartKey(payment));
    } else {
      save(payment, { seats: cart.seats, until: cart.until }, tx);
    }
  },
);

/**
 * Pays for the seats that the buyer was shown. After a declined card the hold goes on, and can be changed.
 * After an error with no 4xx status the card may have been charged, and the seats stay held. Call it again within a
 * day, from a queue or the provider's webhook if the buyer has left.
 */
export async function pay({ user, show, seats }: Choice) {
  const choice = { user, show, seats: [...new Set(seats)].sort() };
  const opened = await openPayment({ ...choice, paymentId: crypto.randomUUID() });
  if ("receipt" in opened) return opened;
  const receipt = await charge(choice, { idempotencyKey: opened.paymentId });
  await closePayment({ ...choice, paymentId: opened.paymentId, receipt });
  if (!receipt) throw refusal(402, "The card was declined");
  return { receipt };
}
