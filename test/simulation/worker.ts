// A child process that runs each seed it is sent. A world replaces globals, so worlds cannot share a process.
import { simulate } from "./run.js";

process.on("message", async (seed) => {
  const before = process.cpuUsage();
  const { counts, violation } = await simulate(seed);
  const { user, system } = process.cpuUsage(before);
  process.send({ seed, counts, violation, cpuTime: (user + system) / 1000 });
});
process.on("disconnect", () => process.exit());
process.send("ready");
