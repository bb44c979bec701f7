// A process of buyers for the rush. It runs each order that its parent sends, and answers with the outcomes.
import { constants, setPriority } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis as Upstash } from "@upstash/redis";
import { Redis } from "ioredis";
import { createLocks, isLockError, type Locks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import type { Endpoint } from "./rig.js";

export interface Rush {
  endpoint: Endpoint;
  transport: "TCP" | "REST";
  call: keyof typeof SHOPS;
  /** Of this process. */
  clients: number;
  buyers: number;
  /** The milliseconds over which they arrive. */
  within: number;
  /** The buyers of a client share one `locks`, as in a server. Otherwise each has its own, as on Lambda. */
  shareLocks: boolean;
}

export interface Outcomes {
  served: number;
  busy: number;
  /** Told that their order may or may not have gone through, or that the store is unavailable. */
  failed: number;
  /** Of every buyer, in milliseconds. */
  latencies: number[];
}

const STOCK = "stock";
const WORK = 20;

const SALE = { name: "sell", captures: [], key: "hot", read: [STOCK] };

/** Each returns the function that buys one unit. */
const SHOPS = {
  run: (locks) => () =>
    locks.run("hot", { read: [STOCK] }, (lease) =>
      lease.commit([["SET", STOCK, Number(lease.value(STOCK)) - 1]], { release: true }),
    ),
  batch(locks) {
    const sell = locks.batch(SALE, async (orders, lease) => {
      await sleep(WORK);
      return { results: orders, writes: [["SET", STOCK, Number(lease.value(STOCK)) - orders.length]] };
    });
    return () => sell(1);
  },
  transaction(locks) {
    const sell = locks.transaction(SALE, (_, tx) => tx.set(STOCK, Number(tx.value(STOCK)) - 1));
    return () => sell(1);
  },
} satisfies Record<string, (locks: Locks) => () => Promise<unknown>>;

async function rush({
  endpoint,
  transport,
  call,
  clients,
  buyers,
  within,
  shareLocks,
}: Rush): Promise<Outcomes> {
  const connections = Array.from({ length: clients }, () =>
    transport === "TCP"
      ? new Redis(endpoint.tcpPort, "127.0.0.1")
      : new Upstash({ url: endpoint.url, token: endpoint.token, enableTelemetry: false }),
  );
  await Promise.all(connections.map((client) => client.ping()));
  const shops = Array.from({ length: shareLocks ? clients : buyers }, (_, index) => {
    const client = connections[index % clients] as Redis | Upstash;
    return SHOPS[call](createLocks({ redis: client instanceof Redis ? overTcp(client) : client }));
  });

  const outcomes: Outcomes = { served: 0, busy: 0, failed: 0, latencies: [] };
  const start = performance.now();
  async function buy(index: number): Promise<void> {
    const arrival = (index * within) / buyers;
    await sleep(arrival);
    const outcome = await shops[index % shops.length]?.().then(
      () => "served" as const,
      (error: unknown) => (isLockError(error, "LOCK_BUSY") ? "busy" : "failed"),
    );
    outcomes[outcome ?? "failed"]++;
    outcomes.latencies.push(performance.now() - start - arrival);
  }
  await Promise.all(Array.from({ length: buyers }, (_, index) => buy(index)));
  for (const client of connections) if (client instanceof Redis) client.disconnect();
  return outcomes;
}

// Real buyers do not take processor time from the store.
setPriority(constants.priority.PRIORITY_LOW);
process.on("message", async (order: Rush) => process.send?.(await rush(order)));
process.on("disconnect", () => process.exit());
