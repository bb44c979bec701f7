// The batches of both releases share a name and a key. They take turns, and each serves its own callers.
import { describe, expect, test } from "vitest";
import { inLine } from "../support/queue.js";
import { useStore } from "../support/store.js";
import { useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store);
const OPTIONS = { name: "sell", key: "tea", read: ["stock"] };
/** The old release knows no `captures`. */
const optionsOf = (seller) => (seller === "old" ? OPTIONS : { ...OPTIONS, captures: [] });

// A seller resolves to the order that it has served and whether that got a unit, and lists what it ships.
const shipping = (seller, order) => ["RPUSH", "shipped", `${order} by ${seller}`];

const byBatch = (seller) =>
  releases[seller].connect().batch(optionsOf(seller), (orders, lease) => {
    const left = Number(lease.value("stock"));
    const sold = orders.slice(0, left);
    return {
      results: orders.map((order, at) => ({ order, sold: at < left })),
      writes: [["SET", "stock", left - sold.length], ...sold.map((order) => shipping(seller, order))],
    };
  });

const byTransaction = (seller) =>
  releases[seller].connect().transaction(optionsOf(seller), (order, tx) => {
    const left = Number(tx.value("stock"));
    if (!left) return { order, sold: false };
    tx.set("stock", left - 1);
    tx.write(shipping(seller, order));
    return { order, sold: true };
  });

const shipped = () => store.redis.lrange("shipped", 0, -1);

describe.each([
  ["batch", byBatch],
  ["transaction", byTransaction],
])("an old %s and a new one", (_, connect) => {
  test.each([
    { line: "old old new old new", turns: [0, 1, 3, 2, 4] },
    { line: "new old old new old", turns: [0, 3, 1, 2, 4] },
  ])("in the line $line, each order is served once, by its own release", async ({ line, turns }) => {
    await store.redis.set("stock", 10);
    const sellers = line.split(" ");
    const calls = sellers.map((seller, order) => () => connect(seller)(order));
    expect(await inLine(store, "tea", calls)).toEqual(sellers.map((_, order) => ({ order, sold: true })));
    expect(await shipped()).toEqual(turns.map((order) => `${order} by ${sellers[order]}`));
    expect(await store.redis.get("stock")).toBe("5");
  });

  test("a crowd on both sells each unit once, and ships what its buyers were told", async () => {
    await store.redis.set("stock", 100);
    const toldSold = [];
    const buyers = Array.from({ length: 12 }, async (_, buyer) => {
      const seller = buyer % 2 ? "old" : "new";
      const sell = connect(seller);
      for (let round = 0; round < 10; round++) {
        const { order, sold } = await sell(`${buyer}.${round}`);
        expect(order).toBe(`${buyer}.${round}`);
        if (sold) toldSold.push(`${order} by ${seller}`);
      }
    });
    await Promise.all(buyers);
    expect([toldSold.length, await store.redis.get("stock")]).toEqual([100, "0"]);
    expect((await shipped()).sort()).toEqual(toldSold.sort());
  });

  test("the inputs of an old holder who loses its lock are not taken up by the new code", async () => {
    await store.redis.set("stock", 10);
    const losing = releases.old.connect().batch(OPTIONS, async (orders) => {
      await releases.new.locks.forceRelease("tea");
      return { results: orders, writes: orders.map((order) => shipping("old", order)) };
    });
    const calls = [() => losing(0), () => losing(1), () => connect("new")(2), () => connect("new")(3)];
    const lost = { code: "LOCK_BATCH_FAILED", applied: "unknown" };
    expect(await inLine(store, "tea", calls)).toMatchObject([lost, lost, { sold: true }, { sold: true }]);
    expect(await shipped()).toEqual(["2 by new", "3 by new"]);
  });
});
