// npm run chaos:failover -- [--short] [--only PATTERN]
// `--only` picks groups by name, such as "Sentinel, ioredis".
import { monitorEventLoopDelay } from "node:perf_hooks";
import { parseArgs } from "node:util";
import { exitOnSignals } from "../../../scripts/signals.js";
import { median } from "../../../scripts/statistics.js";
import { table } from "../../../src/cli/table.js";
import { WAYS } from "../support.js";
import { DAMAGE } from "./audit.js";
import { KINDS } from "./sale.js";
import { LAG, runStorm, TIDE } from "./storm.js";

const { values: flags } = parseArgs({
  options: { short: { type: "boolean" }, only: { type: "string", default: "" } },
});

const HOWS = ["crash", "planned", "cut off"];
const TCP_WAYS = WAYS.filter((way) => way !== "REST");
const SERVED_WITHIN = 5000;
const SERVED_WITHIN_AFTER_LAG = 15_000;
/** A control that is cut off cannot escape these. */
const CERTAIN_DAMAGE = [
  "lostOrders",
  "twoHolders",
  "ranTwice",
  "changedResults",
  "lostSeats",
  "reservedTwice",
];

const inTurns = (layout, ways, turns) =>
  ways.map((way) => [{ layout, way, hows: Array(turns).fill(HOWS).flat() }]);
const single = (way, how, isControl) => ({ layout: "one address", way, hows: [how], isControl });
/** The replica takes over at the last lag of each tide, with all that is still on its way lost. */
const tidal = (way, tides) => ({ layout: "one address", way, hows: tides.map(() => "crash"), tides });
const TIDES = [TIDE.slice(0, 3), TIDE.slice(0, 4), [...TIDE, 150]];
const nameOf = ({ layout, way, tides, isControl }) =>
  `${isControl ? "replicas: 0" : tides ? "lag and cold starts" : layout}, ${way}`;

// Each failover has new servers, since finding a replica again takes the longer the slower the machine is.
const SHORT = [
  ...WAYS.map((way) => HOWS.map((how) => single(way, how, false))),
  WAYS.map((way) => single(way, "cut off", true)),
  ...["REST", "ioredis"].map((way) => [tidal(way, [TIDES[1]])]),
];
const FULL = [
  ...inTurns("one address", WAYS, 3),
  ...inTurns("Sentinel", TCP_WAYS, 2),
  ...inTurns("cluster", TCP_WAYS, 3),
  ...WAYS.map((way) => TIDES.map((tide) => tidal(way, [tide]))),
  WAYS.flatMap((way) => HOWS.map((how) => single(way, how, true))),
];
/** They run side by side, and the plans of each in order. */
const lanes = (flags.short ? SHORT : FULL).map((plans) =>
  plans.filter((plan) => new RegExp(flags.only).test(nameOf(plan))),
);
if (!lanes.flat().length) throw new TypeError("--only matches no group");

/** A machine that stalls can make a failover outlast the promise. Such a storm is repeated, and the last try counts. */
async function runInTime(plan, tries = flags.short ? 3 : 1) {
  const result = await runStorm(plan);
  if (!result.failovers.some(({ wasLate }) => wasLate)) return result;
  console.log(`${nameOf(plan)}: the library gave up the replica before a promotion`);
  return tries > 1 ? runInTime(plan, tries - 1) : result;
}

exitOnSignals();
setTimeout(() => {
  console.error("FAILED: the run hangs");
  process.exit(1);
}, 900_000);

console.log(`Failovers under a sale, with the replica ${LAG} ms behind, or up to ${Math.max(...TIDE)} ms`);
const problems = [];
async function runLane(plans) {
  const finished = [];
  for (const plan of plans) {
    await runInTime(plan).then(
      (result) => finished.push({ ...plan, ...result }),
      (error) => problems.push(`${nameOf(plan)} did not finish: ${error.stack} ${error.reason ?? ""}`),
    );
  }
  return finished;
}
const stalls = monitorEventLoopDelay();
stalls.enable();
const storms = (await Promise.all(lanes.map(runLane))).flat();
const tested = storms.filter(({ isControl }) => !isControl);
const controls = storms.filter(({ isControl }) => isControl);
const all = (some, field) => some.flatMap((storm) => storm[field]);

const COUNTS = [
  ...HOWS.map((name) => [
    `failovers: ${name}`,
    ({ failovers }) => failovers.filter(({ how }) => how === name),
  ]),
  ["calls under way at a failover", ({ failovers }) => all(failovers, "struck")],
  ...KINDS.map((name) => [
    `confirmed: ${name}`,
    ({ calls }) => calls.filter(({ kind, result }) => kind === name && result),
  ]),
  ["confirmed as the lag rose and fell", ({ failovers }) => all(failovers, "soldInTide")],
  [
    "of them, in a new process",
    ({ failovers }) => all(failovers, "soldInTide").filter(({ isCold }) => isCold),
  ],
  ["calls that failed", ({ calls }) => calls.filter(({ error }) => error)],
  [
    "of them, with an unknown outcome",
    ({ calls }) => calls.filter(({ error }) => error?.applied === "unknown"),
  ],
  ...Object.entries(DAMAGE).map(([field, name]) => [name, ({ damage }) => damage[field]]),
];
const columns = [...WAYS.map((name) => tested.filter(({ way }) => way === name)), controls];
const counts = COUNTS.map(([name, pick]) => [name, ...columns.map((some) => `${some.flatMap(pick).length}`)]);
console.log(table([["", ...WAYS, "replicas: 0"], ...counts]).join("\n"));

const seconds = (ms) => (ms / 1000).toFixed(1);
const times = [...new Set(tested.map(nameOf))].map((name) => {
  const failovers = all(
    tested.filter((storm) => nameOf(storm) === name),
    "failovers",
  );
  const cells = HOWS.map((kind) => {
    const waits = failovers.filter(({ how }) => how === kind).map(({ servedAfter }) => servedAfter);
    return waits.length ? `${seconds(median(waits))} (${seconds(Math.max(...waits))})` : "-";
  });
  return [name, ...cells];
});
console.log("\nSeconds from the promotion until every buyer is served again: median (most)");
console.log(table([["", ...HOWS], ...times]).join("\n"));
console.log(
  `This process, which also carries the network, stood still for at most ${seconds(stalls.max / 1e6)} s`,
);

for (const storm of tested) {
  for (const [field, cases] of Object.entries(storm.damage)) {
    if (cases.length) problems.push(`${nameOf(storm)}: ${DAMAGE[field]}: ${cases.slice(0, 5).join(", ")}`);
  }
  if (storm.tides && !all(storm.failovers, "soldInTide").some(({ isCold }) => isCold)) {
    problems.push(`${nameOf(storm)}: no new process was served while the replica was behind`);
  }
  for (const { how, servedAfter } of flags.short ? [] : storm.failovers) {
    if (servedAfter > (storm.tides ? SERVED_WITHIN_AFTER_LAG : SERVED_WITHIN)) {
      problems.push(`${nameOf(storm)}: served again only after ${seconds(servedAfter)} s (${how})`);
    }
  }
}
const struck = all(all(tested, "failovers"), "struck");
// Among the few failovers of the short form, chance could spare a kind.
for (const kind of tested.length && !flags.short ? KINDS : []) {
  if (!struck.includes(kind)) problems.push(`no failover struck a call of ${kind}`);
}
for (const control of controls.filter(({ hows }) => hows.includes("cut off"))) {
  for (const field of CERTAIN_DAMAGE.filter((field) => !control.damage[field].length)) {
    problems.push(`${nameOf(control)}: the audit missed this: ${DAMAGE[field]}`);
  }
}

for (const problem of problems) console.error(`FAILED: ${problem}`);
if (!problems.length) console.log("\nPassed.");
process.exit(problems.length ? 1 : 0);
