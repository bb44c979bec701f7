import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync } from "node:fs";
import { basename, join, resolve } from "node:path";

export const RUNTIMES = resolve("test/runtimes");
export const APPS = join(RUNTIMES, "apps");
export const SCRATCH = join(RUNTIMES, ".tmp");

export const bin = (name) => join(RUNTIMES, "node_modules/.bin", name);

/** A new folder with copies of these paths, from which "lockstile" is the installed package. */
export function stage(...paths) {
  mkdirSync(SCRATCH, { recursive: true });
  const folder = mkdtempSync(join(SCRATCH, "stage-"));
  for (const path of paths) cpSync(path, join(folder, basename(path)), { recursive: true });
  return folder;
}

export const databaseOf = ({ url, token }) => ({
  UPSTASH_REDIS_REST_URL: url,
  UPSTASH_REDIS_REST_TOKEN: token,
});

/** No credentials of the user's, and nothing that would make a tool leave this machine. */
const ENVIRONMENT = {
  PATH: `${bin("")}:${process.env.PATH}`,
  HOME: join(SCRATCH, "home"),
  CI: "true",
  NO_COLOR: "1",
  DO_NOT_TRACK: "1",
  UPSTASH_DISABLE_TELEMETRY: "1",
  DENO_NO_UPDATE_CHECK: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  NEXT_IGNORE_INCORRECT_LOCKFILE: "1",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_METRICS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: "http://127.0.0.1:1",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
};

/** Starts one of the installed programs. `node` is Node 24, also for the programs that are scripts. */
export function start([name, ...args], { cwd = APPS, env = {} } = {}) {
  mkdirSync(ENVIRONMENT.HOME, { recursive: true });
  const child = spawn(bin(name), args, {
    cwd,
    env: { ...ENVIRONMENT, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);

  const program = {
    child,
    /** Both output streams so far. */
    output: "",
    ended: once(child, "close").then(([code, signal]) => {
      process.off("exit", kill);
      return { code: code ?? signal, output: program.output };
    }),
    async stop() {
      kill();
      await program.ended;
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      program.output += text;
    });
  }
  return program;
}

/** Resolves to the program's output, or rejects with it. */
export async function complete(command, options) {
  const { code, output } = await start(command, options).ended;
  if (code !== 0) throw new Error(`${command.join(" ")} ended with ${code}:\n${output}`);
  return output;
}

/** Starts a server, and resolves once it has printed its address. */
export function serve(command, options) {
  const program = start(command, options);
  return new Promise((ready, fail) => {
    program.child.stdout.on("data", () => {
      const [, url] = /(http:\/\/127\.0\.0\.1:\d+)\s/.exec(program.output) ?? [];
      if (url) ready(Object.assign(program, { url }));
    });
    program.ended.then(({ output }) => fail(new Error(`${command.join(" ")} stopped:\n${output}`)), fail);
  });
}
