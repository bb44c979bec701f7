import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { vi } from "vitest";
import { freePort, startRedisServer } from "../support/redis-server.js";

const SLOT_RANGES = [
  [0, 5460],
  [5461, 10922],
  [10923, 16383],
];

/** A real Redis Cluster of three primaries on loopback. Each node has a plain client, as `admin`. */
export async function startCluster() {
  const folder = mkdtempSync(join(tmpdir(), "lockstile-cluster-"));
  const nodes = [];
  for (const [index, slots] of SLOT_RANGES.entries()) {
    const busPort = await freePort();
    const settings = {
      "cluster-enabled": "yes",
      "cluster-port": busPort,
      "cluster-config-file": join(folder, `node-${index}.conf`),
    };
    const server = await startRedisServer({
      args: Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]),
    });
    const admin = new Redis(server.url);
    await admin.cluster("ADDSLOTSRANGE", ...slots);
    await admin.cluster("SET-CONFIG-EPOCH", index + 1);
    for (const other of nodes) await admin.cluster("MEET", "127.0.0.1", other.port, other.busPort);
    nodes.push({ ...server, busPort, admin });
  }
  await vi.waitUntil(
    async () => {
      const reports = await Promise.all(nodes.map(({ admin }) => admin.cluster("INFO")));
      return reports.every((report) => report.includes("cluster_state:ok"));
    },
    { timeout: 60_000 },
  );
  return {
    nodes,
    url: nodes[0].url,
    async stop() {
      for (const { admin, stop } of nodes) {
        admin.disconnect();
        await stop();
      }
      rmSync(folder, { recursive: true });
    },
  };
}
