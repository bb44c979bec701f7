import { field, type Locks } from "lockstile";

declare const locks: Locks;
declare const closesAt: Date;
type Bid = { id: string; lot: string; at: Date };
type Order = { id: string; sku: string; lines: readonly { count: number }[]; note?: string };

// @ts-expect-error The work gets the date as a string.
locks.transaction({ name: "bid", key: (bid: Bid) => bid.lot }, (bid) => bid.at < closesAt);
// @ts-expect-error The same where the work has the annotation.
locks.transaction({ name: "bid", key: "lot" }, (bid: Bid) => bid.at < closesAt);
// @ts-expect-error The same in a batch.
locks.batch<Bid, boolean>({ name: "bid", key: "lot" }, (bids) => bids.map((bid) => bid.at < closesAt));

const bid = locks.transaction<Bid, boolean>(
  { name: "bid", key: (bid) => bid.lot },
  (bid) => new Date(bid.at) < closesAt,
);
export const isInTime: Promise<boolean> = bid({ id: "1", lot: "7", at: new Date() });

const stockOf = (order: Order) => field(`item:${order.sku}`, "stock");
const sell = locks.transaction(
  {
    name: "sell",
    key: (order: Order) => order.sku,
    read: (order) => [stockOf(order)],
    once: { id: (order) => order.id },
  },
  (order, tx) => {
    const old = tx.value(stockOf(order));
    tx.set("allowance", 1, { ttl: old === null ? "1d" : "keep" });
    // @ts-expect-error Seconds or milliseconds?
    tx.set("receipt", 1, { ttl: 60 });
    return { sold: order.lines.length };
  },
);
export const sold: Promise<{ sold: number }> = sell({ id: "1", sku: "tea", lines: [] });
// @ts-expect-error It has no id.
sell({ sku: "tea", lines: [] });
// @ts-expect-error Without an id, equal orders would be one.
locks.transaction({ name: "sell", key: "tea", once: {} }, () => 1);

const pay = locks.transaction({ name: "pay", key: "a" }, (isPaid: boolean) =>
  isPaid ? { receipt: 1 } : { id: "2" },
);
export const id: Promise<string | undefined> = pay(true).then((result) => result.id);
