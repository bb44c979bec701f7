import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeExamples } from "../package/support.js";
import { useStore } from "../support/store.js";
import { APPS, complete, databaseOf, RUNTIMES, stage, start } from "./support/programs.js";

const store = useStore();

/** A project as `npm init` makes it, with these files from apps/jest. */
function projectWith(...files) {
  const cwd = stage(...files.map((file) => join(APPS, "jest", file)));
  writeFileSync(join(cwd, "package.json"), "{}");
  return cwd;
}

describe("Jest", () => {
  const PASSED = /Tests: +2 passed, 2 total/;

  test("loads every entry point and locks, on its defaults", async () => {
    const cwd = projectWith("locks.test.js");
    const output = await complete(["jest"], { cwd, env: databaseOf(store) });
    expect(output).toMatch(PASSED);
    expect(output).not.toContain("did not exit");
  });

  test("starts the local Upstash as the docs show", async () => {
    const cwd = projectWith("locks.test.js");
    writeExamples("With Jest", cwd);
    expect(await complete(["jest"], { cwd })).toMatch(PASSED);
  });

  test("is told to use a globalSetup when a test file starts the local Upstash", async () => {
    const { code, output } = await start(["jest"], { cwd: projectWith("inside.test.js") }).ended;
    expect(code).toBe(1);
    expect(output).toContain("Under Jest, call startLocalUpstash in a globalSetup");
  });
});

test("TypeScript 5 finds the types with the old resolution that module: commonjs implies", async () => {
  const cwd = stage("test/package/project/types.ts");
  const compilerOptions = {
    module: "commonjs",
    target: "es2022",
    strict: true,
    noEmit: true,
    types: ["node"],
  };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["types.ts"] }));
  const tsc = join(RUNTIMES, "node_modules/typescript5/bin/tsc");
  expect(await complete(["node", tsc, "--listFiles"], { cwd })).toContain("lockstile/dist/cjs/index.d.ts");
});
