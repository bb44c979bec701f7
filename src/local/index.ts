import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { connect } from "./connect.js";
import { startEngine } from "./engine.js";
import { createLatency } from "./latency.js";
import { checkOptions, type LocalUpstashOptions } from "./options.js";
import { restApi } from "./rest.js";
import { createSubscriptions } from "./subscriptions.js";
import { Waits } from "./wait.js";

export type { LocalUpstashOptions };

export interface LocalUpstash {
  /** For `UPSTASH_REDIS_REST_URL`. */
  readonly url: string;
  /** For `UPSTASH_REDIS_REST_TOKEN`. */
  readonly token: string;
  /** Stops the server and drops the embedded engine's data. Safe to repeat. */
  close(): Promise<void>;
}

/**
 * Serves Upstash's REST protocol on 127.0.0.1, for development and tests.
 *
 * @example
 * const { url, token, close } = await startLocalUpstash();
 * const locks = createLocks({ redis: new Redis({ url, token }) });
 */
export async function startLocalUpstash(options: LocalUpstashOptions = {}): Promise<LocalUpstash> {
  checkOptions(options);

  const cleanUps: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const stop = async () => {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  };
  const close = () => (closing ??= stop());
  const keep = <Part extends { close(): unknown }>(part: Part): Part => {
    cleanUps.push(() => part.close());
    return part;
  };

  try {
    const redisUrl = options.redisUrl ?? keep(await startEngine()).url;
    const { redis } = keep(await connect(redisUrl));
    const waits = keep(new Waits(redisUrl, redis));
    const subscriptions = createSubscriptions(keep(await connect(redisUrl)).redis);
    const latency = keep(createLatency(options.latency ?? 0));
    const token = options.token ?? randomUUID();

    // Idle connections stay open: closing one races with the client's next request, which the SDK would resend.
    const server = createServer(
      { keepAliveTimeout: 0 },
      restApi({ redis, waits, subscriptions, latency, token }),
    );
    await once(server.listen({ port: options.port ?? 0, host: "127.0.0.1", backlog: 4096 }), "listening");
    cleanUps.push(() => {
      server.close().closeAllConnections();
      return once(server, "close");
    });
    return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, token, close };
  } catch (error) {
    await close();
    throw error;
  }
}
