import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../support/redis-server.js";
import {
  changePlaces,
  connectAdmin,
  eventually,
  follow,
  type Group,
  type GroupOptions,
  harm,
  startTwo,
} from "./servers-node.js";

const NAME = "shop";

export interface SentinelGroup extends Group {
  readonly name: string;
  readonly sentinels: { host: string; port: number }[];
  stop(): Promise<void>;
}

/**
 * A primary, its replica and one Sentinel, which needs no election. It takes the primary for dead only while a test
 * asks for that, so a slow machine causes no failover of its own.
 */
export async function startSentinelGroup(options: GroupOptions = {}): Promise<SentinelGroup> {
  const [primary, replica] = await startTwo(options);
  const folder = mkdtempSync(join(tmpdir(), "lockstile-sentinel-"));
  const port = await freePort();
  const file = join(folder, "sentinel.conf");
  const settings = [
    `bind 127.0.0.1\nport ${port}`,
    `sentinel monitor ${NAME} 127.0.0.1 ${primary.port} 1`,
    `sentinel failover-timeout ${NAME} 5000\n`,
  ];
  writeFileSync(file, settings.join("\n"));
  const child = spawn("redis-server", [file, "--sentinel"], { stdio: "ignore" });
  const kill = (): boolean => child.kill("SIGKILL");
  process.once("exit", kill);
  const closed = once(child, "close");
  const admin = connectAdmin(port);
  const ask = async (...words: string[]): Promise<string> => String(await admin.call("SENTINEL", words));
  const setPatience = (ms: number) => ask("SET", NAME, "down-after-milliseconds", String(ms));
  const knowsReplica = (): Promise<void> =>
    eventually("Sentinel knows the replica", async () =>
      /flags,slave,.*master-link-status,ok/.test(await ask("REPLICAS", NAME)),
    );
  await knowsReplica();

  const group: SentinelGroup = {
    primary,
    replica,
    name: NAME,
    sentinels: [{ host: "127.0.0.1", port }],
    async failOver(how) {
      await harm(group.primary, how);
      if (how === "planned") await eventually("Sentinel begins", () => ask("FAILOVER", NAME));
      else await setPatience(1000);
      await eventually("Sentinel names the replica", async () =>
        (await ask("GET-MASTER-ADDR-BY-NAME", NAME)).endsWith(`,${group.replica.port}`),
      );
      await setPatience(30_000);
      changePlaces(group);
    },
    async restore() {
      await follow(group.replica, group.primary);
      await knowsReplica();
    },
    async stop() {
      admin.disconnect();
      kill();
      process.off("exit", kill);
      await Promise.all([closed, primary.stop(), replica.stop()]);
      rmSync(folder, { recursive: true });
    },
  };
  return group;
}
