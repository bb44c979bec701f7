import { Readable } from "node:stream";
import middy from "@middy/core";
import { executionModeStreamifyResponse } from "@middy/core/StreamifyResponse";
import { withLock } from "lockstile/lambda";
import { lock } from "lockstile/middy";
import { countUp, finishing, locks, note } from "../store.js";

const options = { locks, key: "k" };

const STEPS = {
  count: countUp,
  token: (lease) => lease.token,
  async slow(lease) {
    await note("working");
    await finishing();
    await lease.commit([["SET", "done", "yes"]]);
  },
  throw() {
    throw new Error("The card was declined");
  },
  // Blocks the thread, so that nothing of ours can run before the kill.
  block: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000),
};

const work = async ({ step }, { lease }) => STEPS[step](lease);

export const withMiddy = middy().use(lock(options)).handler(work);
export const plain = withLock(options, work);

let leftBehind;

// Middy's default of 5 ms would race the kill on a slow machine.
const slowly = middy({ timeoutEarlyInMillis: 3000 })
  .use(lock(options))
  .handler((_, { lease }) => {
    const working = STEPS.slow(lease);
    leftBehind = working.catch((error) => error.code);
    return working;
  });

/** Times out, or with `awaitsLast` answers with how the work of that invocation ended. */
export const timesOutEarly = (event, context) => (event.awaitsLast ? leftBehind : slowly(event, context));

let kept;

/** The mistake that a freeze punishes: a lease that is kept for the next invocation. */
export async function keepsLease() {
  if (!kept) {
    kept = await locks.acquire("k", { ttl: "2s" });
    return "kept";
  }
  await kept.commit([["SET", "done", "yes"]]);
}

async function* parts(fails) {
  yield "first,";
  await finishing();
  if (fails) throw new Error("The source broke");
  yield "last";
}

const streaming = (...middlewares) =>
  middy({ executionMode: executionModeStreamifyResponse })
    .use(middlewares)
    .handler(async ({ kind, fails }) => {
      const body = kind === "web" ? ReadableStream.from(parts(fails)) : Readable.from(parts(fails));
      return { statusCode: 200, body };
    });

export const streamsHeld = streaming(lock({ ...options, wait: 0 }));
export const streamsFree = streaming(lock({ ...options, holdUntil: "return" }));
export const streamsUnlocked = streaming();
