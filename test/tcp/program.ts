// Contends for a lock, closes its own client, and must then end by itself. hints.test.ts runs it.
import { once } from "node:events";
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { LIBRARIES } from "./clients.js";

const [library, url, method] = process.argv.slice(2);
const client = await LIBRARIES[library][method](url, { pingInterval: 60_000 });
const locks = createLocks({ redis: overTcp(client), prefix: "{program}", wait: "1m" });

const holder = await locks.acquire("a");
console.log("holding");
await once(process.stdin, "data");
const waiter = locks.run("a", () => "served");
await once(process.stdin, "data");
process.stdin.destroy();
await holder.release();
await waiter;
LIBRARIES[library].close(client);

// Long before any timer of a leftover connection could have let the process go.
setTimeout(() => {
  console.log(`kept alive by ${process.getActiveResourcesInfo()}`);
  process.exit(1);
}, 4000).unref();
