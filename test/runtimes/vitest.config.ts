import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig((env) => {
  const { resolve, test } = base(env);
  return {
    resolve,
    test: {
      ...test,
      include: ["test/runtimes/*.test.ts"],
      exclude: [],
      globalSetup: [test.globalSetup, "test/runtimes/support/install-package.ts"],
      // One at a time, and patient: some of them build an application first.
      maxWorkers: 1,
      hookTimeout: 900_000,
    },
  };
});
