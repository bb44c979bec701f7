// Optional peers are loaded on first use, so that a missing one can say how to install it.
import type { Redis } from "ioredis";

const IOREDIS = "ioredis@5";
const ENGINE = "js-redis-server@0.3.0";
/** The engine names ioredis 5 as a peer but never loads it, and npm refuses to put it beside another version. */
const OVERRIDE = '"overrides": { "js-redis-server": { "ioredis": ">=4" } }';

export async function loadIoredis(): Promise<typeof Redis> {
  const loaded = await import("ioredis").catch((cause) => explain(cause, IOREDIS));
  // The class is the default export of every version, though the types say so only to CommonJS.
  return loaded.default as unknown as typeof Redis;
}

export function loadEngine(): Promise<typeof import("js-redis-server/core")> {
  return import("js-redis-server/core").catch(async (cause) => {
    // The engine is reached through ioredis. One that is there already must keep its version.
    const packages = await loadIoredis().then(
      () => `${ENGINE}\nIf npm reports a conflict with your ioredis, add this to package.json: ${OVERRIDE}`,
      () => `${IOREDIS} ${ENGINE}`,
    );
    return explain(cause, packages);
  });
}

function explain(cause: NodeJS.ErrnoException, packages: string): never {
  if (!cause.code?.endsWith("MODULE_NOT_FOUND")) throw cause;
  throw new Error(`The local Upstash lacks a package. Run: npm install --save-dev ${packages}`, { cause });
}
