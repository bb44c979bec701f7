import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startLocalUpstash } from "lockstile/local";
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { startRedisServer } from "../support/redis-server.js";

/** Plain HTTP calls to a local Upstash. */
function httpClient(local) {
  const send = (path, { headers = {}, ...init } = {}) =>
    fetch(local.url + path, {
      method: "POST",
      headers: { authorization: `Bearer ${local.token}`, ...headers },
      ...init,
    });
  const call = async (path, init) => {
    const response = await send(path, init);
    return { status: response.status, body: await response.json() };
  };
  const post = (path, json, headers) => call(path, { body: JSON.stringify(json), headers });

  /** Resolves once the first event has come. `text` grows as more arrive. */
  async function listen(path) {
    const controller = new AbortController();
    const response = await send(path, { signal: controller.signal });
    const stream = { response, text: "", ended: false, close: () => controller.abort() };
    onTestFinished(stream.close);
    await new Promise((started) => {
      const write = (text) => {
        stream.text += text;
        started();
      };
      const end = () => {
        stream.ended = true;
        started();
      };
      response.body.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write })).then(end, end);
    });
    return stream;
  }
  return { send, call, post, listen, command: (...command) => post("/", command) };
}

/** A local Upstash for one file, on the engine under test and emptied before each test. */
export function useLocal() {
  const local = { url: "", token: "", redisUrl: undefined };
  const http = httpClient(local);
  // Some tests send every command there is, and SAVE writes a file.
  const folder = mkdtempSync(join(tmpdir(), "lockstile-local-"));
  let engine;
  let server;
  beforeAll(async () => {
    engine =
      process.env.TEST_ENGINE === "redis" ? await startRedisServer({ args: ["--dir", folder] }) : undefined;
    server = await startLocalUpstash({ redisUrl: engine?.url });
    Object.assign(local, { url: server.url, token: server.token, redisUrl: engine?.url });
  });
  beforeEach(() => http.command("FLUSHALL"));
  afterAll(async () => {
    await server?.close();
    await engine?.stop();
    rmSync(folder, { recursive: true, maxRetries: 3 });
  });
  return { local, ...http };
}

/** A local Upstash for the current test. */
export async function startLocal(options) {
  const local = await startLocalUpstash(options);
  onTestFinished(local.close);
  return { local, ...httpClient(local) };
}

export const ok = (result) => ({ status: 200, body: { result } });
