import { withLock } from "lockstile/lambda";
import { WAREHOUSE } from "../shop/decision.js";
import { type Level, notACount, readStock, SKUS_KEY, STOCK_TAKE_KEY, stockKey } from "../shop/records.js";
import { locks, redis } from "./locks.js";

const PAGE = 1000;

/** MGET does not tell a key of another type from one that is missing. */
async function toLevel(sku: string, stored: string | null | undefined): Promise<Level> {
  const stock = readStock(sku, stored);
  if (stock === undefined && (await redis.exists(stockKey(sku)))) throw notACount(sku);
  return { sku, stock: stock ?? 0 };
}

/** These plain reads are fresh, because they follow the grant on the client that took it. */
async function readLevels(): Promise<Level[]> {
  const skus = (await redis.smembers(SKUS_KEY)).sort();
  const levels: Level[] = [];
  for (let from = 0; from < skus.length; from += PAGE) {
    const page = skus.slice(from, from + PAGE);
    const stored = await redis.mget<(string | null)[]>(page.map(stockKey));
    levels.push(...(await Promise.all(page.map((sku, at) => toLevel(sku, stored[at])))));
  }
  return levels;
}

const countWarehouse = withLock({ locks, key: WAREHOUSE }, async (_tick: unknown, { lease }) => {
  const levels = await readLevels();
  const takenAt = new Date().toISOString();
  await lease.commit([["SET", STOCK_TAKE_KEY, JSON.stringify({ takenAt, levels })]], { release: true });
  return { takenAt, skus: levels.length, units: levels.reduce((sum, { stock }) => sum + stock, 0) };
});

// `minHold` goes on a key of its own. On the warehouse it would keep orders out for the ten minutes.
export const handler = withLock(
  { locks, key: "stock-take", minHold: "10m", onBusy: () => ({ skipped: true }) },
  countWarehouse,
);
