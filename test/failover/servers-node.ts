import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { freePort, startRedisServer } from "../support/redis-server.js";
import { type Hop, startHop } from "./servers-hop.js";

// Each server has a listener that ends it with this process.
process.setMaxListeners(0);

export type Settings = Record<string, string | number>;

/** A real Redis. Clients, replicas and Sentinels know it by the address of its `hop`. */
export interface RedisNode {
  readonly hop: Hop;
  readonly port: number;
  readonly url: string;
  /** Goes straight to the server, and comes back with it. */
  readonly admin: Redis;
  crash(): Promise<void>;
  /** Ends a cut-off, and starts it again without its data if it has crashed. */
  recover(settings?: Settings): Promise<void>;
  stop(): Promise<void>;
}

/** Polls, and takes a rejection for "not yet". */
export async function eventually(what: string, holds: () => unknown): Promise<void> {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    if (await (async () => holds())().catch(() => false)) return;
  }
  throw new Error(`Waited in vain until ${what}`);
}

export const connectAdmin = (port: number): Redis =>
  new Redis(port, "127.0.0.1", { retryStrategy: () => 50, disconnectTimeout: 0 }).on("error", () => {});

export async function startNode(settings: Settings = {}): Promise<RedisNode> {
  const dir = mkdtempSync(join(tmpdir(), "lockstile-node-"));
  const hop = await startHop(0);
  hop.target = await freePort();
  const own = {
    dir,
    "repl-diskless-sync-delay": 0,
    // So that it leaves no file from which a restart would bring data back.
    "repl-diskless-load": "swapdb",
    "replica-announce-port": hop.port,
    "cluster-announce-port": hop.port,
  };
  function launch(more: Settings = {}) {
    const all = Object.entries({ ...own, ...settings, ...more });
    const args = all.flatMap(([name, value]) => [`--${name}`, ...String(value).split(" ")]);
    return startRedisServer({ port: hop.target, args });
  }
  // Any connection on this machine may take the port before the server starts.
  async function launchElsewhere() {
    hop.target = await freePort();
    return launch();
  }
  let server: Awaited<ReturnType<typeof launch>> | undefined = await launch()
    .catch(launchElsewhere)
    .catch(launchElsewhere);
  const admin = connectAdmin(hop.target);

  async function crash(): Promise<void> {
    const stopping = server?.stop("SIGKILL");
    server = undefined;
    hop.drop();
    await stopping;
  }
  return {
    hop,
    port: hop.port,
    url: hop.url,
    admin,
    crash,
    async recover(more) {
      if (hop.isCutOff) hop.drop("replica", "sentinel");
      hop.isCutOff = false;
      server ??= await launch(more);
    },
    async stop() {
      admin.disconnect();
      hop.close();
      await crash();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** Resolves once the primary lists a replica that has acknowledged something. */
export function replicated({ admin }: RedisNode): Promise<void> {
  return eventually("a replica confirms", async () => {
    // A message gives it something to acknowledge. In a cluster only the primary's pings do.
    await admin.config("SET", "repl-ping-replica-period", "1");
    await admin.publish("lockstile-test", "");
    await admin.wait(1, 100);
    return /^slave0:.*state=online,offset=[1-9]/m.test(await admin.info("replication"));
  });
}

/** Makes `replica` follow `primary`, after a crash or a cut-off too. */
export async function follow(replica: RedisNode, primary: RedisNode): Promise<void> {
  await replica.recover({ replicaof: `127.0.0.1 ${primary.port}` });
  await replica.admin.replicaof("127.0.0.1", primary.port);
  await replicated(primary);
}

/** "crash" kills the primary. "planned" leaves all servers healthy. "cut off" leaves it to its clients alone. */
export type Failover = "crash" | "planned" | "cut off";

export interface Group {
  /** These two change places in a failover. */
  primary: RedisNode;
  replica: RedisNode;
  /** Resolves once the replica is the primary, and new connections reach it. */
  failOver(how: Failover): Promise<void>;
  /** Makes the former primary a replica, and resolves once that confirms. */
  restore(): Promise<void>;
}

export interface GroupOptions {
  /** Milliseconds by which the replica is behind. */
  lag?: number;
  settings?: Settings;
}

export async function harm(primary: RedisNode, how: Failover): Promise<void> {
  if (how === "crash") await primary.crash();
  if (how === "cut off") primary.hop.isCutOff = true;
}

export function changePlaces(group: Group): void {
  [group.primary, group.replica] = [group.replica, group.primary];
}

export async function startTwo({ lag = 0, settings }: GroupOptions): Promise<[RedisNode, RedisNode]> {
  const [primary, replica] = [await startNode(settings), await startNode(settings)];
  await follow(replica, primary);
  primary.hop.lag = replica.hop.lag = lag;
  return [primary, replica];
}
