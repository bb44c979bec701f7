import { parseArgs } from "node:util";
import { toKey, toSegment } from "../core/base/keys.js";
import { type Path, path } from "../index.js";
import { UsageError } from "./exit.js";
import type { ResultRequest } from "./result.js";

export const HELP = `Usage: lockstile <command> [options]

Commands
  dev               Start a local Upstash, and print the variables that point to it
  ls                List the locks that are held or waited for
  inspect <key>     Show the holders and waiters of one key
  release <key>     Break the lock on one key, after showing whose it is
  result <id>       Show whether a request of once has begun or has a result
  doctor            Check that locks work on your database, under a scratch prefix

Name a path with one argument for each segment: lockstile inspect shop 1 tea
Put -- before a key that starts with a dash.

Options
  --prefix <text>   The prefix given to createLocks (default: lockstile)
  --redis-url <url> Use this Redis over TCP. dev: instead of the embedded one
  --json            Print the result as one line of JSON
  --segments <json> Name the key or id with a JSON array instead
  -y, --yes         release: do not ask
  --name <text>     result: the name given to once
  --caller <text>   result: the caller who sent the request
  --forget          result: drop it, so that a repeat runs again
  --port <number>   dev: the port to listen on, or 0 for any (default: 8079)
  --token <text>    dev: the token to accept (default: a new one on each start)
  --latency <ms>    dev: add this much to each round trip
  -h, --help        Show this text

Environment
  UPSTASH_REDIS_REST_URL and UPSTASH_REDIS_REST_TOKEN, for every command but dev
  REDIS_URL, where neither is set

Exit codes
  0    Done
  1    Nothing was released or found, a check failed, or dev could not start
  2    Wrong arguments or variables
  3    The database could not be reached, or refused
  130  doctor was interrupted`;

const OPTIONS = {
  help: { type: "boolean", short: "h" },
  json: { type: "boolean" },
  prefix: { type: "string" },
  segments: { type: "string" },
  yes: { type: "boolean", short: "y" },
  name: { type: "string" },
  caller: { type: "string" },
  forget: { type: "boolean" },
  port: { type: "string" },
  token: { type: "string" },
  "redis-url": { type: "string" },
  latency: { type: "string" },
} as const;

/** The options of each command, besides --json, --redis-url and --help. */
const COMMANDS = new Map([
  ["dev", ["port", "token", "latency"]],
  ["ls", ["prefix"]],
  ["inspect", ["prefix", "segments"]],
  ["release", ["prefix", "segments", "yes"]],
  ["result", ["prefix", "segments", "name", "caller", "forget"]],
  ["doctor", ["prefix"]],
]);

export type Request = { json: boolean; redisUrl?: string | undefined } & (
  | { command: "help" }
  | { command: "dev"; port: number; token: string | undefined; latency: number }
  | { command: "ls" | "doctor"; prefix: string }
  | { command: "inspect" | "release"; prefix: string; key: string | Path; yes: boolean }
  | ({ command: "result"; prefix: string } & ResultRequest)
);

export function parseArguments(args: string[]): Request {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const { help, json = false, "redis-url": redisUrl, ...own } = values;
  const [command, ...words] = positionals;
  if (help || command === "help") return { command: "help", json: false };

  const allowed = COMMANDS.get(command ?? "");
  if (!allowed) {
    const found = command === undefined ? "No command given" : `Unknown command "${command}"`;
    throw new UsageError(`${found}. Use ${[...COMMANDS.keys()].join(", ")} or --help.`);
  }
  const stray = Object.keys(own).find((name) => !allowed.includes(name));
  if (stray) throw new UsageError(`${command} has no option --${stray}.`);

  const { prefix = "lockstile", yes = false, port = "8079", latency = "0", token } = own;
  if (!prefix) throw new UsageError("--prefix is empty.");
  if (command === "inspect" || command === "release") {
    return { command, json, redisUrl, prefix, yes, key: parseKey(words, own.segments) };
  }
  if (command === "result") {
    const { name, caller, forget = false, segments } = own;
    if (name === "") throw new UsageError("--name is empty.");
    if (segments === undefined && words.length === 0)
      throw new UsageError("Name the request's id, or else its key.");
    const sender = caller === undefined ? undefined : toSegment(caller, "--caller");
    return { command, json, redisUrl, prefix, name, caller: sender, forget, key: parseKey(words, segments) };
  }
  if (words.length > 0) throw new UsageError(`${command} takes no key.`);
  if (command === "ls" || command === "doctor") return { command, json, redisUrl, prefix };
  return { command: "dev", json, port: whole(port), token, latency: whole(latency), redisUrl };
}

// Number() alone would read "" as 0. startLocalUpstash names the range.
const whole = (text: string): number => (/^\d+$/.test(text) ? Number(text) : Number.NaN);

function parseKey(words: string[], json: string | undefined): string | Path {
  if (json === undefined && words.length === 0) throw new UsageError("Name a key, as ls shows it.");
  if (json !== undefined && words.length > 0) throw new UsageError("Give a key or --segments, not both.");
  return toKey(path(...(json === undefined ? words : parseSegments(json))).segments);
}

function parseSegments(json: string): string[] {
  try {
    const segments: unknown = JSON.parse(json);
    if (Array.isArray(segments)) return segments;
  } catch {
    // Reported below.
  }
  throw new UsageError('--segments must be a JSON array, such as ["shop","1"].');
}
