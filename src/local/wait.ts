// WAIT on the one connection that all requests share.
import type { Redis } from "ioredis";
import { readSurvey } from "../tcp/survey.js";
import { type SendWait, sharedWaits } from "../tcp/waits.js";
import { assertReady } from "./connect.js";

/** It holds up every other request, so it cannot be for ever. */
const LONGEST_WAIT = 2000;

const waitsBySocket = new WeakMap<object, SendWait<number>>();

function waitsOn(redis: Redis): SendWait<number> {
  const socket = redis.stream;
  return sharedWaits(async (replicas, ms) => {
    // The embedded engine has no such section.
    const info = await redis.info("replication").catch(() => "");
    // A new connection may lead to a server that never had the writes.
    if (redis.stream !== socket) throw new Error("not connected");
    assertReady(redis);
    if (!readSurvey(info).listing?.replicas) return 0;
    // Upstash's WAIT covers the writes of all connections. Redis's does once this one has sent the replicas anything.
    const [, count] = await Promise.all([redis.publish("lockstile-local", ""), redis.wait(replicas, ms)]);
    return count;
  });
}

/** Answers at once where there is no replica. Resolves to the count's digits, or to the error that is its reply. */
export async function waitForReplicas(redis: Redis, args: string[]): Promise<string | Error> {
  if (args.length !== 2 || !args.every((arg) => /^\d{1,9}$/.test(arg))) {
    return new Error("ERR WAIT takes a number of replicas and a timeout in milliseconds");
  }
  assertReady(redis);
  const wait = waitsBySocket.get(redis.stream) ?? waitsOn(redis);
  waitsBySocket.set(redis.stream, wait);
  return String(await wait(Number(args[0]), Math.min(Number(args[1]) || Infinity, LONGEST_WAIT)));
}
