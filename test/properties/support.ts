import { Redis } from "@upstash/redis";
import fc from "fast-check";
import { createLocks } from "lockstile";
import { overRest } from "../../src/core/store/upstash.js";

const seed = Number(process.env.PROPERTY_SEED ?? 1);
const scale = Number(process.env.PROPERTY_SCALE ?? 1);

/** The same cases on every run. PROPERTY_SEED picks others, and PROPERTY_SCALE multiplies their number. */
export function forAll(arbitrary, runs, check, examples = []) {
  const numRuns = runs * scale + examples.length;
  return fc.assert(fc.asyncProperty(arbitrary, check), {
    seed,
    numRuns,
    examples: examples.map((one) => [one]),
  });
}

/** Locks that a slow machine cannot time out or make renew, with the commands that they have sent. */
export function connect(store, { prefix = undefined, ...settings } = {}) {
  const transport =
    store.transport ?? overRest(new Redis({ url: store.url, token: store.token, ...settings }));
  const sent = [];
  const redis = {
    ...transport,
    run(call) {
      sent.push([call.command, call.script, call.keys.length, ...call.keys, ...call.args]);
      return transport.run(call);
    },
    scan(start, cursor) {
      sent.push(["SCAN", cursor]);
      return transport.scan(start, cursor);
    },
    subscribe(channel, listener) {
      sent.push(["SUBSCRIBE", channel]);
      return transport.subscribe(channel, listener);
    },
  };
  return { locks: createLocks({ redis, prefix, ttl: "1h", wait: 0, timeout: "30s" }), sent };
}
