import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { startLocalUpstash } from "lockstile/local";
import { afterAll, afterEach, beforeAll, beforeEach, expect } from "vitest";
import { startGopher } from "../gopher/start.js";
import { countFollowers } from "./queue.js";
import { startRedisServer } from "./redis-server.js";
import { connectOverTcp, TCP_LIBRARY } from "./tcp.js";

const SERVERS = { redis: startRedisServer, gopher: startGopher };

/**
 * Gives a test file its own local Upstash, emptied before each test: the embedded engine, a real Redis under
 * `npm run test:redis`, or gopher-lua under `npm run test:gopher`. The fields are set once the first test starts.
 */
export function useStore() {
  const store = {
    url: "",
    token: "",
    /** Returns values as they are stored. */
    redis: undefined,
    locks: undefined,
    /** Set in the modes "ioredis" and "node-redis", where `locks` is over TCP. */
    transport: undefined,
    /** Set in the mode "gopher". */
    gopher: undefined,
    /** For a test that has sent too much on purpose, which would otherwise fail it in the mode "gopher". */
    async expectOversized() {
      if (store.gopher) await expect(store.gopher.check()).rejects.toThrow("max request size exceeded");
    },
    /** How many inputs of batches wait without a ticket, on any key. */
    followers: () => countFollowers(store.redis),
    /** Resolves once so many wait for the key: its waiters, and the followers of batches. */
    async queued(key, count) {
      for (let tries = 0; tries < 2000; tries++) {
        // In this order, a follower who becomes a leader in between is not counted twice.
        const { waiters } = await store.locks.inspect(key);
        const followers = await store.followers();
        if (waiters.length + followers === count) return;
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
      throw new Error(`${key} never had ${count} waiters`);
    },
  };
  let engine;
  let local;
  let tcp;
  beforeAll(async () => {
    engine = await SERVERS[process.env.TEST_ENGINE]?.();
    local = await startLocalUpstash({ redisUrl: engine?.url });
    store.gopher = process.env.TEST_ENGINE === "gopher" ? engine : undefined;
    store.gopher?.watch(local.url);
    store.url = local.url;
    store.token = local.token;
    store.redis = new Redis({ url: local.url, token: local.token, automaticDeserialization: false });
    tcp = TCP_LIBRARY && (await connectOverTcp(engine.url));
    store.transport = tcp?.transport;
    store.locks = createLocks({
      redis: store.transport ?? new Redis({ url: local.url, token: local.token }),
    });
  });
  beforeEach(async () => {
    await store.redis.flushall();
  });
  afterEach(() => store.gopher?.check());
  afterAll(async () => {
    tcp?.close();
    await local?.close();
    await engine?.stop();
  });
  return store;
}
