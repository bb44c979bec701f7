import { defineConfig } from "vitest/config";

export default defineConfig({ test: { globalSetup: "./local-upstash.ts", testTimeout: 30_000 } });
