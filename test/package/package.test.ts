// With `--mode git` the full project installs Lockstile from a git URL instead of the tarball.
import {
  copyFileSync,
  cpSync,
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
import { isBroken, linksOf } from "./links.js";
import { commit, copyCheckout, install, must, pack, run, tool } from "./support.js";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const root = realpathSync(mkdtempSync(join(tmpdir(), "lockstile-package-")));
/** Projects outside the checkout: one with every optional peer, one with none. */
const [full, bare] = [join(root, "full"), join(root, "bare")];
const entryPoints = Object.keys(manifest.exports)
  .filter((subpath) => subpath !== "./package.json")
  .map((subpath) => subpath.replace(".", "lockstile"));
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

/** As on Lambda. */
const WITHOUT_REQUIRE_ESM = "--no-experimental-require-module";

const succeeded = (stdout) => ({ code: 0, stdout, stderr: "" });

describe("the tarball", () => {
  test("is clean under publint", async () => {
    expect(await run(root, tool("publint"), "run", tarball, "--strict")).toEqual(
      succeeded(expect.stringContaining("All good")),
    );
  });

  test("is clean under attw", async () => {
    const result = await run(root, tool("attw"), tarball, "--no-definitely-typed");
    expect(result).toEqual(succeeded(expect.stringContaining("No problems found")));
  });
});

describe("with its optional peers", () => {
  const folder = join(full, "node_modules/lockstile");
  const shipped = () =>
    readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());

  test("the package holds the library, its Lua, docs and examples, and nothing else", () => {
    const expected =
      /^(dist\/.+\.(js|d\.ts)|lua\/.+\.lua|docs\/.+\.md|examples\/.+|(\w+\/)?README\.md|CHANGELOG\.md)$/;
    const others = shipped().filter((name) => !expected.test(name));
    expect(others.sort()).toEqual(["LICENSE", "dist/cjs/package.json", "package.json"]);
  });

  test.each(["dist", "dist/cjs"])(
    "the engine in %s comes with the licences of what it is built from",
    (build) => {
      expect(readFileSync(join(folder, build, "local/engine-core.js"), "utf8")).toMatch(
        /js-redis-server\s+MIT License.*cluster-key-slot.*Apache License/s,
      );
    },
  );

  test("every link in the installed pages leads to an installed file and its heading", () => {
    const links = shipped()
      .filter((name) => name.endsWith(".md"))
      .flatMap((page) => linksOf(join(folder, page)));
    expect(links).toContainEqual({ page: join(folder, "README.md"), file: join(folder, "docs/testing.md") });
    expect(links.filter(isBroken)).toEqual([]);
  });

  test("CommonJS locks where require() of ES modules is off, also with an adapter that was imported", async () => {
    expect(await run(full, process.execPath, WITHOUT_REQUIRE_ESM, "both-formats.cjs")).toEqual(
      succeeded("required: 200 409\nimported: 200 409\n"),
    );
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

  test("the vitest example passes", async () => {
    const example = join(full, "example");
    mkdirSync(join(example, "node_modules"), { recursive: true });
    symlinkSync(resolve("node_modules/vitest"), join(example, "node_modules/vitest"));
    cpSync(join(folder, "examples/vitest"), example, { recursive: true });
    expect(await run(example, tool("vitest"), "run")).toEqual(
      succeeded(expect.stringMatching(/Tests +4 passed \(4\)/)),
    );
  });

  test("the command runs", async () => {
    const result = await run(full, join(full, "node_modules/.bin/lockstile"), "--help");
    expect(result).toEqual(succeeded(expect.stringMatching(/^Usage: lockstile/)));
  });
});

describe.each([
  ["NodeNext", { module: "nodenext" }, ".mts", "dist"],
  ["Node16, from CommonJS", { module: "node16" }, ".cts", "dist/cjs"],
  ["bundler", { module: "preserve", moduleResolution: "bundler" }, ".mts", "dist"],
])("types resolve under %s", (_, resolution, extension, build) => {
  test.each([
    ["peer-types", full],
    ["types", bare],
  ])("in %s", async (name, project) => {
    const file = name + extension;
    copyFileSync(join(project, `${name}.ts`), join(project, file));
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
    expect(lines).toContain(join(project, "node_modules/lockstile", build, "index.d.ts"));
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
  const portable = entryPoints.filter((entry) => entry !== "lockstile/local");

  test.each(entryPoints)("%s has the same exports for require() as for import", async (entry) => {
    const program = `const print = (loaded) => console.log(Object.keys(loaded).sort().join());
      print(require(process.argv[1]));
      import(process.argv[1]).then(print);`;
    const flags = [WITHOUT_REQUIRE_ESM, "--input-type=commonjs"];
    expect(await run(bare, process.execPath, ...flags, "-e", program, entry)).toEqual(
      succeeded(expect.stringMatching(/^(\w.*\n)\1$/)),
    );
  });

  test.each(portable)("%s bundles from its own files alone, without Node built-ins", async (entry) => {
    const { warnings, metafile } = await bundle(entry, "neutral");
    const [output] = Object.values(metafile.outputs);
    const foreign = Object.keys(metafile.inputs).filter(
      (file) => !/lockstile\/dist\/(index|core|adapters|tcp)/.test(file),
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
    const advice = "The local Upstash lacks a package. Run: npm install --save-dev ioredis";
    const both = `${advice} lua-redis-wasm@1\n`;
    const dev = (...args) => run(bare, join(bare, "node_modules/.bin/lockstile"), "dev", "--port=0", ...args);
    expect((await run(bare, process.execPath, "invoke.js")).stderr).toContain(both);
    expect(await dev()).toEqual({ code: 1, stdout: "", stderr: `lockstile: ${both}` });
    expect((await dev("--redis-url=redis://127.0.0.1:1")).stderr).toBe(`lockstile: ${advice}\n`);
  });
});

describe("lockstile/local installs and locks", { timeout: 600_000 }, () => {
  const invoke = (project) => run(project, process.execPath, "invoke.js", "./handler.js");

  test("by the command in the docs", async () => {
    const project = join(root, "by-the-docs");
    await install(project, tarball, ["@upstash/redis", "@middy/core"]);
    const [, command] = /^npm (install --save-dev .*)/m.exec(readFileSync("docs/testing.md", "utf8"));
    await must(project, "npm", ...command.split(" "));
    expect(await invoke(project)).toEqual(succeeded("1,2,3,4,5\n"));
  });

  test.each(["4.28.5", "6.2.0"])("beside ioredis %s, by its own advice", async (version) => {
    const project = join(root, `ioredis-${version}`);
    await install(project, tarball, ["@upstash/redis", "@middy/core"]);
    await must(project, "npm", "install", `ioredis@${version}`);
    const [, command] = /^Error: .* npm (install --save-dev .*)/m.exec((await invoke(project)).stderr);
    await must(project, "npm", ...command.split(" "));

    expect((await run(project, "npm", "ls", "--depth=0")).stdout).toContain(`ioredis@${version}`);
    expect(await invoke(project)).toEqual(succeeded("1,2,3,4,5\n"));
  });
});
