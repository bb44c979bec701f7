import { once } from "node:events";
import { createServer } from "node:http";
import { Readable, Writable } from "node:stream";
import { onTestFinished } from "vitest";
import { runProgram } from "../../src/cli/program.js";

export const envOf = ({ url, token }) => ({ UPSTASH_REDIS_REST_URL: url, UPSTASH_REDIS_REST_TOKEN: token });

/** Runs the command in this process. `onOutput` sees everything printed so far, after each write. */
export async function lockstile(
  args,
  { env = {}, stdin = "", interrupt = new AbortController().signal, onOutput, isTTY = false } = {},
) {
  const output = { stdout: "", stderr: "" };
  const collect = (name) =>
    new Writable({
      write(chunk, _, done) {
        output[name] += chunk;
        onOutput?.(output);
        done();
      },
    });
  const code = await runProgram(args, {
    env,
    stdin: typeof stdin === "string" ? Readable.from([stdin]) : stdin,
    stdout: collect("stdout"),
    stderr: Object.assign(collect("stderr"), { isTTY }),
    catchInterrupt: () => interrupt,
  });
  return { code, ...output };
}

/** Runs `doctor`, and gives its checks by name. */
export async function doctor(url, token) {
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

/** Starts an HTTP server for the current test, and resolves to its URL. */
export async function serve(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
