// Builds the parts of js-redis-server that `lockstile/local` uses into the package, with their licences.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

const BUNDLED = ["js-redis-server", "cluster-key-slot"];

function noticeOf(name) {
  const folder = `node_modules/${name}`;
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  return `/*! ${name}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}*/`;
}

/** The Lua stays an optional peer. Only peers.js names it, in a form that a user's bundler lets be missing. */
const luaFromPeers = {
  name: "lua-from-peers",
  setup(bundler) {
    bundler.onResolve({ filter: /^lua-redis-wasm$/ }, ({ path }) => ({ path, namespace: "peer" }));
    bundler.onLoad({ filter: /./, namespace: "peer" }, () => ({
      contents: `import { loadLua } from "./peers.js";
        export const load = async (options) => (await loadLua()).load(options);`,
    }));
  },
};

export async function bundleEngine(folder, format) {
  await build({
    entryPoints: ["src/local/engine-core.ts"],
    outdir: folder,
    bundle: true,
    platform: "node",
    target: "node20",
    format,
    minify: true,
    keepNames: true,
    external: ["./peers.js"],
    plugins: [luaFromPeers],
    banner: { js: BUNDLED.map(noticeOf).join("\n") },
  });
  // It names a package that users do not have.
  rmSync(`${folder}/engine-core.d.ts`);
}
