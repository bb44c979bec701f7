// For tests on the simulated clock, where times and counts of requests are exact.
import { createLocks } from "lockstile";
import { createWorld } from "../simulation/world/index.js";

/** A world in which `at(ms, action)` starts a process with its own `locks`, and notes how and when its action ends. */
export function createStage(options = {}) {
  const world = createWorld({ roundTrip: 20, ...options });
  function at(start, action, { killedAt = undefined, ...lockOptions } = {}) {
    const outcome = {};
    outcome.process = world.spawn(async (process) => {
      await process.sleep(start);
      const locks = createLocks({ redis: process.connect(), onEvent() {}, ...lockOptions });
      await action(locks, process).then(
        (value) => Object.assign(outcome, { value }),
        (error) => Object.assign(outcome, { error }),
      );
      outcome.endedAt = process.now;
    });
    if (killedAt !== undefined) world.clock.at(killedAt, () => outcome.process.kill());
    return outcome;
  }

  /** `delayOf(exchange)` gives the milliseconds to add to a reply, "lost" for a request that never arrives, or nothing. */
  function spoil(delayOf) {
    const { network, clock } = world;
    network.carry = (exchange) => {
      const delay = delayOf(exchange) ?? 0;
      if (delay === "lost") return;
      clock.after(network.oneWay(), () => {
        const answer = exchange.apply();
        clock.after(network.oneWay() + delay, () => exchange.answer(answer));
      });
    };
  }

  /** Loads the usual scripts in the first second, so that no count is spent on NOSCRIPT. */
  at(0, (locks) => locks.run("warm-up", (lease) => lease.commit([])));
  return { world, at, spoil };
}

/** Holds for this long, and resolves to when it was granted. */
export const holding =
  (key, ms, options = {}) =>
  (locks, process) =>
    locks.run(key, options, async () => {
      const grantedAt = process.now;
      await process.sleep(ms);
      return grantedAt;
    });
