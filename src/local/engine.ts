import { once } from "node:events";
import type { Socket } from "node:net";
import { createContext, Script } from "node:vm";
import type { CommandExecutor, CommandRegistry, RedisLuaRuntime, RedisResult } from "js-redis-server/core";
import { loadLua } from "./peers.js";

const SCRIPT_TIMEOUT = 5000;

/** Starts a Redis written in JavaScript, inside this process. */
export async function startEngine(): Promise<{ url: string; close(): Promise<void> }> {
  await loadLua();
  const core = await import("./engine-core.js");

  const state = new core.RedisServerState();
  state.getLuaRuntime = recovering(() => core.createRedisLuaRuntime(state.profile));
  // Loaded now, or a failure would show only as a store that refuses every lock.
  await state.getLuaRuntime().catch((cause: Error) => {
    const advice = "Under Jest, call startLocalUpstash in a globalSetup";
    throw new Error(`The embedded engine cannot load Lua. ${advice}. The cause: ${cause.message}`, { cause });
  });

  const executor = core.createRedisCommandExecutor();
  agreeWithRedis(executor, core.RedisResult.create(core.RedisValue.integer(0)));
  // On a fault of its own the engine would hang up on the connection that all requests share.
  const execute = executor.executeRaw.bind(executor);
  executor.executeRaw = (...args) =>
    execute(...args).catch((error: Error) => core.RedisResult.error(error.message, "ERR"));

  const engine = new core.Resp2Server({ server: state, executor });
  engine.server.on("connection", (socket: Socket) => socket.setNoDelay());
  // One for commands and one for subscriptions. It asks for no token, so nobody else may connect.
  engine.server.maxConnections = 2;
  // The engine's own listen() would open every interface.
  await once(engine.server.listen(0, "127.0.0.1"), "listening");
  return { url: `redis://127.0.0.1:${engine.getPort()}`, close: () => engine.close() };
}

/** A commit makes no backup for commands that cannot fail on Redis, so here they would stop it half way. */
function agreeWithRedis(executor: CommandExecutor, zero: RedisResult): void {
  const { registry } = executor as unknown as { registry: CommandRegistry };
  const [spop, xack] = [registry.get("spop"), registry.get("xack")];
  if (!spop || !xack) throw new Error("The embedded engine lacks SPOP or XACK");
  registry.override({ ...spop, flags: spop.flags.filter((flag) => flag !== "noscript") });
  registry.override({
    ...xack,
    execute(args, context) {
      try {
        return xack.execute(args, context);
      } catch (error) {
        if ((error as { code?: string }).code === "NOGROUP") return zero;
        throw error;
      }
    },
  });
}

/** Stops a script that never ends, and replaces a Lua runtime that a script has crashed: it would stay broken. */
function recovering(create: () => Promise<RedisLuaRuntime>): () => Promise<RedisLuaRuntime> {
  // A vm timeout is the one way to interrupt WebAssembly on this thread.
  const callRun = new Script("run()");
  const context = createContext();
  let current: Promise<RedisLuaRuntime> | undefined;

  const guard = (runtime: RedisLuaRuntime): RedisLuaRuntime => {
    const evaluate = runtime.eval.bind(runtime);
    runtime.eval = (...args) => {
      context.run = () => evaluate(...args);
      try {
        return callRun.runInContext(context, { timeout: SCRIPT_TIMEOUT });
      } catch (cause) {
        current = undefined;
        throw new Error(`the embedded engine stopped the script: ${(cause as Error).message}`);
      }
    };
    return runtime;
  };
  return () => (current ??= create().then(guard));
}
