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
  call: "batch" | "run";
  /** Of this process. The buyers of a batch share a `locks` for each client, and those of `run` have one each. */
  clients: number;
  buyers: number;
}

export interface Outcomes {
  served: number;
  busy: number;
  /** Told that their order may or may not have gone through, or that the store is unavailable. */
  failed: number;
  /** In milliseconds. */
  slowest: number;
}

const STOCK = "stock";
const ARRIVE_WITHIN = 1000;
const WORK = 20;

function shopOn(newLocks: () => Locks, call: Rush["call"]): () => Promise<unknown> {
  if (call === "run") {
    return () =>
      newLocks().run("hot", { read: [STOCK] }, (lease) =>
        lease.commit([["SET", STOCK, Number(lease.value(STOCK)) - 1]], { release: true }),
      );
  }
  const sell = newLocks().batch(
    { name: "sell", captures: [], key: "hot", read: [STOCK] },
    async (orders, lease) => {
      await sleep(WORK);
      return { results: orders, writes: [["SET", STOCK, Number(lease.value(STOCK)) - orders.length]] };
    },
  );
  return () => sell(1);
}

async function rush({ endpoint, transport, call, clients, buyers }: Rush): Promise<Outcomes> {
  const connections = Array.from({ length: clients }, () =>
    transport === "TCP"
      ? new Redis(endpoint.tcpPort, "127.0.0.1")
      : new Upstash({ url: endpoint.url, token: endpoint.token, enableTelemetry: false }),
  );
  await Promise.all(connections.map((client) => client.ping()));
  const shops = connections.map((client) =>
    shopOn(() => createLocks({ redis: client instanceof Redis ? overTcp(client) : client }), call),
  );

  const outcomes = { served: 0, busy: 0, failed: 0, slowest: 0 };
  const start = performance.now();
  async function buy(index: number): Promise<void> {
    const arrival = (index * ARRIVE_WITHIN) / buyers;
    await sleep(arrival);
    const outcome = await shops[index % clients]?.().then(
      () => "served" as const,
      (error: unknown) => (isLockError(error, "LOCK_BUSY") ? "busy" : "failed"),
    );
    outcomes[outcome ?? "failed"]++;
    outcomes.slowest = Math.max(outcomes.slowest, performance.now() - start - arrival);
  }
  await Promise.all(Array.from({ length: buyers }, (_, index) => buy(index)));
  for (const client of connections) if (client instanceof Redis) client.disconnect();
  return outcomes;
}

// Real buyers do not take processor time from the store.
setPriority(constants.priority.PRIORITY_LOW);
process.on("message", async (order: Rush) => process.send?.(await rush(order)));
process.on("disconnect", () => process.exit());
