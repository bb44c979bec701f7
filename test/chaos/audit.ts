import { isDeepStrictEqual } from "node:util";
import { stockKey } from "../../functions/shop/records.js";
import { sum } from "../../scripts/statistics.js";
import { isReceiptKey, saleOf } from "./orders.js";

/** One MSET of the shop: the receipts in the order in which they were decided, and the stock that it leaves. */
function partsOf(words) {
  const entries = words.flatMap((key, at) => (at % 2 ? [] : [[key, words[at + 1]]]));
  return {
    receipts: entries.flatMap(([key, value]) => (isReceiptKey(key) ? { key, ...JSON.parse(value) } : [])),
    levels: entries.flatMap(([key, value]) => (key.startsWith(stockKey("")) ? [[key, Number(value)]] : [])),
  };
}

/** Follows the stock through Redis's log, which also shows damage that a later write covered up. */
function replay(opening, history) {
  const stock = new Map(Object.entries(opening).map(([sku, count]) => [stockKey(sku), count]));
  const written = new Set();
  const found = { lostUpdates: 0, writtenTwice: 0, negativeWrites: 0, misjudged: 0, largestBatch: 0 };

  for (const [name, ...words] of history) {
    if (name.toUpperCase() !== "MSET") continue;
    const { receipts, levels } = partsOf(words);
    const repeats = receipts.filter(({ key }) => written.has(key)).length;
    const due = new Map();
    const left = (sku) => due.get(stockKey(sku)) ?? stock.get(stockKey(sku));
    for (const { key, items, answer } of receipts) {
      const inStock = items.every(({ sku, quantity }) => left(sku) >= quantity);
      if (answer.status === 200)
        for (const { sku, quantity } of items) due.set(stockKey(sku), left(sku) - quantity);
      const isTrue = answer.body.levels?.every(({ sku, stock }) => stock === left(sku)) ?? !inStock;
      found.misjudged += Number(!isTrue && !written.has(key));
      written.add(key);
    }

    let stale = false;
    for (const [key, level] of levels) {
      // A resend that finds its own level still there erases nothing.
      const harmless = repeats > 0 && level === stock.get(key);
      stale ||= !harmless && level > due.get(key);
      found.negativeWrites += Number(level < 0);
      stock.set(key, level);
    }
    found.lostUpdates += Number(stale);
    found.writtenTwice += repeats;
    found.largestBatch = Math.max(found.largestBatch, receipts.length);
  }
  return found;
}

/**
 * Compares what customers were told (`answers`) with what Redis holds at the end (`books`, by key) and with
 * every write that it applied (`history`). It trusts nothing that a seller or a lock says about itself.
 */
export function audit({ opening, answers, books, history }) {
  const told = answers.map(({ order, answer }) => ({ ...saleOf(order), answer }));
  const salesWhere = (test) => [
    ...new Map(told.filter(test).map((sale) => [sale.receiptKey, sale])).values(),
  ];
  const storedAnswer = (receiptKey) => JSON.parse(books.get(receiptKey) ?? "{}").answer;

  const sold = salesWhere(({ answer }) => answer.status === 200);
  const soldItems = sold.flatMap(({ items }) => items);
  const levels = Object.entries(opening).map(([sku, count]) => ({
    due: count - sum(soldItems.filter((item) => item.sku === sku).map(({ quantity }) => quantity)),
    stored: Number(books.get(stockKey(sku))),
  }));

  // A claim that is refused leaves no receipt. Stock only falls, so none may be left of what it was refused.
  const leavesReceipt = ({ isPersonal, answer }) => !isPersonal || answer.status === 200;
  const refusedInStock = salesWhere(
    (sale) => !leavesReceipt(sale) && Number(books.get(stockKey(sale.items[0].sku))) > 0,
  );
  const replayed = replay(opening, history);

  return {
    sold: sold.length,
    soldOut: salesWhere(({ answer }) => answer.body.code === "OUT_OF_STOCK").length,
    ...replayed,
    misjudged: replayed.misjudged + refusedInStock.length,
    lostOrders: salesWhere(
      (sale) => leavesReceipt(sale) && !isDeepStrictEqual(storedAnswer(sale.receiptKey), sale.answer),
    ).length,
    unitsAdrift: sum(levels.map(({ due, stored }) => Math.abs(stored - due))),
    unitsOversold: sum(levels.map(({ due }) => Math.max(0, -due))),
  };
}
