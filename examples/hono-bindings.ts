// A lock for a whole Hono app on Workers, where the database's secrets come with each request.
import { Redis } from "@upstash/redis/cloudflare";
import { Hono } from "hono";
import { createLocks } from "lockstile";
import { type LockEnv, lock } from "lockstile/hono";

type App = { Bindings: { UPSTASH_REDIS_REST_URL: string; UPSTASH_REDIS_REST_TOKEN: string } };

const app = new Hono<App & LockEnv>();
const signal = () => AbortSignal.timeout(5000);
app.use(lock<App>({ locks: (c) => createLocks({ redis: Redis.fromEnv(c.env, { signal }) }), key: "report" }));
app.post("/report", (c) => c.json({ token: c.var.lease.token }));

export default app;
