// Typed, because the benchmark uses it.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { type RedisServer, type RedisServerOptions, startRedisServer } from "../support/redis-server.js";
import { buildGopher } from "./build.js";
import { watchRestSizes } from "./rest-sizes.js";

export interface GopherOptions extends RedisServerOptions {
  /** Counting slows Lua down. Without it `steps` is 0, and only the limit on processor time ends a script. */
  countSteps?: boolean;
}

/** Totals over the scripts that ran. Compiling is left out. */
export interface Usage {
  scripts: number;
  /** The Redis commands that the scripts sent. */
  commands: number;
  /** Lua instructions, which are the same on every machine. */
  steps: number;
  /** The time for which the scripts held the database. */
  microseconds: number;
  /** The same without the round trips to Redis. */
  luaMicroseconds: number;
}

export interface Gopher extends RedisServer {
  /** What has run since the last call. */
  takeUsage(): Promise<Usage>;
  /** Rejects if, since the last call, a script ran too long or touched an undeclared key, or a message passed 10 MB. */
  check(): Promise<void>;
  /** Holds a local Upstash of this process to the 10 MB too. */
  watch(restUrl: string): void;
  /** Lets the running script end, gives Redis the signal, and then rejects as `check` does. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** So that no script reaches Redis's own Lua unseen, and no client switches to RESP3, which the engine cannot read. */
const WITHHELD = ["EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "FCALL", "FCALL_RO", "HELLO"];

const noUsage = (): Usage => ({ scripts: 0, commands: 0, steps: 0, microseconds: 0, luaMicroseconds: 0 });

/** Starts a Redis on loopback whose scripts run on gopher-lua, as Upstash's do. `args` are for the real Redis behind it. */
export async function startGopher({
  port = 0,
  args = [],
  countSteps = true,
}: GopherOptions = {}): Promise<Gopher> {
  const program = await buildGopher();
  const redis = await startRedisServer({
    args: [...args, ...WITHHELD.flatMap((name) => ["--rename-command", name, ""])],
  });
  const flags = [`-port=${port}`, `-redis-port=${redis.port}`, `-count-steps=${countSteps}`];
  const child = spawn(program, flags, { stdio: ["pipe", "pipe", "inherit"] });
  // An engine that has died is noticed by its output ending.
  child.stdin.on("error", () => {});
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const chosen = Number((await lines.next()).value);
  if (!chosen) {
    await redis.stop();
    throw new Error("The gopher-lua engine did not start");
  }

  const faults: string[] = [];
  const watchers: (() => void)[] = [];
  let usage = noUsage();
  let isRunning = true;
  let stopping: Promise<void> | undefined;

  async function readReport(): Promise<void> {
    const { done, value } = await lines.next();
    if (done) {
      if (isRunning) faults.push("the engine has died");
      isRunning = false;
      return;
    }
    const report = JSON.parse(value);
    faults.push(...(report.faults ?? []));
    usage.scripts += report.scripts;
    usage.commands += report.commands;
    usage.steps += report.steps;
    usage.microseconds += report.nanoseconds / 1000;
    usage.luaMicroseconds += (report.nanoseconds - report.nanosecondsInRedis) / 1000;
  }

  function askForReport(): Promise<void> {
    child.stdin.write("\n");
    return readReport();
  }

  function throwFaults(): void {
    const found = new Set(faults.splice(0));
    if (found.size > 0) throw new Error(`On gopher-lua, ${[...found].join("; ")}`);
  }

  async function stop(signal?: NodeJS.Signals): Promise<void> {
    child.stdin.end();
    await readReport();
    isRunning = false;
    for (const unwatch of watchers) unwatch();
    await redis.stop(signal);
  }

  return {
    port: chosen,
    url: `redis://127.0.0.1:${chosen}`,
    async takeUsage() {
      await askForReport();
      const taken = usage;
      usage = noUsage();
      return taken;
    },
    check: () => askForReport().then(throwFaults),
    watch: (restUrl) => void watchers.push(watchRestSizes(restUrl, (fault) => faults.push(fault))),
    stop(signal) {
      stopping ??= stop(signal);
      return stopping.then(throwFaults);
    },
  };
}
