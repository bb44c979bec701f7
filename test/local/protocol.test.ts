import { once } from "node:events";
import { get } from "node:http";
import { Redis } from "@upstash/redis";
import { describe, expect, test } from "vitest";
import { ok, useLocal } from "./support.js";

const { local, send, call, post, command } = useLocal();
const refused = (status, pattern) => ({ status, body: { error: expect.stringMatching(pattern) } });

describe.each([
  ["its defaults", {}],
  ["base64 replies", { responseEncoding: "base64" }],
  ["no batching", { enableAutoPipelining: false }],
])("the SDK with %s", (_, settings) => {
  const client = () => new Redis({ url: local.url, token: local.token, ...settings });

  test("reads back what it wrote", async () => {
    const redis = client();
    const order = { name: 'thé "vert"\r\n🍵', items: [1, null] };
    expect(await redis.set("order", order)).toBe("OK");
    await redis.hset("hash", { count: 1, open: true });
    await redis.rpush("list", "OK", "");
    expect(await redis.mget("order", "none")).toEqual([order, null]);
    expect(await redis.hgetall("hash")).toEqual({ count: 1, open: true });
    expect(await redis.lrange("list", 0, -1)).toEqual(["OK", ""]);
  });

  test("runs scripts, pipelines and transactions", async () => {
    const redis = client();
    expect(await redis.eval("return {KEYS[1], {ARGV[1], 2}}", ["a"], ["b"])).toEqual(["a", ["b", 2]]);
    expect(await redis.pipeline().incr("n").incr("n").exec()).toEqual([1, 2]);
    expect(await redis.multi().incr("n").set("a", "b").exec()).toEqual([3, "OK"]);
    await expect(redis.evalsha("0".repeat(40), [], [])).rejects.toThrow(/NOSCRIPT/);
  });
});

describe("a single command", () => {
  test("answers 400 with Redis's own error", async () => {
    await command("SET", "text", "a");
    expect(await command("LPUSH", "text", 1)).toEqual(refused(400, /^WRONGTYPE/));
    expect(await command("NOSUCH")).toEqual(refused(400, /^ERR unknown command/));
  });

  test("keeps Redis's reply shapes and exact integers", async () => {
    await command("hset", "hash", "a", 1);
    expect(await command("hgetall", "hash")).toEqual(ok(["a", "1"]));
    expect(await (await send("/incrby/n/9007199254740993")).text()).toBe('{"result":9007199254740993}');
  });

  test("may be saved with a byte order mark and CRLF", async () => {
    expect(await call("/", { body: '\uFEFF[\r\n"PING",\r\n"a"\r\n]\r\n' })).toEqual(ok("a"));
  });
});

describe("the path form", () => {
  test("takes percent-encoded arguments", async () => {
    expect(await call(`/set/${encodeURIComponent("a/b?é")}/1+1`, { method: "GET" })).toEqual(ok("OK"));
    expect(await command("GET", "a/b?é")).toEqual(ok("1+1"));
    expect(await call("/get/%E9")).toEqual(refused(400, /percent-encoded/));
  });

  test("takes a key that is named like a parent folder", async () => {
    const [response] = await once(get(local.url, { path: `/set/../a?_token=${local.token}` }), "response");
    await once(response.resume(), "end");
    expect(await command("GET", "..")).toEqual(ok("a"));
  });

  test("appends the body byte for byte, and then the query", async () => {
    const body = Buffer.from([0, 255, 13, 10]);
    expect(await call("/set/bytes?EX=5000&NX", { method: "PUT", body })).toEqual(ok("OK"));
    expect((await command("TTL", "bytes")).body.result).toBeGreaterThan(0);
    expect(await post("/", ["GET", "bytes"], { "upstash-encoding": "base64" })).toEqual(ok("AP8NCg=="));
    expect(await command("GET", "bytes")).toEqual(ok("\0\uFFFD\r\n"));
  });
});

test("base64 leaves the OK reply, integers and errors as they are", async () => {
  const commands = [
    ["SET", "a", "bar"],
    ["MGET", "a", "b"],
    ["STRLEN", "a"],
    ["INCR", "a"],
  ];
  expect((await post("/pipeline", commands, { "upstash-encoding": "base64" })).body).toEqual([
    { result: "OK" },
    { result: ["YmFy", null] },
    { result: 3 },
    { error: expect.stringMatching(/^ERR/) },
  ]);
});

describe.each(["/pipeline", "/multi-exec"])("%s", (route) => {
  test("goes on after a command that fails as it runs", async () => {
    expect(
      await post(route, [
        ["SET", "a", "x"],
        ["INCR", "a"],
        ["INCR", "n"],
      ]),
    ).toEqual({
      status: 200,
      body: [{ result: "OK" }, { error: expect.stringMatching(/not an integer/) }, { result: 1 }],
    });
  });

  test("runs nothing when one command is malformed", async () => {
    expect(
      await post(route, [
        ["INCR", "n"],
        ["SET", "a", null],
      ]),
    ).toEqual(refused(400, /argument/));
    expect(await post(route, [])).toEqual(refused(400, /array of commands/));
    expect(await command("DBSIZE")).toEqual(ok(0));
  });
});

describe("a transaction", () => {
  test.each([[["NOSUCH"]], [["GET"]], [["EXEC"]], [["BLPOP", "list", 0]]])(
    "is discarded whole for %j",
    async (bad) => {
      expect(await post("/multi-exec", [["INCR", "n"], bad, ["INCR", "n"]])).toEqual(refused(400, /^ERR/));
      expect(await command("DBSIZE")).toEqual(ok(0));
    },
  );

  test("lets no other request in between", async () => {
    const rounds = Array.from({ length: 50 }, () =>
      Promise.all([
        post("/multi-exec", [
          ["INCR", "n"],
          ["INCR", "n"],
        ]),
        command("INCR", "n"),
      ]),
    );
    for (const [{ body }, single] of await Promise.all(rounds)) {
      expect(body[1].result).toBe(body[0].result + 1);
      expect(single).toEqual(ok(expect.any(Number)));
    }
  });
});

describe("access", () => {
  test.each(["", "Bearer wrong", "Bearer "])("is refused with authorization %j", async (authorization) => {
    for (const path of ["/incr/n", "/incr/n?_token=wrong", "/subscribe/news"]) {
      expect(await call(path, { headers: { authorization } })).toEqual(refused(401, /^WRONGPASS/));
    }
    expect(await command("DBSIZE")).toEqual(ok(0));
  });

  test("is given to the token in the query", async () => {
    expect(await call(`/ping/a?_token=${local.token}`, { headers: { authorization: "" } })).toEqual(ok("a"));
  });

  test("is by four methods only", async () => {
    expect(await call("/ping", { method: "DELETE" })).toEqual(refused(405, /DELETE/));
    expect((await send("/ping", { method: "HEAD" })).status).toBe(200);
    expect((await send("/subscribe/news", { method: "HEAD" })).status).toBe(400);
  });
});

test("a reply format that is not served is refused, not ignored", async () => {
  expect(await post("/", ["PING"], { "upstash-response-format": "resp2" })).toEqual(
    refused(400, /JSON only/),
  );
});

test("WAIT is answered at once as by a database without replicas, though it would wait for ever", async () => {
  const { body } = await post("/pipeline", [
    ["SET", "a", 1],
    ["WAIT", 1, 0],
    ["WAIT", "one", 0],
  ]);
  expect(body).toEqual([
    { result: "OK" },
    { result: 0 },
    { error: expect.stringMatching(/^ERR WAIT takes/) },
  ]);
});
