import { type Command, type Lease, type Path, path } from "lockstile";
import { type Answer, refusal } from "./answers.js";
import type { Item } from "./input.js";
import type { Receipt } from "./records.js";

/** Locking it keeps out everyone who locks a SKU. */
export const WAREHOUSE: Path = path("warehouse");
export const skuLock = (sku: string): Path => path(...WAREHOUSE.segments, sku);

export interface Decision {
  answer: Answer;
  writes: Command[];
}

/** An id that has a receipt gets the same answer again, unless it comes with other items. */
export function answerRepeat(first: Receipt, items: Item[]): Answer {
  const same =
    first.items.length === items.length &&
    first.items.every(({ sku, quantity }, at) => sku === items[at]?.sku && quantity === items[at].quantity);
  return same ? first.answer : refusal(422, "ID_REUSED", "This id was already used for other items");
}

export async function carryOut({ answer, writes }: Decision, lease: Lease): Promise<Answer> {
  if (writes.length) await lease.commit(writes, { release: true });
  return answer;
}
