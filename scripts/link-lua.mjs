// Redis has no `require`, so a script and the modules that it requires from lua/include/ become one text.
import { createHash } from "node:crypto";
import luaparse from "luaparse";

const REQUIRE = /\brequire\("([\w-]+)"\)/g;
const GLOBALS = "redis error ipairs math pairs string table tonumber tostring type unpack".split(" ");
const READS_ARGUMENTS = "include/call.lua";

const variableOf = (module) => `module_${module.replaceAll("-", "_")}`;

/** A module that is used but not required would otherwise fail only when its line runs. */
function checkGlobals(file, source) {
  const allowed = [...GLOBALS, "require", ...(file === READS_ARGUMENTS ? ["KEYS", "ARGV"] : [])];
  const { globals } = luaparse.parse(source, { scope: true, luaVersion: "5.1" });
  const unknown = globals.find(({ name }) => !allowed.includes(name));
  if (unknown) throw new Error(`lua/${file} uses ${unknown.name}, which it neither defines nor requires`);
}

/** Comment lines are left empty, so that the lines of an error still match the file's. */
const withoutComments = (source) => source.replace(/^ *--.*$/gm, "");

/** Returns the script's `parts` in order, each with its `file`, `text` and `firstLine`, and the `sha` of the whole. */
export function linkScript(script, read) {
  const parts = [];
  let nextLine = 1;

  function add(file, wrap, requiredBy) {
    if (parts.some((part) => part.file === file)) return;
    if (requiredBy.includes(file))
      throw new Error(`lua/${file} requires itself, through ${requiredBy.at(-1)}`);
    let source;
    try {
      source = withoutComments(read(file));
    } catch (cause) {
      throw new Error(`lua/${requiredBy.at(-1)} requires lua/${file}, which cannot be read`, { cause });
    }
    checkGlobals(file, source);
    for (const [, module] of source.matchAll(REQUIRE)) {
      const asVariable = (body) => `local ${variableOf(module)} = (function() ${body}end)()\n`;
      add(`include/${module}.lua`, asVariable, [...requiredBy, file]);
    }
    const text = wrap(source.replace(REQUIRE, (_, module) => variableOf(module)));
    parts.push({ file, text, firstLine: nextLine });
    nextLine += text.split("\n").length - 1;
  }

  add(script, (body) => body, []);
  const whole = parts.map(({ text }) => text).join("");
  return { parts, sha: createHash("sha1").update(whole).digest("hex") };
}
