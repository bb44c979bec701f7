// Optional peers are loaded on first use, so that a missing one can say how to install it.
import type { Redis } from "ioredis";

const IOREDIS = "ioredis";
const LUA = "lua-redis-wasm@1";

export async function loadIoredis(): Promise<typeof Redis> {
  const loaded = await import("ioredis").catch((cause) => explain(cause, IOREDIS));
  // The class is the default export of every version, though the types say so only to CommonJS.
  return loaded.default as unknown as typeof Redis;
}

export function loadLua(): Promise<unknown> {
  return import("lua-redis-wasm").catch(async (cause) => {
    // The engine is reached through ioredis. One that is there already must keep its version.
    const packages = await loadIoredis().then(
      () => LUA,
      () => `${IOREDIS} ${LUA}`,
    );
    return explain(cause, packages);
  });
}

function explain(cause: NodeJS.ErrnoException, packages: string): never {
  if (!cause.code?.endsWith("MODULE_NOT_FOUND")) throw cause;
  throw new Error(`The local Upstash lacks a package. Run: npm install --save-dev ${packages}`, { cause });
}
