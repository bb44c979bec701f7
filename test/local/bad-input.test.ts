import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { Redis } from "@upstash/redis";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { ok, startLocal, useLocal } from "./support.js";

const { local, send, call, post, command } = useLocal();
const LIMIT = 10 * 1024 * 1024;

/** Another client still gets its own answers, from the same database. */
async function expectUnspoilt() {
  const word = crypto.randomUUID();
  expect(await command("EVAL", "return ARGV[1]", 0, word)).toEqual(ok(word));
}

describe("no body crashes or hangs the server", () => {
  const route = fc.constantFrom("/", "/pipeline", "/multi-exec", "/set/key", "/eval");
  const survives = (body) =>
    fc.assert(
      fc.asyncProperty(route, body, async (path, body) => {
        const response = await send(path, { body });
        const answers = [await response.json()].flat();
        expect([200, 400]).toContain(response.status);
        for (const answer of answers) expect(Object.keys(answer).join()).toMatch(/^(result|error)$/);
        await expectUnspoilt();
      }),
      { seed: 1, numRuns: 150 },
    );

  test("any bytes", () => survives(fc.uint8Array()));

  test("any JSON, whole or cut short", () =>
    survives(fc.tuple(fc.json(), fc.nat(3)).map(([text, cut]) => text.slice(0, text.length - cut))));

  test("every command that Redis has, with any arguments", async () => {
    const names = (await command("COMMAND", "LIST")).body.result.filter((name) => !name.includes("|"));
    expect(names.length).toBeGreaterThan(150);
    const argument = fc.oneof(
      fc.constantFrom("key", "", "0", "-1", "*", "$", "BLOCK", "STREAMS", "\r\n+OK\r\n", 1e300, true),
      fc.integer({ min: -3, max: 3 }),
      fc.string({ unit: "binary", maxLength: 4 }),
    );
    const samples = fc.sample(fc.array(argument, { maxLength: 5 }), { seed: 1, numRuns: names.length * 8 });
    for (const name of names.sort()) {
      const commands = samples.splice(0, 8).map((args) => [name, ...args]);
      const { status, body } = await post("/pipeline", [...commands, ["PING", name]]);
      expect({ status, last: body[8] }).toEqual({ status: 200, last: { result: name } });
    }
    await expectUnspoilt();
  });

  test.each([
    ["brackets a million deep", "[".repeat(1e6) + "]".repeat(1e6), /starts with its name/],
    ["text that is not UTF-8", Buffer.from('["PING","é"]', "latin1"), /not JSON/],
    ["nothing", "", /not JSON/],
    ["an object as an argument", '["PING",{"toString":1}]', /string, a number or a boolean/],
    ["a whole command in one string", '["GET key"]', /unknown command "GET KEY"/],
  ])("%s", async (_, body, reason) => {
    expect(await call("/", { body })).toEqual({
      status: 400,
      body: { error: expect.stringMatching(reason) },
    });
    await expectUnspoilt();
  });

  test("a body that its sender abandons is not run", async () => {
    const headers = { authorization: `Bearer ${local.token}`, "content-length": 100, expect: "100-continue" };
    const upload = request(`${local.url}/set/key`, { method: "POST", headers });
    await once(upload, "continue");
    upload.write("half", () => upload.destroy());
    await once(upload, "error");
    expect(await command("DBSIZE")).toEqual(ok(0));
  });
});

describe("the 10 MB limit", () => {
  const tooLarge = { error: expect.stringMatching(/^ERR max request size exceeded/) };

  test("lets a body of just that size through", async () => {
    expect(await call("/set/key", { body: Buffer.alloc(LIMIT) })).toEqual(ok("OK"));
  });

  test.each([
    ["announced", { "content-length": LIMIT + 1 }, 1],
    ["unannounced", {}, LIMIT + 1],
  ])("refuses an %s larger body before it has ended", async (_, headers, sent) => {
    const upload = request(`${local.url}/set/key?_token=${local.token}`, { method: "POST", headers });
    onTestFinished(() => upload.destroy());
    upload.write(Buffer.alloc(sent));
    const [response] = await once(upload, "response");
    expect([response.statusCode, await json(response)]).toEqual([400, tooLarge]);
    expect(await command("DBSIZE")).toEqual(ok(0));
  });

  test("reaches the SDK as that error, not as a cut connection", async () => {
    const redis = new Redis({ url: local.url, token: local.token, retry: false });
    const error = await redis.set("key", "x".repeat(LIMIT)).catch((error) => error);
    expect({ error: error.message.slice(0, 100) }).toEqual(tooLarge);
  });
});

describe("one request cannot spoil the next", () => {
  test.each([
    "MULTI",
    "select 1",
    "WATCH key",
    "SUBSCRIBE news",
    "MONITOR",
    "HELLO 3",
    "CLIENT REPLY OFF",
    "REPLCONF ACK 0",
    "SCRIPT debug YES",
    "BLPOP list 0",
    "XREAD COUNT 1 block 0 STREAMS log $",
    "XREADGROUP GROUP streams me BLOCK 0 STREAMS log >",
    "WAITAOF 1 0 0",
    "QUIT",
    "POST",
    "SHUTDOWN",
  ])("by %s", async (line) => {
    await command("SET", "key", "kept");
    expect((await post("/pipeline", [line.split(" "), ["GET", "key"]])).body).toEqual([
      { error: expect.stringMatching(/not available over REST/) },
      { result: "kept" },
    ]);
  });

  test("but a stream or a group may be named block", async () => {
    await command("XGROUP", "CREATE", "block", "block", "$", "MKSTREAM");
    expect(await command("XREADGROUP", "GROUP", "block", "me", "STREAMS", "block", ">")).toEqual(ok(null));
  });

  test.each([
    ["a script that runs out of memory", ["EVAL", "return string.rep(('x'):rep(1e6), 200)", 0]],
    ["a script that never ends", ["EVAL", "while true do pcall(function() while true do end end) end", 0]],
    ["a string too long to allocate", ["SETRANGE", "key", 1e12, "a"]],
  ])("on the embedded engine, by %s", async (_, bad) => {
    const embedded = await startLocal();
    expect((await embedded.post("/pipeline", [bad, ["EVAL", "return 7", 0]])).body).toEqual([
      { error: expect.stringMatching(/^ERR/) },
      { result: 7 },
    ]);
  });
});
