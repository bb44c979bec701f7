import { createHash } from "node:crypto";
import { SimulatedProcess } from "./process.js";

// Node loads these on first use, which would read a process's clock in one run and not in its replay.
new Response(new Blob([])).body.getReader();

/** Points time, randomness and `fetch` at whichever host is running. Returns the function that undoes it. */
export function replaceGlobals(clock, network, random) {
  const undo = [];
  function replace(object, name, simulated, applies = () => clock.host instanceof SimulatedProcess) {
    const real = object[name];
    object[name] = (...args) => (applies() ? simulated(...args) : real.apply(object, args));
    undo.push(() => {
      object[name] = real;
    });
  }

  function wallTime() {
    clock.host.beforeStep?.();
    return clock.host.wallTime();
  }

  function fillRandomly(array) {
    for (let index = 0; index < array.length; index++) array[index] = random.word();
    return array;
  }

  // The real one answers from another thread, at a moment that no seed decides.
  const digest = async (algorithm, data) =>
    new Uint8Array(createHash(algorithm).update(data).digest()).buffer;

  replace(Date, "now", wallTime, () => clock.host !== undefined);
  replace(performance, "now", () => clock.host.steadyTime());
  replace(globalThis, "setTimeout", (action, ms) => clock.host.setTimeout(action, ms));
  replace(globalThis, "clearTimeout", (timer) => clock.host.clearTimeout(timer));
  replace(globalThis, "fetch", (url, options) => network.fetch(clock.host, url, options));
  replace(Math, "random", random.fraction);
  replace(crypto, "getRandomValues", fillRandomly);
  replace(crypto.subtle, "digest", digest);
  replace(crypto, "randomUUID", () => fillRandomly([0, 0, 0, 0]).join("-"));
  return () => {
    for (const restore of undo) restore();
  };
}
