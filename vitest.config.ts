import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { parseCLI } from "vitest/node";
import { canRun, MODES, testFiles } from "./test/support/modes.js";

const source = fileURLToPath(new URL("src", import.meta.url));
const globalSetup = "test/support/global-setup.ts";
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

/** Every mode in one pool, so that no worker idles at the end of each. */
function allModes() {
  const projects = Object.entries(MODES).map(([name, { runs }]) => {
    const { resolve, test } = configFor(name, testFiles().filter(runs));
    return { resolve, test: { ...test, name } };
  });
  // More workers than two cores have, because the tests spend most of their time waiting for leases to end.
  return { test: { projects, globalSetup, maxWorkers: 4 } };
}

export default defineConfig(({ mode }) => {
  if (mode === "all") return allModes();
  if (!MODES[mode]) throw new Error(`The mode must be one of: all, ${Object.keys(MODES).join(", ")}`);
  const files = testFiles().filter(hasNamedFiles ? (file) => canRun(mode, file) : MODES[mode].runs);
  const { resolve, test } = configFor(mode, files);
  return { resolve, test: { ...test, globalSetup, maxWorkers: 2 } };
});
