import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { parseEnv } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { gate } from "../support/promises.js";
import { freePort } from "../support/redis-server.js";
import { useStore } from "../support/store.js";
import { envOf, lockstile, serve } from "./support.js";

const store = useStore();
const SECRET = "AX5kSecretToken=";

function expectOneLine(result, code, cause) {
  expect(result).toEqual({ code, stdout: "", stderr: expect.stringMatching(/^lockstile: .*\n$/) });
  expect(result.stderr).toMatch(cause);
  expect(result.stderr).not.toContain(SECRET);
}

test("--help needs no credentials, and the manual has every option that it lists", async () => {
  const { code, stdout } = await lockstile(["release", "--help"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^Usage: lockstile/)]);
  const manual = readFileSync("docs/cli.md", "utf8");
  expect(stdout.match(/--[a-z-]+/g).filter((option) => !manual.includes(option))).toEqual([]);
});

test.each([
  [[], /No command given/],
  [["constructor"], /Unknown command "constructor"/],
  [["ls", "--prefx=a"], /Unknown option '--prefx'/],
  [["ls", "--prefix", "--json"], /--prefix/],
  [["ls", "--prefix="], /--prefix is empty/],
  [["ls", "--yes"], /ls has no option --yes/],
  [["ls", "job"], /ls takes no key/],
  [["release", "--yes"], /Name a key/],
  [["release", ""], /an empty string/],
  [["inspect", "x".repeat(1025)], /at most 1024 bytes/],
  [["inspect", "--segments", "shop"], /JSON array/],
  [["inspect", "--segments", "[null]"], /not null/],
  [["inspect", "a", "--segments", '["a"]'], /not both/],
  [["dev", "--port="], /port must be/],
  [["dev", "--token="], /token must be/],
  [["dev", "--token", `${SECRET}; id`], /token must be/],
  [["dev", "--latency", "fast"], /latency must be/],
  [["dev", "--redis-url", SECRET], /must look like redis:/],
])("wrong arguments %# get one line and exit code 2", async (args, cause) => {
  expectOneLine(await lockstile(args, { env: envOf(store) }), 2, cause);
});

describe("the variables", () => {
  test.each([
    [{}, /Set UPSTASH_REDIS_REST_URL and UPSTASH_REDIS_REST_TOKEN from.*REDIS_URL/],
    [{ url: "http://127.0.0.1", token: " " }, /Set UPSTASH_REDIS_REST_TOKEN from/],
    [{ url: SECRET, token: "http://127.0.0.1" }, /_URL must be the database's REST URL/],
    [{ url: `rediss://default:${SECRET}@127.0.0.1:6379`, token: SECRET }, /REST URL/],
    [{ url: `http://default:${SECRET}@127.0.0.1`, token: SECRET }, /REST URL/],
    [{ url: "http://127.0.0.1", token: `${SECRET}\nmore` }, /_TOKEN has a space/],
  ])("are refused in case %#, unquoted", async (values, cause) => {
    expectOneLine(await lockstile(["ls"], { env: envOf(values) }), 2, cause);
  });

  test("may be quoted, padded or named as on Vercel", async () => {
    const { url, token } = store;
    for (const env of [
      envOf({ url: `"${url}/"\r`, token: ` '${token}'\r\n` }),
      { KV_REST_API_URL: url, KV_REST_API_TOKEN: token },
    ]) {
      expect(await lockstile(["ls", "--json"], { env })).toEqual({ code: 0, stdout: "[]\n", stderr: "" });
    }
  });
});

test("a database that cannot be used gets one line and exit code 3", async () => {
  const answering = (status, body) => serve((_, response) => response.writeHead(status).end(body));
  const notUpstash = /does not answer like Upstash's REST API. Check UPSTASH_REDIS_REST_URL/;
  const databases = [
    [store.url, /refused the token. Check UPSTASH_REDIS_REST_TOKEN/],
    [await answering(200, `<html>\n${SECRET}`), notUpstash],
    [await answering(404, '{"message":"Not found"}'), notUpstash],
    [store.url.replace("http", "https"), notUpstash],
    [await serve(() => {}), /did not answer within 3 s/],
    [await answering(400, `{"error":"ERR max requests limit exceeded\\n${SECRET}"}`), /max requests limit/],
    [await serve((request) => request.socket.destroy()), /cut the connection/],
    [`http://127.0.0.1:${await freePort()}`, /Nothing is listening at 127.0.0.1:/],
  ];
  const calls = [["ls"], ["inspect", "a", "--json"], ["release", "a", "-y"], ["doctor"]];
  // All at once, because most of them spend seconds on retries.
  await Promise.all(
    databases.flatMap(([url, cause]) =>
      calls.map(async (args) =>
        expectOneLine(await lockstile(args, { env: envOf({ url, token: SECRET }) }), 3, cause),
      ),
    ),
  );
});

test("dev --token serves with that token, so that a saved .env file stays valid", async () => {
  const interrupt = new AbortController();
  onTestFinished(() => interrupt.abort());
  const printed = gate();
  const onOutput = ({ stdout }) => printed.open(stdout);
  const running = lockstile(["dev", "--port=0", "--token", SECRET], {
    interrupt: interrupt.signal,
    onOutput,
  });
  const env = parseEnv(await printed);
  expect(env.UPSTASH_REDIS_REST_TOKEN).toBe(SECRET);
  expect((await lockstile(["ls"], { env })).code).toBe(0);
  interrupt.abort();
  expect((await running).code).toBe(0);
});

describe("as a process", () => {
  function start(args, env = {}) {
    const child = spawn(process.execPath, ["--import=tsx", "src/cli/main.ts", ...args], { env });
    onTestFinished(() => child.kill("SIGKILL"));
    return { child, stderr: text(child.stderr), exit: once(child, "close") };
  }

  test("dev prints the two variables, serves, and stops on Ctrl-C", async () => {
    const { child, exit } = start(["dev", "--port", "0"]);
    const printed = String(await once(child.stdout, "data"));
    expect(printed).toMatch(/^export UPSTASH_REDIS_REST_URL=\S+\nexport UPSTASH_REDIS_REST_TOKEN=\S+\n$/);
    const env = parseEnv(printed);
    expect(await lockstile(["ls", "--json"], { env })).toMatchObject({ code: 0, stdout: "[]\n" });

    const { port } = new URL(env.UPSTASH_REDIS_REST_URL);
    expectOneLine(await lockstile(["dev", "--port", port]), 1, /address already in use/);
    child.kill("SIGINT");
    expect(await exit).toEqual([0, null]);
  });

  test("release ends after its answer, with stdin still open", async () => {
    await using _ = await store.locks.acquire("job", { ttl: "10m" });
    const { child, exit } = start(["release", "job"], envOf(store));
    child.stdin.write("n\n");
    expect(await exit).toEqual([1, null]);
  });

  test("a reader that leaves early causes no stack trace", async () => {
    const { child, stderr, exit } = start(["--help"]);
    child.stdout.destroy();
    expect([await exit, await stderr]).toEqual([[0, null], ""]);
  });

  test("release --yes goes on when nobody reads its warning", async () => {
    await using _ = await store.locks.acquire("job", { ttl: "10m" });
    const { child, stderr, exit } = start(["release", "job", "--yes"], envOf(store));
    stderr.catch(() => {});
    child.stderr.destroy();
    expect([await exit, (await store.locks.inspect("job")).holders]).toEqual([[0, null], []]);
  });
});
