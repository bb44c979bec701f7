import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { parseCLI } from "vitest/node";
import { canRun, MODES, POOLS, testFiles } from "./test/support/modes.js";

const source = fileURLToPath(new URL("src", import.meta.url));
const globalSetup = "test/support/global-setup.ts";
/** More than two cores have, because the tests spend much of their time waiting for leases to end. */
const maxWorkers = 4;
const hasNamedFiles = parseCLI(["vitest", ...process.argv.slice(2)]).filter.length > 0;

function configFor(mode: string, include: string[]) {
  const { engine, client = "" } = MODES[mode];
  return {
    resolve: {
      alias: [
        { find: /^lockstile$/, replacement: `${source}/index.ts` },
        { find: /^lockstile\/(local|tcp)$/, replacement: `${source}/$1/index.ts` },
        { find: /^lockstile\/(\w+)$/, replacement: `${source}/adapters/$1/index.ts` },
      ],
    },
    test: {
      include,
      // Generous, because no test measures time: these only end a test that hangs.
      testTimeout: 60_000,
      hookTimeout: 120_000,
      expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 10 } },
      env: {
        MODE: mode,
        TEST_ENGINE: engine,
        TEST_TCP_LIBRARY: client,
        UPSTASH_DISABLE_TELEMETRY: "1",
        AWS_EC2_METADATA_DISABLED: "true",
      },
    },
  };
}

function poolOf(modes: string[]) {
  const projects = modes.map((name) => {
    const { resolve, test } = configFor(name, testFiles().filter(MODES[name].runs));
    return { resolve, test: { ...test, name } };
  });
  return { test: { projects, globalSetup, maxWorkers } };
}

export default defineConfig(({ mode }) => {
  if (POOLS[mode]) return poolOf(POOLS[mode]);
  if (!MODES[mode])
    throw new Error(`The mode must be one of: ${Object.keys({ ...POOLS, ...MODES }).join(", ")}`);
  const files = testFiles().filter(hasNamedFiles ? (file) => canRun(mode, file) : MODES[mode].runs);
  const { resolve, test } = configFor(mode, files);
  return { resolve, test: { ...test, globalSetup, maxWorkers } };
});
