// Tells a repeat from a new request. Callers choose their own ids, so two of them may choose the same.
import { type Answer, refusal } from "./answers.js";
import type { Item } from "./input.js";
import { callersKey, type Entry, type Receipt, readReceipt, type Stored } from "./records.js";

/** Whoever has the Worker's secret, or invokes a function directly. Neither way says who that is. */
const UNNAMED = "unnamed";

/** An order, a claim or a restock. */
export interface ShopRequest {
  /** The first to use an id has this key. It is the only one that version 0.2.0 reads. */
  receiptKey: string;
  /** The IAM principal who sent it. */
  caller?: string | undefined;
  items: Item[];
  /** Its id names a person, who is the same whoever sends it and has no other id to try again with. */
  isPersonal?: boolean;
}

export type Standing = { isNew: false; answer: Answer } | { isNew: true; receipt(answer: Answer): Entry[] };

const ownKeyOf = ({ receiptKey, caller, isPersonal }: ShopRequest): string | undefined =>
  caller === undefined || isPersonal ? undefined : callersKey(caller, receiptKey);

export function receiptKeysOf(request: ShopRequest): string[] {
  return [request.receiptKey, ownKeyOf(request)].filter((key) => key !== undefined);
}

const reused = (how: string): Answer => refusal(422, "ID_REUSED", `This id was already used ${how}`);

function answerRepeat(first: Receipt, items: Item[]): Standing {
  const same =
    first.items.length === items.length &&
    first.items.every(({ sku, quantity }, at) => sku === items[at]?.sku && quantity === items[at].quantity);
  return { isNew: false, answer: same ? first.answer : reused("for other items") };
}

/** `stored` must have read `receiptKeysOf(request)`. */
export function standingOf(request: ShopRequest, stored: Stored): Standing {
  const { receiptKey, caller = UNNAMED, items, isPersonal } = request;
  // An order's refusal is final, so that a late duplicate cannot buy what its customer was told is sold out.
  const isFinal = ({ status }: Answer): boolean => !isPersonal || status === 200;
  const newUnder = (key: string): Standing => ({
    isNew: true,
    receipt: (answer) => (isFinal(answer) ? [[key, JSON.stringify({ items, answer, caller })]] : []),
  });

  const ownKey = ownKeyOf(request);
  const own = ownKey && readReceipt(ownKey, stored.value(ownKey));
  if (own) return answerRepeat(own, items);

  const first = readReceipt(receiptKey, stored.value(receiptKey));
  if (!first || !isFinal(first.answer)) return newUnder(receiptKey);
  // Earlier versions stored no caller.
  if (first.caller === undefined || first.caller === caller) return answerRepeat(first, items);
  if (ownKey && first.caller !== UNNAMED) return newUnder(ownKey);
  // It may be the same customer, who must not buy twice, or another, who must not be told of a sale that is not theirs.
  return { isNew: false, answer: reused("by another caller, or through another entrance") };
}
