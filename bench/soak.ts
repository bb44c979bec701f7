// npm run soak -- [--acquisitions COUNT] [--leak memory|timer|socket|key]
// Runs locks in batches on a real Redis, and after each looks at what is left in this process and in Redis.
import { parseArgs } from "node:util";
import { Redis as Upstash } from "@upstash/redis";
import { Redis } from "ioredis";
import { startLocalUpstash } from "lockstile/local";
import { exitOnSignals } from "../scripts/signals.js";
import { startRedisServer } from "../test/support/redis-server.js";
import { type Batch, countKeys } from "./soak/keys.js";
import { LEAKS } from "./soak/leaks.js";
import { countResources, excess, liveMemory, resourcesAtRest } from "./soak/resources.js";
import { watchTimers } from "./soak/timers.js";
import { createWorkload, type Tally } from "./soak/workload.js";

const BATCHES = 10;
/** The heap grows at first, while pools fill. V8's optimiser would go on growing it, so `npm run soak` turns that off. */
const WARM_UP_BATCHES = 2;
const ALLOWED_GROWTH_KIB = 1024;

const { values: flags } = parseArgs({
  options: { acquisitions: { type: "string", default: "100000" }, leak: { type: "string" } },
});
const batchSize = Math.ceil(Number(flags.acquisitions) / BATCHES);
if (!(batchSize >= 100 && batchSize < Infinity)) throw new TypeError("--acquisitions must be 1000 or more");
const leak = flags.leak === undefined ? () => {} : LEAKS[flags.leak];
if (!leak) throw new TypeError(`--leak must be one of ${Object.keys(LEAKS).join(", ")}`);

exitOnSignals();

function fail(problems: string[]): never {
  for (const problem of problems) console.error(`FAILED: ${problem}`);
  process.exit(1);
}

const server = await startRedisServer();
const { url, token } = await startLocalUpstash({ redisUrl: server.url });
const redis = new Redis(server.url);
const { signal, runBatch } = createWorkload(new Upstash({ url, token, enableTelemetry: false }));
const sources = { countTimers: watchTimers(), redis, signal };
const baseline = await countResources(sources);

const batches: Batch[] = [];
const total = (name: keyof Tally): number => batches.reduce((sum, { tally }) => sum + tally[name], 0);
const printRow = (cells: unknown[]): void =>
  console.log(cells.map((cell) => `${cell}`.padStart(10)).join(""));
let warmMemory = Infinity;
let growth = 0;

while (batches.length < BATCHES) {
  const tally = await runBatch(batchSize);
  batches.push({ tally, endedAt: Date.now() });
  await leak(redis, batchSize);

  const keys = await countKeys(redis, batches);
  const resources = await resourcesAtRest(sources, baseline);
  const memory = await liveMemory();
  if (batches.length === WARM_UP_BATCHES) warmMemory = memory;
  growth = Math.max(growth, memory - warmMemory);

  const row = { acquired: total("acquired"), KiB: memory, ...resources, ...keys };
  if (batches.length === 1) printRow(Object.keys(row));
  printRow(Object.values(row));

  const problems = excess(resources, baseline);
  if (keys.strayKeys) problems.push(`Redis has ${keys.strayKeys} keys that it should not`);
  if (growth > ALLOWED_GROWTH_KIB) problems.push(`memory grew by ${growth} KiB after the warm-up`);
  if (problems.length) fail(problems);
}

const kinds = Object.keys(batches[0]?.tally ?? {}) as (keyof Tally)[];
console.log(kinds.map((kind) => `${total(kind)} ${kind}`).join(", "));
const missing = kinds.filter((kind) => !total(kind));
if (missing.length) fail([`the workload had no ${missing.join(" and no ")}`]);
console.log(
  `Flat: memory grew by at most ${growth} KiB after the warm-up, of ${ALLOWED_GROWTH_KIB} allowed.`,
);
process.exit(0);
