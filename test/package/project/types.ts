// Entry points whose types need no optional peer. Each expected error shows that a type is not `any`.
import { Redis } from "@upstash/redis";
import { createLocks, path } from "lockstile";
import { locked } from "lockstile/decorator";
import { withLock as withEdgeLock } from "lockstile/edge";
import { withLock } from "lockstile/lambda";
import { startLocalUpstash } from "lockstile/local";
import { overTcp } from "lockstile/tcp";

const locks = createLocks({ redis: Redis.fromEnv() });
export const local = startLocalUpstash().then((server) => new Redis(server));

export const edge = withEdgeLock({ locks, key: (request) => request.url }, () => new Response());
export const lambda = withLock({ locks, key: path("a", 1) }, async (_, { lease }) => lease.token);
export class Shop {
  @locked({ locks, key: (sku) => sku })
  async sell(_sku: string) {}
}

// @ts-expect-error
locks.acquire("a", { ttl: "soon" });
// @ts-expect-error
startLocalUpstash({ port: "80" });
// @ts-expect-error
overTcp("redis://127.0.0.1");
// @ts-expect-error
withEdgeLock({ locks }, () => new Response());
// @ts-expect-error
withLock({ locks }, async () => {});
// @ts-expect-error
locked({ locks });
