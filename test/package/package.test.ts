// With `--mode git` the full project installs Lockstile from a git URL instead of the tarball.
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { commit, copyCheckout, install, pack, run, tool } from "./support.js";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const root = realpathSync(mkdtempSync(join(tmpdir(), "lockstile-package-")));
/** Projects outside the checkout: one with every optional peer, one with none. */
const [full, bare] = [join(root, "full"), join(root, "bare")];
let tarball;

beforeAll(async () => {
  const copy = join(root, "checkout");
  copyCheckout(copy);
  tarball = await pack(copy);
  const source = import.meta.env.MODE === "git" ? await commit(copy) : tarball;
  await install(bare, tarball, ["@upstash/redis"]);
  await install(full, source, [...Object.keys(manifest.peerDependencies), "@types/aws-lambda"]);
}, 900_000);

afterAll(() => rmSync(root, { recursive: true }));

const succeeded = (stdout) => ({ code: 0, stdout, stderr: "" });

describe("the tarball", () => {
  test("is clean under publint", async () => {
    expect(await run(root, tool("publint"), "run", tarball, "--strict")).toEqual(
      succeeded(expect.stringContaining("All good")),
    );
  });

  test("is clean under attw", async () => {
    const result = await run(root, tool("attw"), tarball, "--profile", "esm-only", "--no-definitely-typed");
    expect(result).toEqual(succeeded(expect.stringContaining('"lockstile/middy"')));
  });
});

describe("with its optional peers", () => {
  test("the package holds the library and its Lua, and nothing else", () => {
    const folder = join(full, "node_modules/lockstile");
    const files = readdirSync(folder, { recursive: true }).filter((name) =>
      statSync(join(folder, name)).isFile(),
    );
    const library =
      /^(dist\/((core|adapters|local|cli)\/[\w./-]+|index)\.(js|d\.ts)|lua\/\w+\.lua|(README|CHANGELOG)\.md)$/;
    expect(files.filter((name) => !library.test(name)).sort()).toEqual(["LICENSE", "package.json"]);
  });

  test("it locks a Middy handler against lockstile/local", async () => {
    expect(await run(full, process.execPath, "invoke.js", "./handler.js")).toEqual(succeeded("1,2,3,4,5\n"));
  });

  test("so does a CommonJS bundle, far from any node_modules", async () => {
    const outfile = join(root, "handler.cjs");
    const options = { bundle: true, platform: "node", format: "cjs", logLevel: "silent" };
    const { warnings } = await build({ ...options, entryPoints: [join(full, "handler.js")], outfile });
    expect(warnings).toEqual([]);
    expect(await run(full, process.execPath, "invoke.js", "../handler.cjs")).toEqual(
      succeeded("1,2,3,4,5\n"),
    );
  });

  test("the vitest example in the docs passes", async () => {
    const example = join(full, "example");
    mkdirSync(join(example, "node_modules"), { recursive: true });
    symlinkSync(resolve("node_modules/vitest"), join(example, "node_modules/vitest"));
    for (const [, name, code] of readFileSync("docs/testing.md", "utf8").matchAll(
      /^```[jt]s\n\/\/ (\S+)\n(.*?)^```/gms,
    )) {
      writeFileSync(join(example, name), code);
    }
    expect(await run(example, tool("vitest"), "run")).toEqual(
      succeeded(expect.stringMatching(/Tests +2 passed \(2\)/)),
    );
  });

  test("the command runs", async () => {
    const result = await run(full, join(full, "node_modules/.bin/lockstile"), "--help");
    expect(result).toEqual(succeeded(expect.stringMatching(/^Usage: lockstile/)));
  });
});

describe.each([
  ["NodeNext", { module: "nodenext" }],
  ["bundler", { module: "preserve", moduleResolution: "bundler" }],
])("types resolve under %s", (_, resolution) => {
  test.each([
    ["peer-types.ts", full],
    ["types.ts", bare],
  ])("in %s", async (file, project) => {
    const compilerOptions = {
      ...resolution,
      target: "es2022",
      strict: true,
      noEmit: true,
      types: ["node"],
      typeRoots: [resolve("node_modules/@types")],
    };
    writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files: [file] }));
    const { stdout, stderr } = await run(project, tool("tsc"), "--listFiles");
    const lines = stdout.split("\n");
    expect(lines).toContain(join(project, "node_modules/lockstile/dist/index.d.ts"));
    // Declarations are checked too. Middy's own name an optional peer of Middy's.
    const errors = lines.filter(
      (line) => line.includes("error TS") && !line.startsWith("node_modules/@middy/"),
    );
    expect({ errors, stderr }).toEqual({ errors: [], stderr: "" });
  });
});

describe("without its optional peers", () => {
  const bundle = (entry, platform) =>
    build({
      stdin: { contents: `export * from "${entry}"`, resolveDir: bare },
      absWorkingDir: bare,
      bundle: true,
      format: "esm",
      platform,
      write: false,
      metafile: true,
      logLevel: "silent",
    });
  const portable = Object.keys(manifest.exports)
    .map((subpath) => subpath.replace(".", "lockstile"))
    .filter((entry) => !/local|package\.json/.test(entry));

  test.each(portable)("%s bundles from its own files alone, without Node built-ins", async (entry) => {
    const { warnings, metafile } = await bundle(entry, "neutral");
    const [output] = Object.values(metafile.outputs);
    const foreign = Object.keys(metafile.inputs).filter(
      (file) => !/lockstile\/dist\/(index|core|adapters)/.test(file),
    );
    expect({ warnings, foreign, imports: output.imports }).toEqual({
      warnings: [],
      foreign: ["<stdin>"],
      imports: [],
    });
    expect(output.exports.length).toBeGreaterThan(0);
  });

  test("lockstile/local bundles for Node", async () => {
    const { metafile } = await bundle("lockstile/local", "node");
    expect(Object.values(metafile.outputs)[0].exports).toEqual(["startLocalUpstash"]);
  });

  test("lockstile/local and the command say what to install", async () => {
    const advice = "The local Upstash lacks a package. Run: npm install --save-dev ioredis@5";
    const both = `${advice} js-redis-server@${manifest.peerDependencies["js-redis-server"]}\n`;
    const dev = (...args) => run(bare, join(bare, "node_modules/.bin/lockstile"), "dev", "--port=0", ...args);
    expect((await run(bare, process.execPath, "invoke.js")).stderr).toContain(both);
    expect(await dev()).toEqual({ code: 1, stdout: "", stderr: `lockstile: ${both}` });
    expect((await dev("--redis-url=redis://127.0.0.1:1")).stderr).toBe(`lockstile: ${advice}\n`);
  });
});
