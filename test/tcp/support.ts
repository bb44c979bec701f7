import { spawn } from "node:child_process";
import { once } from "node:events";
import { Redis as UpstashRedis } from "@upstash/redis";
import { Redis } from "ioredis";
import { createLocks } from "lockstile";
import { startLocalUpstash } from "lockstile/local";
import { afterAll, beforeAll, beforeEach, onTestFinished, vi } from "vitest";
import { startCluster } from "../failover/servers.js";
import { countFollowers } from "../support/queue.js";
import { startRedisServer } from "../support/redis-server.js";
import { LIBRARIES } from "./clients.js";

export const LIBRARY_NAMES = Object.keys(LIBRARIES);

/** Connects a client of the library for the current test, by "connect" or "connectCluster". */
export async function open(library, url, options = {}, method = "connect") {
  const client = await LIBRARIES[library][method](url, options);
  onTestFinished(() => LIBRARIES[library].close(client));
  return client;
}

/** Gives a test file a real Redis, emptied before each test, with a plain client and with locks over REST. */
export function useRedis() {
  const redis = { url: "", admin: undefined, rest: undefined };
  let server;
  let local;
  beforeAll(async () => {
    server = await startRedisServer();
    local = await startLocalUpstash({ redisUrl: server.url });
    redis.url = server.url;
    redis.admin = new Redis(server.url);
    redis.rest = createLocks({ redis: new UpstashRedis({ url: local.url, token: local.token }), wait: "1m" });
  });
  beforeEach(() => redis.admin.flushall());
  afterAll(async () => {
    redis.admin?.disconnect();
    await local?.close();
    await server?.stop();
  });
  return redis;
}

/** Gives a test file a cluster of three, emptied before each test. Its fields are set once the first test starts. */
export function useCluster() {
  const cluster = { onEachNode: (command) => Promise.all(cluster.nodes.map(({ admin }) => command(admin))) };
  beforeAll(async () => {
    Object.assign(cluster, await startCluster());
  });
  beforeEach(() => cluster.onEachNode((admin) => admin.flushall()));
  afterAll(() => cluster.stop?.());
  return cluster;
}

export const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

export const queued = (locks, key, count) =>
  until(async () => (await locks.inspect(key)).waiters.length === count);

/** Resolves once so many wait for the key, among them the callers of a batch whom `inspect` does not show. */
export const queuedInBatches = (admins, locks, key, count) =>
  until(async () => {
    // In this order, a follower who becomes a leader in between is not counted twice.
    const { waiters } = await locks.inspect(key);
    const followers = await Promise.all(admins.map(countFollowers));
    return followers.reduce((sum, each) => sum + each, waiters.length) === count;
  });

export const holders = async (locks, key) => (await locks.inspect(key)).holders;

/** Subscribes as a waiter does, and notes what it hears in `heard`. */
export function listen(transport, channel) {
  const heard = [];
  const close = transport.subscribe(channel, {
    onOpen: () => heard.push("open"),
    onError: () => heard.push("error"),
    onMessage: (message) => heard.push(message),
  });
  onTestFinished(close);
  return { heard, close };
}

/** Starts program.ts and resolves once it holds its lock. `next()` starts its waiter, and then lets it finish. */
export async function startProgram(library, url, method = "connect") {
  const child = spawn(process.execPath, ["--import", "tsx", "test/tcp/program.ts", library, url, method]);
  onTestFinished(() => child.kill());
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const ended = once(child, "close").then(([code]) => ({ code, output }));
  await until(() => output);
  return { next: () => child.stdin.write("\n"), ended };
}
