// The manual's test file declares the tests of this one.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll } from "vitest";
import { writeExamples } from "../package/support.js";

mkdirSync(".tmp", { recursive: true });
const folder = mkdtempSync(resolve(".tmp/fake-timers-"));
afterAll(() => rmSync(folder, { recursive: true }));
for (const heading of ["With vitest", "With fake timers"]) writeExamples(heading, folder);
await import(join(folder, "expiry.test.js"));
