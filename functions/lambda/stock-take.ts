import type { ScheduledEvent } from "aws-lambda";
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

// A tick that has been counted gets its first answer. One that was busy, failed or was killed is counted by its retry.
export const handler = withLock(
  {
    locks,
    key: WAREHOUSE,
    // A count that somebody asks for by hand has no scheduled time, and is always taken.
    once: {
      name: "stock-take",
      id: (tick: Partial<ScheduledEvent>) => tick.time ?? crypto.randomUUID(),
      keep: "1d",
    },
  },
  async (_tick, { lease }) => {
    const levels = await readLevels();
    const takenAt = new Date().toISOString();
    await lease.commit([["SET", STOCK_TAKE_KEY, JSON.stringify({ takenAt, levels })]]);
    return { takenAt, skus: levels.length, units: levels.reduce((sum, { stock }) => sum + stock, 0) };
  },
);
