// The build of the scripts: what it refuses, and that joining modules keeps their meaning.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { linkScript } from "../../../scripts/link-lua.mjs";
import { Store } from "../../../src/core/store/store.js";
import { overRest } from "../../../src/core/store/upstash.js";
import { encodeCall } from "../../../src/core/store/wire.js";
import { useStore } from "../../support/store.js";

const store = useStore();
const link = (source, modules = {}) =>
  linkScript(
    "main.lua",
    (file) => ({ "main.lua": source, ...modules })[file] ?? readFileSync(`lua/${file}`, "utf8"),
  );

const textOf = ({ parts }) => parts.map(({ text }) => text).join("");

function run(source, modules) {
  const { keys, args } = encodeCall({ preloaded: { record: "record" } });
  return store.redis.exec(["EVAL", textOf(link(source, modules)), keys.length, ...keys, ...args]);
}

test.each([
  [
    "a module that is not there",
    'local Queue = require("lock/queu")',
    /main\.lua requires lua\/lock\/include\/queu\.lua/,
  ],
  ["a module that is used and not required", "return Queue.save()", /main\.lua:1 uses Queue/],
  ["arguments that are read by position", "return ARGV[6]", /uses ARGV/],
  [
    "a misspelt member",
    'local Tree = require("lock/tree")\nreturn Tree.lnik()',
    /main\.lua:2 uses Tree\.lnik, which/,
  ],
  [
    "a module that is used as a value",
    'local Tree = require("lock/tree")\nreturn { Tree }',
    /main\.lua:2 may use Tree only/,
  ],
  [
    "a member that gopher-lua would assign wrongly",
    'local call = require("store/call")\ncall.args = call.keys.a and {}',
    /main\.lua:2 assigns the result/,
  ],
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
  ["a = = 1", "is not valid Lua"],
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
    "main.lua": 'return require("faulty").run()',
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

const COUNTERS = {
  "include/early.lua": `local Early = {}
    local STEP = 10
    local total = 0
    function Early.add(times)
      total = total + times * STEP
      return total
    end
    -- Only the late module calls these two.
    function Early.addStep(STEP)
      return Early.add(STEP)
    end
    function Early.fail()
      error("early")
    end
    function Early.unused()
      return "never called"
    end
    return Early`,
  "include/late.lua": `local Early = require("early")
    local Late = {}
    local total = Early.add(100)
    function Late.add()
      total = total + 1
      return total .. " " .. Early.addStep(2)
    end
    function Late.fail(isOwn)
      error(isOwn and "late" or Early.fail())
    end
    return Late`,
};

test("modules keep their own locals, and a late one runs once, when it is first used", async () => {
  const source = `local Early = require("early")
    return { Early.add(1), require("late").add(), require("late").add() }`;
  expect(await run(source, COUNTERS)).toEqual([10, "1011 1030", "1012 1050"]);
  expect(textOf(link(source, COUNTERS))).not.toContain("never called");
});

test.each([
  ["Early.fail()", "lua/include/early.lua:13: early"],
  ['require("late").fail(false)', "lua/include/early.lua:13: early"],
  ['require("late").fail(true)', "lua/include/late.lua:9: late"],
  ['require("late").add() error("main")', "lua/main.lua:2: main"],
])("an error in `%s` names its file and line", async (line, message) => {
  const linked = link(`local Early = require("early")\n${line}`, COUNTERS);
  const script = { statuses: [], sha: linked.sha, text: textOf(linked), sources: linked.parts };
  const client = new Store(overRest(store.redis), { prefix: "lockstile", timeout: 2000 });
  await expect(client.run(script, { preloaded: {} })).rejects.toThrow(message);
});
