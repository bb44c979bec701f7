// The build of the scripts, and the modules on their own.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { linkScript } from "../../scripts/link-lua.mjs";
import { encodeCall } from "../../src/core/store/wire.js";
import { useStore } from "../support/store.js";

const store = useStore();
const link = (source) =>
  linkScript("main.lua", (file) => (file === "main.lua" ? source : readFileSync(`lua/${file}`, "utf8")));

function run(source) {
  const { keys, args } = encodeCall({ preloaded: { record: "record" } });
  const texts = link(source).parts.map(({ text }) => text);
  return store.redis.exec(["EVAL", texts.join(""), keys.length, ...keys, ...args]);
}

test.each([
  [
    "a module that is not there",
    'local Queue = require("queu")',
    /main\.lua requires lua\/include\/queu\.lua/,
  ],
  ["a module that is used and not required", "return Queue.caller()", /main\.lua:1 uses Queue/],
  ["arguments that are read by position", "return ARGV[6]", /uses ARGV/],
])("the build fails on %s", (_, source, cause) => {
  expect(() => link(source)).toThrow(cause);
});

test.each([
  ["a, b = a + 1, a", "assigns several values"],
  ["t.field, a = a, 1", "assigns several values"],
  ["t.field, t = unpack(t)", "assigns several values"],
  ["a = 1, tostring(a)", "assigns several values"],
  ["a = not b and t.field", 'assigns the result of "and"'],
  ["a = ((t.field and b) or a)", 'assigns the result of "or"'],
  ["t.run(function(given) given = t.field and b end)", 'assigns the result of "and"'],
  ["t.run(function(last) last = (tostring(a)) end)", "assigns a call in parentheses"],
  ["while a do a = t[a] end", "has a loop without a bound"],
  ["repeat a = t[a] until not a", "has a loop without a bound"],
  ["for _ = 1, math.huge do end", "has a loop without a bound"],
  ["for _ in function() return a end do end", "has a loop without a bound"],
  ["local function again() return again() end", "has a function that calls itself"],
  [
    "function t.ping() return t.pong() end function t.pong() t.ping() end",
    "has a function that calls itself",
  ],
])("the build refuses `%s`, with the file and line", (line, fault) => {
  const files = {
    "main.lua": 'return require("faulty")',
    "include/faulty.lua": `-- A comment.\nlocal a, b, t = 1, 2, {}\n${line}\nreturn t\n`,
  };
  expect(() => linkScript("main.lua", (file) => files[file])).toThrow(`lua/include/faulty.lua:3 ${fault}`);
});

test.each([
  "local c, d = a and b, a or b",
  "t.one, t.other = t.other and a, t.one",
  "a, b = unpack(t)",
  "a = 1 + (t.field and 1 or 0)",
  "a = t.field and b -- miscompiled on purpose",
])("the build accepts `%s`", (line) => {
  expect(() => link(`local a, b, t = 1, 2, {}\n${line}\n`)).not.toThrow();
});

const lineOf = (owner) => `\n${owner}\t1\t1\tw\t1000\t0\t0\t""`;

test.each([
  ["does not advance", lineOf("second"), "function() return Record.next(record) end", /does not advance/],
  ["meets a damaged line", `\ndamaged${lineOf("third")}`, "nil", /unreadable line/],
])("a walk over a record that %s gives an error", async (_, rest, step, cause) => {
  await store.redis.set("record", `${lineOf("first")}${rest}\n1\t0000000001000`);
  const walk = run(`
    local call, Record = require("call"), require("record")
    local record = Record.open(call.key("record"))
    for _ in Record.walk(record, ${step}) do end`);
  await expect(walk).rejects.toThrow(cause);
});

test("a record reads back as it was written, and saving one ticket leaves another alone", async () => {
  const reply = await run(`
    local call, Record = require("call"), require("record")
    local record = Record.open(call.key("record"))
    local function save(owner, expiry)
      local ticket = { owner = owner, token = 1, capacity = 1, expiry = expiry, restsUntil = 0, commits = 0, label = '""' }
      Record.save(record, ticket, owner)
    end
    save("first", 1000)
    save("second", 2000)
    save("first", 3000)
    local first, second = Record.find(record, "first"), Record.find(record, "second")
    Record.remove(record, { second })
    return { first.expiry, second.expiry, call.get(call.key("record")) == redis.call("GET", call.key("record")) }`);
  expect(reply).toEqual([3000, 2000, 1]);
  expect(await store.redis.get("record")).toMatch(/^\nfirst\t1\t1\tw\t3000\t0\t0\t""\n1\t\d{13}$/);
});
