// Turns lua/ into src/core/lua.generated.ts: each script with the modules that it requires, and its SHA-1.
import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { linkScript } from "./link-lua.mjs";

const folder = new URL("../lua/", import.meta.url);
const target = fileURLToPath(new URL("../src/core/lua.generated.ts", import.meta.url));
const read = (file) => readFileSync(new URL(file, folder), "utf8");
const toCamelCase = (file) =>
  file.replace(/\.lua$/, "").replace(/-(\w)/g, (_, letter) => letter.toUpperCase());

const files = readdirSync(folder).filter((file) => file.endsWith(".lua"));
const scripts = files.sort().map((file) => ({ name: toCamelCase(file), ...linkScript(file, read) }));
// A function that several scripts have is embedded once.
const piecesOf = (parts) => parts.flatMap(({ text }) => text.split(/(?<=\n\n)(?=\w)|(?<=\nend\n)/));
const texts = [...new Set(scripts.flatMap(({ parts }) => piecesOf(parts)))];

const entries = scripts.map(({ name, sha, parts }) => {
  const text = piecesOf(parts).map((piece) => texts.indexOf(piece));
  const sources = JSON.stringify(parts.map(({ file, firstLine }) => ({ file, firstLine })));
  return `  ${name}: { sha: "${sha}", text: join([${text}]), sources: ${sources} },`;
});
const generated = `// Generated from lua/ by scripts/embed-lua.mjs.
export interface Script {
  readonly sha: string;
  readonly text: string;
  /** The files that the text is made of, in order, each with the line at which it starts. */
  readonly sources: readonly { readonly file: string; readonly firstLine: number }[];
}
const texts = ${JSON.stringify(texts, null, 2)};
const join = (indexes: number[]): string => indexes.map((index) => texts[index]).join("");
export const scripts = {
${entries.join("\n")}
} satisfies Record<string, Script>;
`;

// Renamed into place, so that a test run in another terminal never imports half a file.
writeFileSync(`${target}.${process.pid}`, generated);
renameSync(`${target}.${process.pid}`, target);
