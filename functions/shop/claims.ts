// The flash sale: each customer may claim one unit of a SKU.
import type { Locks, Transaction } from "lockstile";
import type { Answer } from "./answers.js";
import { skuLock } from "./decision.js";
import type { Claim } from "./input.js";
import { claimKey } from "./records.js";
import { decideSale, type Sale, saleReadKeys } from "./sales.js";

export const saleOfClaim = ({ customerId, sku, caller }: Claim): Sale => ({
  receiptKey: claimKey(sku, customerId),
  caller,
  isPersonal: true,
  name: { customerId },
  items: [{ sku, quantity: 1 }],
});

/** `tx` shows what the claims before this one have set, so a repeat in the same batch finds its receipt. */
export function decideClaim(claim: Claim, tx: Pick<Transaction, "value" | "set">): Answer {
  const { answer, changes } = decideSale(saleOfClaim(claim), tx);
  for (const [key, value] of changes) tx.set(key, value);
  return answer;
}

/** Returns the function that makes one claim. It takes the SKU's own lock, so orders and restocks wait their turn. */
export const createFlashSale = (locks: Locks) =>
  locks.transaction(
    {
      name: "flash-sale",
      label: "flash-sale",
      key: ({ sku }: Claim) => skuLock(sku),
      read: (claim) => saleReadKeys(saleOfClaim(claim)),
    },
    decideClaim,
  );
