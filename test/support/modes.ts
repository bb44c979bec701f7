// Which test files run on which engine and client. The rules go by folder and by imports, so a new file needs no entry.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/** These need redis-server, Go or the git history, so `npm test` leaves them out. */
const OWN_FOLDERS = ["tcp", "failover", "rolling", "gopher"];

const read = (file) => readFileSync(file, "utf8");
const isIn = (file, ...folders) => folders.some((folder) => file.startsWith(`test/${folder}/`));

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

const reaches = (file, pattern) => importsOf(file).some((each) => pattern.test(read(each)));

const needsOnlyNode = (file) => !isIn(file, ...OWN_FOLDERS);
const usesEngine = (file) => needsOnlyNode(file) && reaches(file, /process\.env\.TEST_ENGINE/);
/** It has tests that run on one engine alone. */
const namesEngine = (file) => read(file).includes("process.env.TEST_ENGINE");
/** It tests workerd or serverless-offline, around code that other files test on the other engines. */
const testsHost = (file) => reaches(file, /from "(miniflare|.*\/offline\.js)"/);
const engineMatters = (file) => usesEngine(file) && (namesEngine(file) || !testsHost(file));
const testsCore = (file) => engineMatters(file) && isIn(file, "core", "properties");
const testsContract = (file) => engineMatters(file) && isIn(file, "adapters") && file.includes("contract");

/** `client` carries the locks of test/support over TCP. Without one they go over REST. */
export const MODES = {
  test: { engine: "embedded", runs: needsOnlyNode },
  redis: { engine: "redis", runs: engineMatters },
  gopher: {
    engine: "gopher",
    runs: (file) => isIn(file, "gopher") || testsCore(file) || testsContract(file),
  },
  ioredis: { engine: "redis", client: "ioredis", runs: testsCore },
  "node-redis": { engine: "redis", client: "node-redis", runs: testsCore },
  tcp: { engine: "embedded", runs: (file) => isIn(file, "tcp") },
  failover: { engine: "embedded", runs: (file) => isIn(file, "failover") },
  rolling: { engine: "redis", runs: (file) => isIn(file, "rolling") },
  git: { engine: "embedded", runs: (file) => isIn(file, "package") && read(file).includes('MODE === "git"') },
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
