import { fork } from "node:child_process";
import { once } from "node:events";
import { Redis } from "ioredis";
import { startRedisServer } from "../test/support/redis-server.js";

export interface Endpoint {
  url: string;
  token: string;
  tcpPort: number;
}

/** A real Redis, reached directly for set-up and counting, and through an endpoint per round trip. */
export interface Rig {
  admin: Redis;
  endpoint(roundTrip: number): Promise<Endpoint>;
  /** Empties Redis and its counters. Scripts stay loaded. */
  reset(): Promise<void>;
  /** Forgets what has been counted, and keeps the data. */
  resetCounts(): Promise<void>;
  /** Every command since the reset, those inside scripts included, as Upstash bills them. */
  billed(): Promise<number>;
  close(): Promise<void>;
}

// The benchmark's own commands, and those with which a client opens or closes a connection.
const UNBILLED = /^(info|config|flushall|client|hello|quit)/;

export async function startRig(): Promise<Rig> {
  const server = await startRedisServer();
  const admin = new Redis(server.url);
  const networks = new Map<number, { endpoint: Endpoint; stop(): void }>();
  return {
    admin,
    async endpoint(roundTrip) {
      let network = networks.get(roundTrip);
      if (!network) {
        const child = fork(new URL("network.ts", import.meta.url), [`${server.port}`, `${roundTrip}`]);
        const [endpoint] = await once(child, "message");
        network = { endpoint, stop: () => child.disconnect() };
        networks.set(roundTrip, network);
      }
      return network.endpoint;
    },
    async reset() {
      await admin.flushall();
      await admin.config("RESETSTAT");
    },
    async resetCounts() {
      await admin.config("RESETSTAT");
    },
    async billed() {
      const stats = [...(await admin.info("commandstats")).matchAll(/cmdstat_(\S+):calls=(\d+)/g)];
      return stats.reduce((sum, [, name = "", calls]) => sum + (UNBILLED.test(name) ? 0 : Number(calls)), 0);
    },
    async close() {
      for (const network of networks.values()) network.stop();
      admin.disconnect();
      await server.stop();
    },
  };
}
