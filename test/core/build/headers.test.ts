// A script's header is its contract with the client, so it must name all that the script reads and replies.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scripts as command } from "../../../src/cli/lua.generated.js";
import { scripts as core } from "../../../src/core/lua.generated.js";

const read = (file) => readFileSync(`lua/${file}`, "utf8");
const headerOf = (file) => read(file).split("\n\n")[0];
const findAll = (text, pattern) => [...new Set(Array.from(text.matchAll(pattern), ([, name]) => name))];

/** The names in the first column of one section, such as Keys. */
function listed(header, section) {
  const rows = findAll(header, new RegExp(`^-- ${section} +(.*(\n-- {8}.*)*)`, "gm")).join("\n");
  return findAll(rows, /^(?:-- +)?(\w+(?:, \w+)*)/gm).flatMap((names) => names.split(", "));
}

const PARAMS = "lock/include/params.lua";
/** The modules whose own headers name what they read. */
const READERS = ["batch/include/limits.lua", "once/include/hook.lua", "store/include/call.lua"];

/** With those of the readers that it has, and the comments of the groups in params.lua that it says it takes. */
function fullHeaderOf(files) {
  const header = headerOf(files.at(-1));
  const takes = /^-- Takes {2}(.*)/m.exec(header)?.[1] ?? "";
  const groups = [...read(PARAMS).matchAll(/((?:^--.*\n)+)function Params\.(\w+)/gm)];
  const taken = groups.filter(([, , name]) => takes.includes(name)).map(([, comment]) => comment);
  return [header, ...READERS.filter((file) => files.includes(file)).map(headerOf), ...taken].join("\n");
}

// The linked text has only what the script can reach, and spells `call.args` as `call__args`.
const USES = {
  Keys: /(?:\b|call__)keys\.(\w+)/g,
  Args: /(?:\bargs\.|call__args\.|call__number\("|call__flag\("|call__words\(")(\w+)/g,
  Reply: /\{ "([a-z]+)"/g,
};

test.each(Object.entries({ ...core, ...command }))(
  "the header of %s lists each key, argument and status",
  (_, { text, sources }) => {
    const header = fullHeaderOf(sources.map(({ file }) => file));
    for (const [section, pattern] of Object.entries(USES)) {
      expect(listed(header, section)).toEqual(expect.arrayContaining(findAll(text, pattern)));
    }
  },
);

test("no other module reads the call's keys and arguments", () => {
  const modules = readdirSync("lua", { recursive: true }).filter((file) => /include.*\.lua$/.test(file));
  const readsCall = (file) => /call\.(keys|args|number|flag|words|lists)\b/.test(read(file));
  expect(modules.filter(readsCall).sort()).toEqual([...READERS, PARAMS].sort());
});
