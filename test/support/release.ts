// Typed, because the benchmark uses it.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import type * as lockstile from "lockstile";

const COMMITS = { "0.2.0": "d5c7733", "0.3.0": "cdd1d5d" };
const ADAPTERS = ["decorator", "edge", "hono", "lambda", "middy"];

/** Builds an earlier release from the git history: its core, and each adapter under its name. */
export async function buildRelease(version: keyof typeof COMMITS): Promise<typeof lockstile> {
  const folder = mkdtempSync(join(tmpdir(), "lockstile-released-"));
  try {
    const archive = execFileSync("git", ["archive", COMMITS[version], "lua", "src", "scripts"], {
      maxBuffer: Infinity,
    });
    execFileSync("tar", ["-x", "-C", folder], { input: archive });
    symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
    execFileSync(process.execPath, ["scripts/embed-lua.mjs"], { cwd: folder });
    const outfile = join(folder, "released.mjs");
    const contents = [
      'export * from "./src/index.ts";',
      'export * from "./src/tcp/index.ts";',
      ...ADAPTERS.map((name) => `export * as ${name} from "./src/adapters/${name}/index.ts";`),
    ].join("\n");
    buildSync({ stdin: { contents, resolveDir: folder }, bundle: true, format: "esm", outfile });
    return await import(pathToFileURL(outfile).href);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
