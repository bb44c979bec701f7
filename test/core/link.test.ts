// The build of the scripts, and the modules on their own.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { linkScript } from "../../scripts/link-lua.mjs";
import { encodeCall } from "../../src/core/store/wire.js";
import { useStore } from "../support/store.js";

const store = useStore();
const link = (source) =>
  linkScript("main.lua", (file) => (file === "main.lua" ? source : readFileSync(`lua/${file}`, "utf8")));

test.each([
  [
    "a module that is not there",
    'local Queue = require("queu")',
    /main\.lua requires lua\/include\/queu\.lua/,
  ],
  ["a module that is used and not required", "return Queue.caller()", /main\.lua uses Queue/],
  ["arguments that are read by position", "return ARGV[6]", /uses ARGV/],
])("the build fails on %s", (_, source, cause) => {
  expect(() => link(source)).toThrow(cause);
});

test("a record reads back as it was written, and saving one ticket leaves another alone", async () => {
  const { parts } = link(`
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
  const { keys, args } = encodeCall({ preloaded: { record: "record" } });
  const script = parts.map(({ text }) => text).join("");
  expect(await store.redis.exec(["EVAL", script, keys.length, ...keys, ...args])).toEqual([3000, 2000, 1]);
  expect(await store.redis.get("record")).toMatch(/^\nfirst\t1\t1\tw\t3000\t0\t0\t""\n1\t\d{13}$/);
});
