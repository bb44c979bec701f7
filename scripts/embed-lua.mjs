// Turns lua/ into TypeScript: each script with the modules that it requires, and its SHA-1.
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path/posix";
import { fileURLToPath } from "node:url";
import { linkScript } from "./link-lua.mjs";

const root = new URL("../lua/", import.meta.url);
const read = (file) => readFileSync(new URL(file, root), "utf8");
const toCamelCase = (text) => text.replace(/-(\w)/g, (_, letter) => letter.toUpperCase());

const folders = readdirSync(root).filter((name) => !name.includes("."));
const files = folders.sort().flatMap((folder) =>
  readdirSync(new URL(folder, root))
    .filter((name) => name.endsWith(".lua"))
    .map((name) => `${folder}/${name}`),
);

/** The first column of the Reply section, with which its header ends. */
function statusesOf(file) {
  const [, rows = ""] = /^-- Reply {2}(.*(\n-- {8}.*)*)/m.exec(read(file)) ?? [];
  return Array.from(rows.matchAll(/^(?:-- {8})?([a-z]+(?:, [a-z]+)*) {2}/gm), ([, names]) =>
    names.split(", "),
  ).flat();
}

function toScript(file, key, readFile = read) {
  const name = toCamelCase(basename(file, ".lua"));
  return { file, key: key ?? name, name, statuses: statusesOf(file), ...linkScript(file, readFile) };
}

/** A feature with a hook gets the scripts that call one a second time, linked with its own. */
function withHookOf(feature) {
  const [plain, own] = ["lock", feature].map((folder) => `require("${folder}/hook")`);
  const readWithHook = (file) => read(file).replace(plain, own);
  return files
    .filter((file) => read(file).includes(plain))
    .map((file) => toScript(file, toCamelCase(`${feature}-${basename(file, ".lua")}`), readWithHook));
}

function write(path, scripts, typeOfScript) {
  // A function that several scripts have is embedded once.
  const piecesOf = (parts) => parts.flatMap(({ text }) => text.split(/(?<=\n\n)(?=\w)|(?<=\nend\n)/));
  const texts = [...new Set(scripts.flatMap(({ parts }) => piecesOf(parts)))];
  const entries = scripts.map(({ key, name, statuses, sha, parts }) => {
    const text = piecesOf(parts).map((piece) => texts.indexOf(piece));
    const sources = parts.map(({ file, firstLine }) => ({ file, firstLine }));
    return `  ${key}: { ...${JSON.stringify({ name, statuses, sha, sources })}, text: join([${text}]) },`;
  });
  const generated = `// Generated from lua/ by scripts/embed-lua.mjs.
import type { Script } from "${typeOfScript}";
const texts = ${JSON.stringify(texts, null, 2)};
const join = (indexes: number[]): string => indexes.map((index) => texts[index]).join("");
export const scripts = {
${entries.join("\n")}
} satisfies Record<string, Script>;
`;
  // Renamed into place, so that a test run in another terminal never imports half a file.
  const target = fileURLToPath(new URL(`../src/${path}`, import.meta.url));
  writeFileSync(`${target}.${process.pid}`, generated);
  renameSync(`${target}.${process.pid}`, target);
}

const hasHook = (folder) => folder !== "lock" && existsSync(new URL(`${folder}/include/hook.lua`, root));
const scripts = [...files.map((file) => toScript(file)), ...folders.filter(hasHook).flatMap(withHookOf)];
const isOfCommand = ({ file }) => dirname(file) === "cli";
write(
  "core/lua.generated.ts",
  scripts.filter((script) => !isOfCommand(script)),
  "./store/script.js",
);
write("cli/lua.generated.ts", scripts.filter(isOfCommand), "../core/store/script.js");
