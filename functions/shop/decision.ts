import { type Command, type Lease, type Path, path } from "lockstile";
import type { Answer } from "./answers.js";

/** Locking it keeps out everyone who locks a SKU. */
export const WAREHOUSE: Path = path("warehouse");
export const skuLock = (sku: string): Path => path(...WAREHOUSE.segments, sku);

export interface Decision {
  answer: Answer;
  writes: Command[];
}

export async function carryOut({ answer, writes }: Decision, lease: Lease): Promise<Answer> {
  if (writes.length) await lease.commit(writes, { release: true });
  return answer;
}
