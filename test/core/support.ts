import { onTestFinished, vi } from "vitest";

export { setTimeout as sleep } from "node:timers/promises";

/** To this process's steady clock, the time passes at once, as across a freeze. Its timers do not fire. */
export function skipTime(ms) {
  const now = performance.now.bind(performance);
  const spy = vi.spyOn(performance, "now").mockImplementation(() => now() + ms);
  onTestFinished(() => spy.mockRestore());
}

export const labels = (tickets) => tickets.map(({ label }) => label);

export const loseReply = async ({ apply, reset }) => {
  await apply();
  reset();
};

/** Lets the next request of this name through, and returns the function that delivers a copy of it. */
export function copying(proxy, name) {
  let deliver;
  proxy.once(name, ({ apply, pass }) => {
    deliver = apply;
    pass();
  });
  return () => deliver();
}

export const hang = () => {};

export const serverError = ({ answer }) => answer(500, { error: "ERR internal" });

/** The keys that stand for locks: all but the token counter, and the notes on late requests and stalls, which expire. */
export async function lockKeys(store) {
  return (await store.redis.keys("lockstile:*")).filter(
    (key) => !/^lockstile:(lock-counter|cancelled:|stall:)/.test(key),
  );
}

export const notes = (store) => store.redis.keys("lockstile:cancelled:*");
