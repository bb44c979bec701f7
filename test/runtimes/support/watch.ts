import { expect } from "vitest";

/** Longer than any test takes, so that a slow machine makes no caller busy. */
export const PATIENCE = "50s";

export const oneTo = (count) => Array.from({ length: count }, (_, at) => at + 1);

/** What a test can see of an application through the store. The other half is apps/store.js. */
export function watch(store) {
  const notes = () => store.redis.lrange("notes", 0, -1);
  const holders = async (key) => (await store.locks.inspect(key)).holders.length;
  const streams = async () => (await store.redis.exec(["PUBSUB", "CHANNELS"])).length;
  return {
    notes,
    holders,
    noted: (text) => expect.poll(notes).toContain(text),
    /** Lets the work that awaits `finishing()` go on. */
    finish: () => store.redis.set("finish", "now"),
    freed: (key) => expect.poll(() => holders(key)).toBe(0),
    someStreamOpen: () => expect.poll(streams).toBeGreaterThan(0),
    noStreamOpen: () => expect.poll(streams).toBe(0),
  };
}
