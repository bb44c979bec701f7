// Builds the ES modules into dist/, and the library again as CommonJS into dist/cjs/.
import { execSync } from "node:child_process";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { bundleEngine } from "./bundle-engine.mjs";
import "./embed-lua.mjs";

rmSync("dist", { recursive: true, force: true });
for (const project of ["tsconfig.build.json", "tsconfig.cjs.json"]) {
  execSync(`tsc -p ${project}`, { stdio: "inherit" });
}
await bundleEngine("dist/local", "esm");
await bundleEngine("dist/cjs/local", "cjs");
// Node and TypeScript take the format of a .js or .d.ts file from the nearest package.json.
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs", "sideEffects": false }\n');
chmodSync("dist/cli/main.js", 0o755);
