import { execFile } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { promisify } from "node:util";
import { startLocalUpstash } from "lockstile/local";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createLatency } from "../../src/local/latency.js";
import { freePort, startRedisServer } from "../support/redis-server.js";
import { ok, startLocal } from "./support.js";

const unavailable = { status: 503, body: { error: expect.stringMatching(/no connection to its Redis/) } };

describe("starting", () => {
  test("gives each server its own data and token", async () => {
    const [one, two] = [await startLocal(), await startLocal()];
    await one.command("SET", "a", 1);
    expect(await two.command("GET", "a")).toEqual(ok(null));
    expect(one.local.token).not.toBe(two.local.token);
  });

  test("takes the token that was asked for, and no other", async () => {
    const token = "AX_m.y+dev/to-ken==";
    const { local, command, call } = await startLocal({ token });
    expect(local.token).toBe(token);
    expect(await command("PING")).toEqual(ok("PONG"));
    const stranger = { headers: { authorization: "Bearer other" } };
    expect((await call("/ping", stranger)).status).toBe(401);
    expect(await call(`/ping?_token=${encodeURIComponent(token)}`, stranger)).toEqual(ok("PONG"));
  });

  test("takes the port that was asked for, or says that it is in use", async () => {
    const port = await freePort();
    expect((await startLocal({ port })).local.url).toBe(`http://127.0.0.1:${port}`);
    await expect(startLocalUpstash({ port })).rejects.toThrow(`address already in use 127.0.0.1:${port}`);
  });

  test.each([
    [{ port: "8079" }, /port must be/],
    [{ port: 65_536 }, /port must be/],
    [{ token: "" }, /token must be/],
    [{ token: "two words" }, /token must be/],
    [{ token: "line\n" }, /token must be/],
    [{ token: 123 }, /token must be/],
    [{ latency: -1 }, /latency must be/],
    [{ redisUrl: "127.0.0.1:6379" }, /must look like redis:/],
    [{ redisUrl: "" }, /must look like redis:/],
    [{ redisUrl: "redis://:100%@127.0.0.1:1" }, /Write % as %25/],
    [{ redisUrl: "redis://127.0.0.1:1/shop" }, /database by number/],
    [{ redisUrl: "redis://127.0.0.1:1?db=shop" }, /database by number/],
    [{ redisURL: "redis://127.0.0.1" }, /Unknown option "redisURL"/],
  ])("refuses %j", async (options, reason) => {
    await expect(startLocalUpstash(options)).rejects.toThrow(reason);
  });

  test.each([
    ["rediss://", true],
    [" REDISS://", true],
    ["REDIS://", false],
  ])("with a URL that starts %j, speaks TLS: %s", async (start, isTls) => {
    const TLS_HANDSHAKE = 0x16;
    let firstByte;
    const server = createServer((socket) =>
      socket.once("data", (bytes) => {
        firstByte ??= bytes[0];
        socket.destroy();
      }),
    ).listen(0, "127.0.0.1");
    onTestFinished(() => server.close());
    await once(server, "listening");
    const redisUrl = `${start}127.0.0.1:${server.address().port}`;
    await expect(startLocalUpstash({ redisUrl })).rejects.toThrow("Cannot use the Redis");
    expect(firstByte).toBe(isTls ? TLS_HANDSHAKE : "*".charCodeAt(0));
  });

  test("names a Redis that is not there, without its password", async () => {
    const host = `127.0.0.1:${await freePort()}`;
    await expect(startLocalUpstash({ redisUrl: `redis://:secret@${host}` })).rejects.toThrow(
      new Error(`Cannot use the Redis at ${host}: connect ECONNREFUSED ${host}`),
    );
  });
});

test("the process listens on loopback only, and ends by itself after close or a failed start", async () => {
  const program = `
    import { Server } from "node:net";
    import { startLocalUpstash } from "./src/local/index.ts";
    const { listen } = Server.prototype;
    Server.prototype.listen = function (...args) {
      return listen.apply(this, args).once("listening", () => console.log(this.address().address));
    };
    const { url, token, close } = await startLocalUpstash({ latency: 2 });
    const slow = await startLocalUpstash({ latency: 60000 });
    fetch(slow.url).catch(() => {});
    await fetch(url + "/eval/return%201/0?_token=" + token);
    await fetch(url + "/subscribe/news?_token=" + token);
    await startLocalUpstash({ port: Number(new URL(url).port) }).catch((error) => console.log(error.code));
    await Promise.all([close(), close(), slow.close()]);
    console.log(process.getActiveResourcesInfo().includes("Timeout") ? "a timer is left" : "closed");`;
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--import=tsx", "--input-type=module", "-e", program],
    { timeout: 50_000 },
  );
  expect(stdout).toBe(`${"127.0.0.1\n".repeat(5)}EADDRINUSE\nclosed\n`);
});

test("latency is split between the two directions, and close drops what is under way", () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => vi.useRealTimers());
  const latency = createLatency(21);
  const times = [];
  latency.inbound(() => {
    times.push(Date.now());
    latency.outbound(() => times.push(Date.now()));
  });
  vi.runAllTimers();
  expect(times).toEqual([10, 21]);
  latency.inbound(() => {});
  latency.close();
  latency.outbound(() => {});
  expect(vi.getTimerCount()).toBe(0);
});

describe.runIf(process.env.TEST_ENGINE === "redis")("in front of a real Redis", () => {
  async function startRedis(options) {
    const redis = await startRedisServer(options);
    onTestFinished(() => redis.stop());
    return redis;
  }

  test("uses the URL's password and database, and names a wrong password", async () => {
    const { port } = await startRedis({ args: ["--requirepass", "right"] });
    const at = (password, database) => ({ redisUrl: `redis://:${password}@127.0.0.1:${port}/${database}` });
    const { command } = await startLocal(at("right", 3));
    await command("SET", "a", 1);
    expect((await command("INFO", "keyspace")).body.result).toContain("db3:keys=1");
    await expect(startLocalUpstash(at("wrong", 0))).rejects.toThrow(/WRONGPASS/);
    await expect(startLocalUpstash(at("right", 99))).rejects.toThrow(/DB index/);
  });

  test("answers 503 and ends its streams while Redis is away, and serves again when it is back", async () => {
    const redis = await startRedis();
    const { command, post, call, listen } = await startLocal({ redisUrl: redis.url });
    const stream = await listen("/subscribe/news");
    await command("constructor");

    await redis.stop("SIGKILL");
    await expect.poll(() => stream.ended).toBe(true);
    expect(await command("INCR", "n")).toEqual(unavailable);
    expect(await post("/multi-exec", [["INCR", "n"]])).toEqual(unavailable);
    expect(await call("/subscribe/news")).toEqual(unavailable);

    await startRedis({ port: redis.port });
    await expect.poll(() => command("DBSIZE")).toEqual(ok(0));
    await expect.poll(async () => (await listen("/subscribe/news")).text).toBe("data: subscribe,news,1\n\n");
    expect(await command("PUBLISH", "news", "a")).toEqual(ok(1));
  });

  test("does not resend a command whose reply was lost", async () => {
    const redis = await startRedis();
    const relay = createServer((client) => {
      const upstream = connect(redis.port, "127.0.0.1").on("error", () => {});
      client.on("error", () => {}).pipe(upstream);
      upstream.on("data", (reply) => (String(reply) === ":1\r\n" ? client.destroy() : client.write(reply)));
    });
    await once(relay.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => relay.close());
    const { command } = await startLocal({ redisUrl: `redis://127.0.0.1:${relay.address().port}` });

    expect(await command("INCR", "n")).toEqual(unavailable);
    await expect.poll(() => command("GET", "n")).toEqual(ok("1"));
  });
});
