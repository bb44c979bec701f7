// Typed, because the benchmark uses it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export interface RedisServerOptions {
  port?: number;
  args?: string[];
}

export interface RedisServer {
  port: number;
  url: string;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Starts a real Redis on loopback. It keeps no data unless `args` say so. */
export async function startRedisServer({
  port = 0,
  args = [],
}: RedisServerOptions = {}): Promise<RedisServer> {
  const chosen = port || (await freePort());
  const child = spawn("redis-server", ["--bind", "127.0.0.1", "--port", `${chosen}`, "--save", "", ...args]);
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const closed = new Promise((resolve) => child.once("close", resolve)).then(() => process.off("exit", kill));
  await new Promise<void>((resolve, reject) => {
    let log = "";
    child.stdout.on("data", (chunk) => {
      log += chunk;
      if (log.includes("Ready to accept connections")) resolve();
    });
    child.once("error", (cause) => reject(new Error("This needs redis-server on the PATH", { cause })));
    closed.then(() => reject(new Error(`redis-server stopped:\n${log}`)));
  });
  return {
    port: chosen,
    url: `redis://127.0.0.1:${chosen}`,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await closed;
    },
  };
}
