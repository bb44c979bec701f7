import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { finishing, note } from "../../../store.js";

// Next now caches every fetch by its headers and body, and without the sync token the headers never change.
export const fetchCache = "force-cache";
const redis = Redis.fromEnv({ readYourWrites: false });
const locks = createLocks({ redis, ttl: "3s", wait: "50s" });

const STEPS = {
  get: () => redis.get("plain"),
  holders: async () => (await locks.inspect("k")).holders.length,
  token: () => locks.run("k", (lease) => lease.token),
  work: () =>
    locks.run("k", async (lease) => {
      await note("working");
      await finishing();
      await lease.commit([["INCR", "done"]]);
      return "done";
    }),
};

export async function POST(request) {
  return Response.json(await STEPS[request.nextUrl.searchParams.get("step")]());
}
