// Each folder uses only those before it, in TypeScript and in Lua, so that the lock can be read without its features.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

const LOCK = ["base", "store", "commit", "lock"];
const MAY_USE = {
  base: ["base"],
  store: ["base", "store"],
  commit: ["base", "commit"],
  lock: LOCK,
  inspect: [...LOCK, "inspect"],
  reservation: [...LOCK, "reservation"],
  once: [...LOCK, "once"],
  batch: [...LOCK, "once", "batch"],
  transaction: [...LOCK, "once", "batch", "transaction"],
};

/** The files in the folders of `root` that use what they may not. */
function strays(root, usedBy, mayUse) {
  const files = readdirSync(root, { recursive: true }).filter((file) => /\/.*\.(ts|lua)$/.test(file));
  expect(files.length).toBeGreaterThan(20);
  return files.flatMap((file) =>
    usedBy(file, readFileSync(`${root}/${file}`, "utf8"))
      .filter((used) => !mayUse(file.split("/")[0]).includes(used.split("/")[0]))
      .map((used) => `${file} uses ${used}`),
  );
}

test("the core's imports run one way", () => {
  const importsOf = (file, text) =>
    Array.from(text.matchAll(/from "(\.[^"]+)"/g), ([, path]) => posix.join(posix.dirname(file), path));
  expect(strays("src/core", importsOf, (folder) => [...MAY_USE[folder], "lua.generated.js"])).toEqual([]);
});

test("so do the Lua's, where every module needs the call", () => {
  const requiresOf = (_, text) => Array.from(text.matchAll(/require\("([^"]+)"\)/g), ([, name]) => name);
  expect(strays("lua", requiresOf, (folder) => [...(MAY_USE[folder] ?? MAY_USE.once), "store"])).toEqual([]);
});
