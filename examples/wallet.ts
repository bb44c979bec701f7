// Many payers pay one merchant. Only calls with the same key are served together, so the key is the payee alone.
// No payer is overdrawn all the same, since a transaction never commits on a balance that has changed.
//
// Take `user` from the session, and `id` from the client. Top up with a plain INCRBY.
import type { Locks, Transaction } from "lockstile";

type Debit = { id: string; user: string; cents: number };
type Payment = Debit & { payee: string };
declare const locks: Locks;

const balanceOf = (account: string) => `balance:${account}`;
const once = { id: (debit: Debit) => debit.id, caller: (debit: Debit) => debit.user, keep: "7d" } as const;

function withdraw({ user, cents }: Debit, tx: Transaction) {
  if (!Number.isSafeInteger(cents) || cents < 1) {
    throw Object.assign(new RangeError("cents must be a positive integer"), { statusCode: 400 });
  }
  const left = Number(tx.value(balanceOf(user))) - cents;
  if (left >= 0) tx.set(balanceOf(user), left);
  return left >= 0;
}

/** A repeat gets the first answer, also a refusal. After a top-up, pay with a new id. */
export const pay = locks.transaction(
  {
    name: "pay",
    key: (payment: Payment) => payment.payee,
    read: (payment) => [balanceOf(payment.user), balanceOf(payment.payee)],
    once,
  },
  (payment, tx) => {
    if (!withdraw(payment, tx)) return { paid: false };
    tx.set(balanceOf(payment.payee), Number(tx.value(balanceOf(payment.payee))) + payment.cents);
    return { paid: true };
  },
);

/**
 * Under the merchant's key, so it takes turns with the payments. Under any other, it would keep finding that the
 * balance has changed. A job of yours sends each entry of `payouts` to the bank, with its user and id as the
 * idempotency key.
 */
export const payOut = locks.transaction(
  { name: "pay-out", key: (payout: Debit) => payout.user, read: (payout) => [balanceOf(payout.user)], once },
  (payout, tx) => {
    if (!withdraw(payout, tx)) return { paid: false };
    tx.write(["RPUSH", "payouts", JSON.stringify(payout)]);
    return { paid: true };
  },
);
