// `doctor` on databases that each have one flaw.
import { request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { scripts as commandScripts } from "../../src/cli/lua.generated.js";
import { scripts as coreScripts } from "../../src/core/lua.generated.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { doctor, serve } from "./support.js";

const store = useStore();
const scripts = { ...coreScripts, ...commandScripts };
const sourceOf = (sha) => Object.values(scripts).find((script) => script.sha === sha)?.text;

const examine = (url) => doctor(url, store.token);

/** A database with a flaw: `change` returns the command to run instead, or the error to answer with. */
function flawed(change) {
  return serve(async (request, response) => {
    // It has no WAIT either, so each script comes alone.
    if (request.url === "/pipeline")
      return response.writeHead(400).end('{"error":"ERR unknown command WAIT"}');
    const sent = request.url === "/" ? await change(JSON.parse(await text(request))) : undefined;
    if (typeof sent === "string") return response.writeHead(400).end(JSON.stringify({ error: sent }));
    const headers = { authorization: request.headers.authorization };
    const upstream = forward(store.url + request.url, { method: "POST", headers }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode));
      response.on("close", () => reply.destroy());
    });
    upstream.end(JSON.stringify(sent));
  });
}

/** A database whose Lua differs: `start` runs ahead of every script. */
const withLua = (start) =>
  flawed(([name, script, ...rest]) => {
    const source = name === "EVAL" ? script : name === "EVALSHA" && sourceOf(script);
    return source
      ? ["EVAL", `${start}\n${source}`, ...rest]
      : [name, script, ...rest].filter((word) => word !== undefined);
  });

/** A database in whose scripts `command` runs this Lua instead, on its arguments `a`. */
const withCommand = (command, body) =>
  withLua(`local real = redis
    local function call(name, ...) local a = {...} if name == "${command}" then ${body} end return real.call(name, ...) end
    local redis = { call = call, pcall = function(name, ...)
      if name ~= "${command}" then return real.pcall(name, ...) end
      local ok, result = pcall(call, name, ...)
      if ok then return result end
      return { err = tostring(result) }
    end }`);

/** A database that answers "done" to this script without running it. */
const skipping = ({ sha, text }) =>
  flawed((command) => ([sha, text].includes(command[1]) ? ["EVAL", "return { 'done' }", 0] : command));

/** A database that finds the keys with this in their names empty, for the caller with this label. */
const misreading = (name, label) =>
  withCommand(
    "MGET",
    `if table.concat(ARGV):find("${label}", 1, true) then
      local values = real.call(name, ...)
      for at, key in ipairs(a) do if key:find("${name}", 1, true) then values[at] = false end end
      return values
    end`,
  );

/** A database in which `command` leaves its argument of this number without an expiry. */
const persistingAfter = (command, argument) =>
  withCommand(
    command,
    `local result = real.call(name, ...) real.call("PERSIST", a[${argument}]) return result`,
  );

/** A database whose redis.pcall returns this Lua for a command that failed with `result`. */
const withFailuresAs = (failure) =>
  withLua(`local real = redis
    local redis = { call = real.call, pcall = function(...)
      local result = real.pcall(...)
      if type(result) == "table" and result.err then return ${failure} end
      return result
    end }`);

describe("fails, names the cause and cleans up, when", () => {
  const refusing = (pattern, error) => () =>
    flawed((command) => (pattern.test(command[0]) ? error : command));
  test.each([
    ["the token is read-only", refusing(/^(SET|EVAL)/, "NOPERM no permission"), "credentials", /read-only/],
    ["scripts are off", refusing(/^EVAL/, "ERR unknown command 'EVAL'"), "scripts", /unknown command/],
    ["NOSCRIPT is worded otherwise", refusing(/^EVALSHA/, "ERR no such script"), "scripts", /NOSCRIPT/],
    [
      "scripts cannot read the clock",
      () => withCommand("TIME", "error('no TIME here')"),
      "server time",
      /no TIME here/,
    ],
    [
      "their clock stands still",
      () => withCommand("TIME", "return {'4000000000', '0'}"),
      "server time",
      /moved 0 ms/,
    ],
    [
      "keys expire by another clock",
      () => withCommand("TIME", "local t = real.call('TIME') return {t[1] + 3600, t[2]}"),
      "expiry",
      /has \d{7} ms left/,
    ],
    [
      "SET ignores its expiry",
      () => withCommand("SET", "return real.call('SET', a[1], a[2])"),
      "expiry",
      /no time left/,
    ],
    [
      "large numbers are rounded",
      () =>
        withLua(`local format = string.format
          local string = { format = function(...) return (format(...):gsub("^(" .. ("%d"):rep(14) .. ")%d%d$", "%100")) end }`),
      "exact tokens",
      /got 9007199254740900/,
    ],
    [
      "a lock's record is not kept",
      () => withCommand("SET", "if a[1]:find(':lock:') then return end"),
      "lock",
      /second time/,
    ],
    ["SETRANGE does nothing", () => withCommand("SETRANGE", "return 0"), "SETRANGE", /left "pr\?"/],
    [
      "a queue with a waiter is not stored",
      () => withCommand("SET", "if a[1]:find('queue') and a[2]:find('\\tw\\t') then return end"),
      "queue",
      /place|is held|turn/,
    ],
    [
      "a backup is not restored",
      () => withCommand("RENAME", "if a[1]:find(':backup:') then return end"),
      "failed commit",
      /first command applied/,
    ],
    [
      "a result is not stored",
      () => withCommand("SET", "if a[1]:find(':result:') then return end"),
      "once",
      /second time/,
    ],
    [
      "a minHold cannot be given up",
      () =>
        flawed((command) =>
          command.map((word) => (word === "dropMinHold" && command.includes("ttl") ? "unread" : word)),
        ),
      "minHold",
      /failed kept its minHold/,
    ],
    [
      "a waiting reader is let in",
      () => misreading("readers", "second reader"),
      "shared queue",
      /second reader got the lock before/,
    ],
    [
      "a limit is overrun",
      () => misreading("limit", "third waiter"),
      "limit",
      /third waiter got the lock before/,
    ],
    [
      "a child passes its waiting parent",
      () => misreading("mall", "mall/2"),
      "path queue",
      /mall\/2 got the lock before/,
    ],
    ["a reservation cannot be ended", () => skipping(scripts.endReservation), "reservation", /not released/],
    [
      "sorted sets do not work",
      () => withCommand("ZADD", "return 0"),
      "exact scores",
      /came back as nothing/,
    ],
    [
      "scores lose their fraction",
      () => withCommand("ZADD", "return real.call('ZADD', a[1], (a[2]:gsub('%..*', '')), a[3])"),
      "exact scores",
      /1798761717123.5 came back as 1798761717123.00/,
    ],
    [
      "a path's ancestors are not told of it",
      () => withCommand("ZADD", "if not a[1]:find(':probe') then return 0 end"),
      "paths",
      /did not block its parent/,
    ],
    [
      "redis.pcall gives an error as text",
      () => withFailuresAs("result.err"),
      "script errors",
      /type string/,
    ],
    [
      "redis.pcall names its error otherwise",
      () => withFailuresAs("{ error = result.err }"),
      "script errors",
      /without err/,
    ],
    ["SETRANGE drops the expiry", () => persistingAfter("SETRANGE", 1), "SETRANGE", /no time left/],
    ["RENAME drops the expiry", () => persistingAfter("RENAME", 2), "RENAME", /no time left/],
    ["COPY drops the expiry", () => persistingAfter("COPY", 2), "COPY", /no time left/],
    [
      "COPY keeps the expiry of the key that it replaces",
      () => withCommand("COPY", "real.call('SET', a[2], real.call('GET', a[1]), 'KEEPTTL') return 1"),
      "COPY",
      /has 1\d{5} ms left/,
    ],
    [
      "scripts cannot join a long list",
      () =>
        withLua(`local concat = table.concat
        local table = { insert = table.insert, sort = table.sort, remove = table.remove,
          concat = function(list, glue) return concat(list, glue or "", 1, math.min(#list, 1500)) end }`),
      "sweep",
      /left 751 live/,
    ],
    [
      "scripts cannot read the inputs of a batch",
      () => withCommand("ZRANGEBYSCORE", "if a[1]:find(':inbox:') then error('no ZRANGEBYSCORE here') end"),
      "batch",
      /2 of 1|no ZRANGEBYSCORE/,
    ],
  ])("%s", async (_, start, name, detail) => {
    const { code, ok, named, failed } = await examine(await start());
    expect({ code, ok, first: failed[0] }).toEqual({ code: 1, ok: false, first: name });
    expect(named[name]).toMatchObject({
      detail: expect.stringMatching(detail),
      consequence: expect.any(String),
    });
    expect(await store.redis.dbsize()).toBe(0);
  });
});

describe("only warns when", () => {
  const noCache = () => flawed((command) => (command[0] === "EVALSHA" ? "NOSCRIPT not kept" : command));
  test.each([
    ["a script's PUBLISH goes nowhere", () => withCommand("PUBLISH", "return 0"), "push", /did not reach/],
    [
      "scripts may not PUBLISH",
      () => withCommand("PUBLISH", "error('no PUBLISH here')"),
      "push",
      /no PUBLISH/,
    ],
    ["scripts are not cached", noCache, "script cache", /NOSCRIPT/],
    [
      "it cannot clean up",
      () => flawed((command) => (command[0] === "DEL" ? "ERR no" : command)),
      "clean-up",
      /ERR no/,
    ],
  ])("%s", async (_, start, name, detail) => {
    const { code, named } = await examine(await start());
    expect([code, named[name]]).toMatchObject([
      0,
      { status: "warning", detail: expect.stringMatching(detail) },
    ]);
  });

  test("WAIT is refused", async () => {
    const { code, named } = await examine(await flawed((command) => command));
    expect([code, named.replicas]).toMatchObject([
      0,
      { status: "warning", detail: expect.stringMatching(/^WAIT is refused/) },
    ]);
  });

  test("no replica confirms, and the database does not list them", async () => {
    const proxy = await startProxy(store);
    proxy.always("info", ({ answer }) => answer(200, { result: btoa("maxmemory_policy:noeviction") }));
    const { code, named } = await examine(proxy.url);
    expect([code, named.replicas]).toMatchObject([
      0,
      { status: "warning", detail: expect.stringMatching(/^No replica confirms/) },
    ]);
  });

  test("a sweep is slow", async () => {
    const slow = await flawed((command) => (command.includes("sweep") ? sleep(1500, command) : command));
    const { code, named } = await examine(slow);
    expect([code, named["sweep time"].status]).toEqual([0, "warning"]);
  });

  test("subscriptions are refused", async () => {
    const proxy = await startProxy(store);
    proxy.always("subscribe", ({ answer }) => answer(400, { error: "ERR not here" }));
    const { code, named } = await examine(proxy.url);
    expect([code, named.push]).toMatchObject([
      0,
      { status: "warning", detail: "A subscription did not open." },
    ]);
  });
});
