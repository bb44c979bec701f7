import { Redis } from "@upstash/redis";
import { explain } from "../core/store/upstash.js";
import { UsageError } from "./exit.js";
import type { Host } from "./terminal.js";

/** Longer than the library's default, because a laptop is farther from the database than a function is. */
export const TIMEOUT = 3000;

export interface Database {
  redis: Redis;
  host: string;
  /** The variables that had quotes or white space around their value. */
  untidy: string[];
  /** Why a request failed, in one line without a secret. */
  explain(error: unknown): string;
}

/** Reads the same variables as `Redis.fromEnv()`. No message quotes a value: the two may have been swapped. */
export function openDatabase(env: Host["env"]): Database {
  const url = readVariable(env, "URL");
  const token = readVariable(env, "TOKEN");
  const missing = [url, token].filter(({ value }) => !value).map(({ name }) => name);
  if (missing.length > 0) {
    throw new UsageError(`Set ${missing.join(" and ")} from the Upstash console, or from "lockstile dev".`);
  }
  const address = URL.canParse(url.value) ? new URL(url.value) : undefined;
  if (!address || !/^https?:\/\//.test(url.value) || address.username || address.password) {
    throw new UsageError(`${url.name} must be the database's REST URL, such as https://name.upstash.io`);
  }
  if (/[^!-~]/.test(token.value))
    throw new UsageError(`${token.name} has a space or a character that no token has.`);

  const { host } = address;
  const causes: [RegExp, string][] = [
    [/WRONGPASS|NOAUTH|Unauthorized/i, `${host} refused the token. Check ${token.name}.`],
    [/NOPERM/, `The token may not do this. Check that ${token.name} is not the read-only one.`],
    [/ENOTFOUND|EAI_AGAIN/, `The host ${host} was not found. Check ${url.name}.`],
    [/ECONNREFUSED/, `Nothing is listening at ${host}. Check ${url.name}.`],
    [/ECONNRESET|UND_ERR_SOCKET|EPIPE/, `${host} cut the connection. Check ${url.name}.`],
    [
      /no reply|due to timeout|ETIMEDOUT/,
      `${host} did not answer within ${TIMEOUT / 1000} s. Check ${url.name}.`,
    ],
    [
      /Unable to parse|did not return a result|unexpected reply|ERR_SSL|HPE_|(^|: )undefined$/,
      `${host} does not answer like Upstash's REST API. Check ${url.name}.`,
    ],
  ];
  return {
    host,
    untidy: [url, token].filter(({ name, value }) => env[name] !== value).map(({ name }) => name),
    redis: new Redis({
      url: address.href,
      token: token.value,
      // The lock retries by itself. The signal ends a hung request, which would keep the process alive.
      retry: false,
      signal: () => AbortSignal.timeout(TIMEOUT),
      enableTelemetry: false,
    }),
    explain(error) {
      const reason = explain(error).reason;
      const [, advice] = causes.find(([pattern]) => pattern.test(reason)) ?? [];
      return advice ?? reason.replaceAll(token.value, "[token]");
    },
  };
}

function readVariable(env: Host["env"], suffix: string): { name: string; value: string } {
  const usual = `UPSTASH_REDIS_REST_${suffix}`;
  const name = [usual, `KV_REST_API_${suffix}`].find((each) => env[each]) ?? usual;
  // Some loaders of .env files keep the quotes, or a carriage return.
  return { name, value: (env[name] ?? "").trim().replace(/^(["'])(.*)\1$/s, "$2") };
}
