import type { Redis } from "@upstash/redis";
import { STAGE_KEY } from "../../functions/shop/records.js";
import { UsageError } from "./command.js";

/** Two stages on one database would sell each other's stock. */
export async function claimDatabase(redis: Redis, stage: string): Promise<void> {
  // One script, so that a replica which lags cannot answer the GET.
  const script = 'redis.call("SET", KEYS[1], ARGV[1], "NX") return "=" .. redis.call("GET", KEYS[1])';
  const reply = await redis.eval(script, [STAGE_KEY], [stage]).catch(({ message }: Error) => {
    throw new Error(`Cannot use the database: ${message}. "npx lockstile doctor" says more`);
  });
  const owner = String(reply).slice(1);
  if (owner === stage) return;
  throw new UsageError(
    `This database holds the stock of the stage ${JSON.stringify(owner)}. Give "${stage}" its own, ` +
      `or delete the key ${STAGE_KEY} if that stage is gone`,
  );
}
