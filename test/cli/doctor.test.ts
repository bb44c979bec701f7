import { request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "@upstash/redis";
import { startLocalUpstash } from "lockstile/local";
import { describe, expect, onTestFinished, test } from "vitest";
import { scripts as commandScripts } from "../../src/cli/lua.generated.js";
import { scripts as coreScripts } from "../../src/core/lua.generated.js";
import { startProxy } from "../support/proxy.js";
import { startRedisServer } from "../support/redis-server.js";
import { useStore } from "../support/store.js";
import { envOf, lockstile, serve } from "./support.js";

const store = useStore();
const scripts = { ...coreScripts, ...commandScripts };
const sourceOf = (sha) => Object.values(scripts).find((script) => script.sha === sha)?.text;

async function doctor(url, token = store.token) {
  const { code, stdout } = await lockstile(["doctor", "--json"], { env: envOf({ url, token }) });
  const { ok, checks } = JSON.parse(stdout);
  const named = Object.fromEntries(checks.map((check) => [check.name, check]));
  return {
    code,
    ok,
    named,
    failed: checks.filter(({ status }) => status === "failed").map(({ name }) => name),
  };
}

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

describe("on a sound database", () => {
  test("passes, runs every script, and leaves the database as it was", async () => {
    await using _ = await store.locks.acquire("lock", { ttl: "10m" });
    const before = (await store.redis.keys("*")).sort();
    const proxy = await startProxy(store);
    const { code, ok, named, failed } = await doctor(proxy.url);

    expect({ code, ok, failed }).toEqual({ code: 0, ok: true, failed: [] });
    expect(named.push.status).toBe("ok");
    expect(named.compiler).toMatchObject({ status: "ok", detail: expect.stringContaining("gets right") });
    expect(named["round trip"].detail).toMatch(/^\d+\.\d ms from here/);
    expect(proxy.requests).toEqual(expect.arrayContaining(Object.values(scripts).map(({ name }) => name)));
    expect(proxy.requests).not.toContain("scan");
    expect((await store.redis.keys("*")).sort()).toEqual(before);
  });

  test("warns of variables that the SDK would choke on", async () => {
    const { code, stdout } = await lockstile(["doctor"], {
      env: envOf({ url: `"${store.url}"`, token: store.token }),
    });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^warning +variables +Quotes .* UPSTASH_REDIS_REST_URL\.\n +.*Remove them\.$/m);
    expect(stdout).toMatch(/Locks work on this database, but see the warnings\.\n$/);
  });

  test("cleans up after Ctrl-C", async () => {
    const interrupt = new AbortController();
    const onOutput = ({ stdout }) => /ok +lock /.test(stdout) && interrupt.abort();
    const { code, stdout } = await lockstile(["doctor"], {
      env: envOf(store),
      interrupt: interrupt.signal,
      onOutput,
    });
    expect([code, stdout]).toEqual([130, expect.stringMatching(/skipped +queue.*Stopped before the end/s)]);
    expect(await store.redis.dbsize()).toBe(0);
  });
});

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
      "scripts cannot keep a hash",
      () => withCommand("HSET", "error('no HSET here')"),
      "batch",
      /2 of 1|no HSET/,
    ],
  ])("%s", async (_, start, name, detail) => {
    const { code, ok, named, failed } = await doctor(await start());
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
    const { code, named } = await doctor(await start());
    expect([code, named[name]]).toMatchObject([
      0,
      { status: "warning", detail: expect.stringMatching(detail) },
    ]);
  });

  test("WAIT is refused", async () => {
    const { code, named } = await doctor(await flawed((command) => command));
    expect([code, named.replicas]).toMatchObject([
      0,
      { status: "warning", detail: expect.stringMatching(/^WAIT is refused/) },
    ]);
  });

  test("no replica confirms, and the database does not list them", async () => {
    const proxy = await startProxy(store);
    proxy.always("info", ({ answer }) => answer(200, { result: btoa("maxmemory_policy:noeviction") }));
    const { code, named } = await doctor(proxy.url);
    expect([code, named.replicas]).toMatchObject([
      0,
      { status: "warning", detail: expect.stringMatching(/^No replica confirms/) },
    ]);
  });

  test("a sweep is slow", async () => {
    const slow = await flawed((command) => (command.includes("sweep") ? sleep(1500, command) : command));
    const { code, named } = await doctor(slow);
    expect([code, named["sweep time"].status]).toEqual([0, "warning"]);
  });

  test("subscriptions are refused", async () => {
    const proxy = await startProxy(store);
    proxy.always("subscribe", ({ answer }) => answer(400, { error: "ERR not here" }));
    const { code, named } = await doctor(proxy.url);
    expect([code, named.push]).toMatchObject([
      0,
      { status: "warning", detail: "A subscription did not open." },
    ]);
  });

  test.runIf(process.env.TEST_ENGINE === "redis")("eviction is on", async () => {
    const engine = await startRedisServer();
    onTestFinished(() => engine.stop());
    const { url, token, close } = await startLocalUpstash({ redisUrl: engine.url });
    onTestFinished(close);
    expect((await doctor(url, token)).named.eviction.status).toBe("ok");
    await new Redis({ url, token }).exec(["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]);
    expect((await doctor(url, token)).named.eviction).toMatchObject({
      status: "warning",
      detail: "The eviction policy is volatile-lru.",
    });
  });
});
