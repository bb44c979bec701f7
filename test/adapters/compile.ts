import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";

/** Compiles a fixture with tsc, whose output for decorators is what users run. */
export function compileFixture(name, options) {
  mkdirSync(".tmp", { recursive: true });
  const folder = resolve(mkdtempSync(`.tmp/${name}-`));
  const rootDir = resolve("test/adapters/fixtures");
  const output = { target: "es2022", module: "esnext", rootDir, outDir: ".", noCheck: true, noResolve: true };
  const config = { compilerOptions: { ...options, ...output }, files: [`${rootDir}/${name}.ts`] };
  writeFileSync(`${folder}/tsconfig.json`, JSON.stringify(config));
  execFileSync("node_modules/.bin/tsc", ["-p", folder]);
  return { file: `${folder}/${name}.js`, remove: () => rmSync(folder, { recursive: true }) };
}
