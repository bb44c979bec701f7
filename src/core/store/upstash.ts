import { randomId } from "../text.js";
import type { UpstashClient } from "../types.js";
import { isRefusal, withoutSecrets } from "./refusals.js";
import { escapeGlob, type Failure, SCAN_PAGE, TRANSPORT, type Transport } from "./transport.js";
import { streamsOf } from "./upstash-stream.js";

export function explain(error: unknown): Failure {
  const { message = error, cause } = Object(error) as { message?: string; cause?: { code?: string } };
  const reason = withoutSecrets(String(cause?.code ?? message));
  return { reason, final: isRefusal(reason) };
}

/** A caching `fetch` must never see the same scan twice, so the last character stands in a class with a nonce. */
const uniquePattern = (start: string): string =>
  `${escapeGlob(start.slice(0, -1))}[${escapeGlob(start.slice(-1))}${randomId()}]*`;

/** Uses `exec`, which stays out of the client's batches, where one failure would reject unrelated calls. */
export function overRest(redis: UpstashClient): Transport {
  return {
    [TRANSPORT]: true,
    multiplexed: false,
    run: ({ command, script, keys, args }) => redis.exec([command, script, keys.length, ...keys, ...args]),
    async scan(start, cursor) {
      const scan = ["MATCH", uniquePattern(start), "COUNT", SCAN_PAGE];
      const [next, keys] = await redis.exec<[string, unknown[]]>(["SCAN", cursor, ...scan]);
      return [String(next), keys.map(String).filter((key) => key.startsWith(start))];
    },
    subscribe: streamsOf(redis),
    explain,
  };
}
