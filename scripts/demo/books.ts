import type { Sale } from "./sale.js";

export interface Books {
  sold: number;
  refused: number;
  left: number;
  oversold: number;
  /** Every unit is either sold or left, nobody was refused while there was stock, and no answer changed. */
  balanced: boolean;
}

export function booksOf({ stock, left, outcomes }: Sale): Books {
  const sold = outcomes.filter((outcome) => outcome.sold).length;
  return {
    sold,
    refused: outcomes.length - sold,
    left,
    oversold: Math.max(0, sold - stock),
    balanced:
      sold + left === stock &&
      sold === Math.min(stock, outcomes.length) &&
      !outcomes.some((outcome) => outcome.isContradicted),
  };
}
