// Which test files run on which engine and client.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/** These need redis-server, Go or the git history, so `npm test` leaves them out. */
const OWN_FOLDERS = ["tcp", "failover", "rolling", "gopher"];

const named = (...names) => names.map((name) => `test/${name}.test.ts`);

/** They pack the package, start a platform, or run `doctor` on many faulty databases. */
const SLOW = named(
  "adapters/workerd",
  "cli/doctor-faults",
  "core/batch/workerd",
  "package/package",
  "shop/demo",
  "shop/deploy",
  "shop/hand-over",
  "shop/worker",
);

/** Between them they run every script of the core, and send every kind of value through a client. */
const CONTRACT = named(
  "core/batch/batch",
  "core/commit/atomic",
  "core/commit/reading",
  "core/inspect/operating",
  "core/lock/locking",
  "core/lock/transfer",
  "core/lock/waiting",
  "core/once/once",
  "core/reservation/reservation",
  "core/store/outages",
  "core/transaction/records",
  "properties/payloads",
);

const read = (file) => readFileSync(file, "utf8");
const isIn = (file, ...folders) => folders.some((folder) => file.startsWith(`test/${folder}/`));

const missing = [...SLOW, ...CONTRACT].filter((file) => !existsSync(file));
if (missing.length) throw new Error(`test/support/modes.ts names what does not exist: ${missing.join(", ")}`);

/** The file and all that it imports by a relative path, directly or not. */
function importsOf(start) {
  const found = new Set([start]);
  for (const file of found) {
    for (const [, path] of read(file).matchAll(/(?:from |import ?\(?)"(\.[^"]+)\.[jt]s"/g)) {
      const imported = posix.join(posix.dirname(file), `${path}.ts`);
      if (existsSync(imported)) found.add(imported);
    }
  }
  return [...found];
}

const needsOnlyNode = (file) => !isIn(file, ...OWN_FOLDERS);
const isQuick = (file) => needsOnlyNode(file) && !SLOW.includes(file);
const namesEngine = (file) => read(file).includes("process.env.TEST_ENGINE");
/** Those on the simulated clock have an engine of their own. */
const usesEngine = (file) => isQuick(file) && importsOf(file).some(namesEngine);
/** It has tests that run on real Redis alone. */
const needsRedis = (file) => isQuick(file) && namesEngine(file);

const isOnGopher = (file) =>
  isIn(file, "gopher") ||
  (usesEngine(file) && (isIn(file, "core", "properties") || /adapters\/.*contract/.test(file)));
const isOnRedis = (file) =>
  CONTRACT.includes(file) || needsRedis(file) || (isIn(file, "local") && usesEngine(file));
const isOnTcp = (file) => CONTRACT.includes(file) || (isIn(file, "core") && needsRedis(file));

/** `client` carries the locks of test/support over TCP. Without one they go over REST. */
export const MODES = {
  test: { engine: "embedded", runs: isQuick },
  slow: { engine: "embedded", runs: (file) => SLOW.includes(file) },
  gopher: { engine: "gopher", runs: isOnGopher },
  redis: { engine: "redis", runs: isOnRedis },
  ioredis: { engine: "redis", client: "ioredis", runs: isOnTcp },
  "node-redis": { engine: "redis", client: "node-redis", runs: isOnTcp },
  tcp: { engine: "embedded", runs: (file) => isIn(file, "tcp") },
  failover: { engine: "embedded", runs: (file) => isIn(file, "failover") },
  rolling: { engine: "redis", runs: (file) => isIn(file, "rolling") },
  git: { engine: "embedded", runs: (file) => isIn(file, "package") && read(file).includes('MODE === "git"') },
};

/** Modes that run several others in one pool, so that no worker idles at the end of each. */
export const POOLS = {
  all: Object.keys(MODES),
  others: Object.keys(MODES).filter((mode) => mode !== "test"),
};

/** All but those of test/runtimes, which has a configuration of its own. */
export function testFiles(folder = "test") {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    if (!entry.isDirectory()) return path.endsWith(".test.ts") ? [path] : [];
    return /^(runtimes|node_modules|\..*)$/.test(entry.name) ? [] : testFiles(path);
  });
}

/** The files that a mode can run when they are asked for by name. */
export const canRun = (mode, file) => needsOnlyNode(file) || isIn(file, mode);
