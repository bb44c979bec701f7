import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isBroken, linksOf } from "./package/links.js";

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((file) => statSync(file).isFile());

const pages = [
  "CHANGELOG.md",
  ...[".", "bench", "functions", "lua", "test"].map((folder) => join(folder, "README.md")),
  ...filesIn("docs"),
];
const links = pages.flatMap(linksOf);

test("every TypeScript example compiles as a module of its own", () => {
  mkdirSync(".tmp", { recursive: true });
  const folder = mkdtempSync(".tmp/docs-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const page of pages) {
    const text = readFileSync(page, "utf8");
    for (const { 1: code, index } of text.matchAll(/^```ts\n(.*?)^```/gms)) {
      const line = text.slice(0, index).split("\n").length;
      writeFileSync(join(folder, `${page.replaceAll("/", "-")}-line-${line}.ts`), `${code}\nexport {};\n`);
    }
  }
  expect(readdirSync(folder).length).toBeGreaterThan(0);
  const config = {
    extends: "../../tsconfig.json",
    include: [".", "../../examples", "../../test/support/cloudflare-workers.d.ts"],
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  const { stdout, status } = spawnSync("node_modules/.bin/tsc", ["-p", folder], { encoding: "utf8" });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});

test("every link leads to a file and a heading", () => {
  expect(links.filter(isBroken)).toEqual([]);
});

test("every page and example has a link that leads to it", () => {
  const linked = new Set(["README.md", ...links.map(({ file }) => file)]);
  expect([...pages, ...filesIn("examples")].filter((file) => !linked.has(file))).toEqual([]);
});
