import type { Database } from "./database.js";
import { UsageError } from "./exit.js";
import type { Host, Terminal } from "./terminal.js";
import { readVariable } from "./variables.js";

/** Each kind is imported only when it is chosen, so that neither needs the other's client. */
export async function openDatabase(
  redisUrl: string | undefined,
  env: Host["env"],
  terminal: Terminal,
): Promise<Database> {
  // The same variables as `Redis.fromEnv()` reads.
  const url = readVariable(env, "UPSTASH_REDIS_REST_URL", "KV_REST_API_URL");
  const token = readVariable(env, "UPSTASH_REDIS_REST_TOKEN", "KV_REST_API_TOKEN");
  if (redisUrl === undefined && (url.value || token.value)) {
    return (await import("./rest-database.js")).openRest(url, token);
  }

  const address =
    redisUrl === undefined
      ? readVariable(env, "REDIS_URL")
      : { name: "--redis-url", value: redisUrl, untidy: false };
  if (redisUrl === undefined && !address.value) {
    throw new UsageError(
      `Set ${url.name} and ${token.name} from the Upstash console or "lockstile dev". For another Redis, set REDIS_URL.`,
    );
  }
  const database = await (await import("./tcp-database.js")).openTcp(address);
  // Many programs read this variable, so it may name a database that the user did not mean.
  if (redisUrl === undefined) terminal.tell(`Using the Redis at ${database.host}, from REDIS_URL.`);
  return database;
}
