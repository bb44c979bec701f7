import type { Redis } from "@upstash/redis";
import type { Stored } from "../../functions/shop/records.js";

/** For the shops that show what goes wrong without Lockstile: an ordinary read in place of a lease's. */
export async function readPlainly(redis: Redis, keys: string[]): Promise<Stored> {
  const values = await redis.mget<(string | null)[]>(keys);
  return { value: (key) => values[keys.indexOf(key as string)] ?? null };
}
