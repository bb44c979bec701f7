// npm run bench -- [--only PATTERN] [--rounds COUNT] [--write]
// `--only` picks tables by name. `--write` puts them into bench/README.md.
import { readFileSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { Presets, SingleBar } from "cli-progress";
import { exitOnSignals } from "../scripts/signals.js";
import { startRig } from "./rig.js";
import { type Figures, toMarkdown } from "./section.js";
import { adapters } from "./sections/adapters.js";
import { batchHandlers } from "./sections/batch-handlers.js";
import { cost } from "./sections/cost.js";
import { crowds } from "./sections/crowds.js";
import { flashSale } from "./sections/flash-sale.js";
import { HOT_ITEMS, rush } from "./sections/hot-item.js";
import { HOT_KEYS } from "./sections/hot-key.js";
import { once } from "./sections/once.js";
import { INSTANCES, overload } from "./sections/overload.js";
import { heldStock, wallet } from "./sections/recipes.js";
import { REPLICAS } from "./sections/replicas.js";
import { refusals, scripts, uncontendedScripts } from "./sections/scripts.js";

const PAGE = "bench/README.md";
const SECTIONS = [
  cost,
  ...HOT_ITEMS,
  rush,
  ...INSTANCES,
  overload,
  flashSale,
  wallet,
  heldStock,
  batchHandlers,
  once,
  ...HOT_KEYS,
  crowds,
  ...REPLICAS,
  uncontendedScripts,
  scripts,
  refusals,
  adapters,
];

const { values: flags } = parseArgs({
  options: {
    only: { type: "string", default: "" },
    rounds: { type: "string", default: "3" },
    write: { type: "boolean" },
  },
});
const roundCount = Number(flags.rounds);
if (!Number.isInteger(roundCount) || roundCount < 1) throw new TypeError("--rounds must be 1 or more");
const sections = SECTIONS.filter(({ name }) => new RegExp(flags.only).test(name));
if (!sections.length)
  throw new TypeError(`--only must match one of: ${SECTIONS.map(({ name }) => name).join("; ")}`);

exitOnSignals();

const progress = new SingleBar({ noTTYOutput: true, notTTYSchedule: 60_000 }, Presets.legacy);
const rig = await startRig();
const tables = new Map<string, string>();
progress.start(roundCount * sections.length, 0);
for (const section of sections) {
  const rounds: Figures[] = [];
  for (let round = 1; round <= roundCount; round++) {
    rounds.push(await section.measure(rig, round));
    progress.increment();
  }
  tables.set(section.name, toMarkdown(section, rounds));
}
progress.stop();
const [, redisVersion] = /redis_version:(\S+)/.exec(await rig.admin.info("server")) ?? [];
await rig.close();

const hardware = `${cpus().length} cores (${cpus()[0]?.model}, ${process.arch})`;
tables.set(
  "machine",
  `${roundCount > 1 ? `Medians of ${roundCount} rounds` : "One round"}, on ${hardware}, Node ${process.versions.node} and Redis ${redisVersion}.`,
);
for (const [name, table] of tables) console.log(`\n## ${name}\n\n${table}`);

if (flags.write) {
  const filled = readFileSync(PAGE, "utf8").replace(
    /(<!-- bench: (.+?) -->\n).*?(<!-- end -->)/gs,
    (old, start, name, end) => (tables.has(name) ? `${start}\n${tables.get(name)}\n\n${end}` : old),
  );
  writeFileSync(PAGE, filled);
}
// The killed callers' requests never end.
process.exit(0);
