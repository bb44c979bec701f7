import { createApp } from "./web.js";

// Bun would otherwise hang up on a request that waits for 10 s.
const { port } = Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch: createApp() });
console.log(`http://127.0.0.1:${port}`);
