import { request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { Redis } from "@upstash/redis";
import { startLocalUpstash } from "lockstile/local";
import { describe, expect, onTestFinished, test } from "vitest";
import { scripts } from "../../src/core/lua.generated.js";
import { startProxy } from "../support/proxy.js";
import { startRedisServer } from "../support/redis-server.js";
import { useStore } from "../support/store.js";
import { envOf, lockstile, serve } from "./support.js";

const store = useStore();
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
    const sent = request.url === "/" ? change(JSON.parse(await text(request))) : undefined;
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
    local redis = { call = call, pcall = function(...) return pcall(call, ...) end, error_reply = real.error_reply }`);

describe("on a sound database", () => {
  test("passes, runs every script, and leaves the database as it was", async () => {
    await using _ = await store.locks.acquire("lock", { ttl: "10m" });
    const before = (await store.redis.keys("*")).sort();
    const proxy = await startProxy(store);
    const { code, ok, named, failed } = await doctor(proxy.url);

    expect({ code, ok, failed }).toEqual({ code: 0, ok: true, failed: [] });
    expect(named.push.status).toBe("ok");
    expect(named["round trip"].detail).toMatch(/^\d+\.\d ms from here/);
    expect(proxy.requests).toEqual(expect.arrayContaining(Object.keys(scripts)));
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
    ["SETRANGE does nothing", () => withCommand("SETRANGE", "return 0"), "queue", /place/],
    ["sorted sets do not work", () => withCommand("ZADD", "return 0"), "paths", /did not block its parent/],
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
