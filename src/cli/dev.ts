import { once } from "node:events";
import { type LocalUpstashOptions, startLocalUpstash } from "../local/index.js";
import { EXIT, type ExitCode } from "./exit.js";
import type { Terminal } from "./terminal.js";

export async function dev(
  { port, token: chosenToken, redisUrl, latency }: LocalUpstashOptions,
  terminal: Terminal,
  catchInterrupt: () => AbortSignal,
): Promise<ExitCode> {
  const { url, token, close } = await startLocalUpstash({ port, token: chosenToken, redisUrl, latency });
  const interrupted = once(catchInterrupt(), "abort");
  terminal.result({ url, token }, [
    `export UPSTASH_REDIS_REST_URL=${url}`,
    `export UPSTASH_REDIS_REST_TOKEN=${token}`,
  ]);
  terminal.tell(`The local Upstash is running. Ctrl-C stops it${redisUrl ? "" : " and drops its data"}.`);
  await interrupted;
  await close();
  return EXIT.done;
}
