import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "@upstash/redis";
import { startLocalUpstash } from "lockstile/local";
import { startGopher } from "../gopher/start.js";
import { startRedisServer } from "../support/redis-server.js";

export const ON_GOPHER = process.env.TEST_ENGINE === "gopher";
const startServer = ON_GOPHER ? startGopher : startRedisServer;

/** The log is a series of arrays of strings. No value here has a CR, so lengths can be ignored. */
function parseLog(log) {
  const lines = log.split("\r\n");
  const commands = [];
  for (let at = 0; lines[at]; ) {
    const end = at + 1 + 2 * Number(lines[at].slice(1));
    commands.push(lines.slice(at + 1, end).filter((_, index) => index % 2));
    at = end;
  }
  return commands;
}

/**
 * Redis 7 behind the local Upstash. It logs each write before it answers, and never compacts the log.
 * On gopher-lua a crash falls between two scripts, because Redis cannot then log a script as one step.
 */
export async function startDatabase(parentFolder) {
  const dir = await mkdtemp(join(parentFolder, "redis-"));
  const settings = { dir, appendonly: "yes", appendfsync: "always", "auto-aof-rewrite-percentage": "0" };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
  let server = await startServer({ args });
  const { url, token, close } = await startLocalUpstash({ redisUrl: server.url });
  server.watch?.(url);
  const redis = new Redis({ url, token, automaticDeserialization: false, enableTelemetry: false });

  /** Another program may borrow the port meanwhile, and the local Upstash takes a moment to reconnect. */
  async function persist(attempt) {
    for (let triesLeft = 200; ; triesLeft--) {
      try {
        return await attempt();
      } catch (error) {
        if (!triesLeft) throw error;
        await sleep(50);
      }
    }
  }

  return {
    url,
    token,
    redis,
    async crashAndRestart(downtime) {
      await server.stop("SIGKILL");
      await sleep(downtime);
      server = await persist(() => startServer({ port: server.port, args }));
      server.watch?.(url);
      await persist(() => redis.ping());
    },
    /** Every write that Redis applied, in order, including those made by scripts. */
    history: async () =>
      parseLog(await readFile(join(dir, "appendonlydir/appendonly.aof.1.incr.aof"), "utf8")),
    async close() {
      await close();
      await server.stop();
    },
  };
}
