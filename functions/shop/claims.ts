// The flash sale: each customer may claim one unit of a SKU.
import type { Command, Locks } from "lockstile";
import type { Answer } from "./answers.js";
import { skuLock } from "./decision.js";
import type { Claim } from "./input.js";
import { claimKey, type Stored, writeAll } from "./records.js";
import { decideSale, type Sale, saleReadKeys } from "./sales.js";

export const saleOfClaim = ({ customerId, sku }: Claim): Sale => ({
  receiptKey: claimKey(sku, customerId),
  name: { customerId },
  items: [{ sku, quantity: 1 }],
});

/** Decides the claims in order. Each sees what those before it changed, so a repeat finds its receipt. */
export function decideClaims(
  claims: readonly Claim[],
  stored: Stored,
): { results: (Answer | Error)[]; writes: Command[] } {
  const changed = new Map<string, string>();
  const current: Stored = { value: (key) => changed.get(key) ?? stored.value(key) };
  const results = claims.map((claim) => {
    try {
      const { answer, changes } = decideSale(saleOfClaim(claim), current);
      for (const [key, value] of changes) changed.set(key, value);
      return answer;
    } catch (error) {
      // One damaged receipt fails its own customer, and not the whole batch.
      return error as Error;
    }
  });
  return { results, writes: writeAll([...changed]) };
}

/** Returns the function that makes one claim. It takes the SKU's own lock, so orders and restocks wait their turn. */
export const createFlashSale = (locks: Locks) =>
  locks.batch(
    {
      name: "flash-sale",
      label: "flash-sale",
      key: ({ sku }: Claim) => skuLock(sku),
      read: (claim) => saleReadKeys(saleOfClaim(claim)),
    },
    decideClaims,
  );
