// Redis has no `require`, so a script and the modules that it requires from lua/include/ become one text.
import { createHash } from "node:crypto";
import { checkLua } from "./check-lua.mjs";

const REQUIRE = /\brequire\("([\w-]+)"\)/g;

const loaderOf = (module) => `require_${module.replaceAll("-", "_")}`;
const lineCount = (text) => text.split("\n").length - 1;

/** Comment lines are left empty, so that the lines of an error still match the file's. */
const withoutComments = (source) => source.replace(/^ *--.*$/gm, "");

/** The script's modules in the order in which they are needed, and then the script. */
function collect(file, read, requiredBy = [], found = new Map()) {
  if (found.has(file)) return found;
  if (requiredBy.includes(file)) throw new Error(`lua/${file} requires itself, through ${requiredBy.at(-1)}`);
  let source;
  try {
    source = withoutComments(read(file));
  } catch (cause) {
    throw new Error(`lua/${requiredBy.at(-1)} requires lua/${file}, which cannot be read`, { cause });
  }
  checkLua(file, source);
  for (const [, module] of source.matchAll(REQUIRE)) {
    collect(`include/${module}.lua`, read, [...requiredBy, file], found);
  }
  return found.set(file, source);
}

/** As in plain Lua, a module runs when it is first required. Redis builds it anew at each call of the script. */
function asLoader(file, source) {
  const loader = loaderOf(/include\/(.*)\.lua/.exec(file)[1]);
  const result = `${loader}_result`;
  const body = source.replace(/return (\w+)\n$/, `${result} = $1\n`);
  return `local ${result} local function ${loader}() if not ${result} then ${body}end return ${result} end\n`;
}

/** Returns the script's `parts` in order, each with its `file`, `text` and `firstLine`, and the `sha` of the whole. */
export function linkScript(script, read) {
  let nextLine = 1;
  const parts = [...collect(script, read)].map(([file, text]) => {
    const source = text.replace(REQUIRE, (_, module) => `${loaderOf(module)}()`);
    const part = { file, text: file === script ? source : asLoader(file, source), firstLine: nextLine };
    nextLine += lineCount(part.text);
    return part;
  });
  const whole = parts.map(({ text }) => text).join("");
  return { parts, sha: createHash("sha1").update(whole).digest("hex") };
}
