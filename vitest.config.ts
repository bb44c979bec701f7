import { fileURLToPath } from "node:url";
import { defaultExclude, defineConfig } from "vitest/config";

const source = fileURLToPath(new URL("src", import.meta.url));

// These need redis-server or the git history, so each runs only in the mode of its name.
const OWN_MODE = ["tcp", "rolling", "gopher"];
// In these modes the locks of test/support are over TCP, with that client.
const TCP_LIBRARIES = ["ioredis", "node-redis"];

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^lockstile$/, replacement: `${source}/index.ts` },
      { find: /^lockstile\/(local|tcp)$/, replacement: `${source}/$1/index.ts` },
      { find: /^lockstile\/(\w+)$/, replacement: `${source}/adapters/$1/index.ts` },
    ],
  },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: [
      ...defaultExclude,
      "test/runtimes",
      ...OWN_MODE.filter((name) => name !== mode).map((name) => `test/${name}`),
    ],
    globalSetup: "test/support/global-setup.ts",
    // Generous, because no test measures time: these only end a test that hangs.
    testTimeout: 60_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 10 } },
    env: {
      TEST_ENGINE: ["redis", "rolling", ...TCP_LIBRARIES].includes(mode)
        ? "redis"
        : mode === "gopher"
          ? mode
          : "embedded",
      TEST_TCP_LIBRARY: TCP_LIBRARIES.includes(mode) ? mode : "",
      UPSTASH_DISABLE_TELEMETRY: "1",
      AWS_EC2_METADATA_DISABLED: "true",
    },
  },
}));
