import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Redis } from "@upstash/redis";
import { buildSync } from "esbuild";
import * as current from "lockstile";
import { afterAll, beforeAll } from "vitest";

/** Version 0.1.0, the first to store locks in format 1. */
const RELEASED = "1def045";

/** Builds the released core from the git history. Its Lua step needs the dev dependency luamin. */
async function buildReleased(folder) {
  const archive = execFileSync("git", ["archive", RELEASED, "lua", "src", "scripts/embed-lua.mjs"]);
  execFileSync("tar", ["-x", "-C", folder], { input: archive });
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  execFileSync(process.execPath, ["scripts/embed-lua.mjs"], { cwd: folder });
  const outfile = join(folder, "released.mjs");
  const contents = 'export * from "./src/index.ts"; export * as scripts from "./src/core/lua.generated.ts";';
  buildSync({ stdin: { contents, resolveDir: folder }, bundle: true, format: "esm", outfile });
  return import(pathToFileURL(outfile).href);
}

/** The `old` and the `new` code, each with a client of its own on the store. Set once the first test starts. */
export function useReleases(store) {
  const releases = { old: {}, new: {} };
  let folder;
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "lockstile-released-"));
    for (const [name, { createLocks, path, scripts }] of [
      ["old", await buildReleased(folder)],
      ["new", current],
    ]) {
      const locks = createLocks({ redis: new Redis({ url: store.url, token: store.token }), wait: "1m" });
      Object.assign(releases[name], { createLocks, locks, path, scripts });
    }
  });
  afterAll(() => rmSync(folder, { recursive: true }));
  return releases;
}
