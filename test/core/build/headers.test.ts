// A script's header is its contract with src/core/store/, so it must name all that the script reads and replies.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scripts } from "../../../src/core/lua.generated.js";

const read = (file) => readFileSync(`lua/${file}`, "utf8");
const headerOf = (file) => read(file).split("\n\n")[0];
const findAll = (text, pattern) => [...new Set(Array.from(text.matchAll(pattern), ([, name]) => name))];

/** The names in the first column of one section, such as Keys. */
function listed(header, section) {
  const rows = findAll(header, new RegExp(`^-- ${section} +(.*(\n-- {8}.*)*)`, "gm")).join("\n");
  return findAll(rows, /^(?:-- +)?(\w+(?:, \w+)*)/gm).flatMap((names) => names.split(", "));
}

/** With that of call.lua, and the comments of the groups in params.lua that it says it takes. */
function fullHeaderOf(file) {
  const takes = /^-- Takes {2}(.*)/m.exec(headerOf(file))?.[1] ?? "";
  const groups = [...read("include/params.lua").matchAll(/((?:^--.*\n)+)function Params\.(\w+)/gm)];
  const taken = groups.filter(([, , name]) => takes.includes(name)).map(([, comment]) => comment);
  return [headerOf(file), headerOf("include/call.lua"), ...taken].join("\n");
}

// The linked text has only what the script can reach, and spells `call.args` as `call__args`.
const USES = {
  Keys: /(?:\b|call__)keys\.(\w+)/g,
  Args: /(?:\bargs\.|call__args\.|call__number\("|call__flag\("|call__words\(")(\w+)/g,
  Reply: /\{ "([a-z]+)"/g,
};

test.each(Object.values(scripts).map(({ text, sources }) => [sources.at(-1).file, text]))(
  "the header of %s lists each key, argument and status",
  (file, text) => {
    for (const [section, pattern] of Object.entries(USES)) {
      expect(listed(fullHeaderOf(file), section)).toEqual(expect.arrayContaining(findAll(text, pattern)));
    }
  },
);

test("only call.lua and params.lua among the includes read the call's keys and arguments", () => {
  const readsCall = (file) => /call\.(keys|args|number|flag|words|lists)\b/.test(read(`include/${file}`));
  expect(readdirSync("lua/include").filter(readsCall).sort()).toEqual(["call.lua", "params.lua"]);
});
