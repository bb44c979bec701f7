// What the applications share. They tell the tests of their progress, and wait for them, through the store.
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";

export const redis = Redis.fromEnv();
export const locks = createLocks({ redis, wait: "50s" });

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const note = (text) => redis.rpush("notes", text);

/** Resolves when the test says so. The random key keeps the answer out of any cache. */
export async function finishing() {
  for (let tries = 0; tries < 2000; tries++) {
    if (await redis.exists("finish", crypto.randomUUID())) return;
    await sleep(25);
  }
  throw new Error("The test never let the work finish");
}

/** Without a lock, calls that overlap would all read the same count. */
export async function countUp() {
  const [stored] = await redis.mget("count", crypto.randomUUID());
  await sleep(20);
  await redis.mset({ count: stored + 1, [crypto.randomUUID()]: "" });
  return stored + 1;
}
