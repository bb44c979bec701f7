import { fork } from "node:child_process";
import { once } from "node:events";
import { Redis } from "ioredis";
import { sum } from "../scripts/statistics.js";
import { type Gopher, startGopher } from "../test/gopher/start.js";
import { type RedisServer, startRedisServer } from "../test/support/redis-server.js";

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
  /** The time of all scripts since the reset, in microseconds. On gopher-lua it leaves out their commands. */
  scriptTime(): Promise<number>;
  /** Another Redis, whose scripts run on gopher-lua. It is closed with this one. */
  onGopher(): Promise<Rig>;
  close(): Promise<void>;
}

// The benchmark's own commands, and those with which a client opens or closes a connection.
const UNBILLED = /^(info|config|flushall|client|hello|quit)/;

export const startRig = async (): Promise<Rig> => rigOn(await startRedisServer());

function rigOn(server: RedisServer | Gopher): Rig {
  const admin = new Redis(server.url);
  let gopher: Promise<Rig> | undefined;
  // The Redis behind gopher-lua sees the commands of a script, but not the script.
  const inGopher = { scripts: 0, microseconds: 0 };

  async function readGopher(): Promise<typeof inGopher> {
    const usage = "takeUsage" in server ? await server.takeUsage() : undefined;
    inGopher.scripts += usage?.scripts ?? 0;
    inGopher.microseconds += usage?.luaMicroseconds ?? 0;
    return inGopher;
  }

  async function resetCounts(): Promise<void> {
    await admin.config("RESETSTAT");
    Object.assign(await readGopher(), { scripts: 0, microseconds: 0 });
  }

  async function commandStats(): Promise<{ name: string; calls: number; microseconds: number }[]> {
    const lines = (await admin.info("commandstats")).matchAll(/cmdstat_(\S+):calls=(\d+),usec=(\d+)/g);
    return [...lines].map(([, name = "", calls, usec]) => ({
      name,
      calls: Number(calls),
      microseconds: Number(usec),
    }));
  }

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
      await resetCounts();
    },
    resetCounts,
    async billed() {
      const billed = (await commandStats()).filter(({ name }) => !UNBILLED.test(name));
      return sum(billed.map(({ calls }) => calls)) + (await readGopher()).scripts;
    },
    async scriptTime() {
      const scripts = (await commandStats()).filter(({ name }) => name.startsWith("eval"));
      return sum(scripts.map(({ microseconds }) => microseconds)) + (await readGopher()).microseconds;
    },
    onGopher() {
      gopher ??= startGopher({ countSteps: false }).then(rigOn);
      return gopher;
    },
    async close() {
      await (await gopher)?.close();
      for (const network of networks.values()) network.stop();
      admin.disconnect();
      await server.stop();
    },
  };
}
