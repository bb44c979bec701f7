import { Redis } from "@upstash/redis";
import { overRest } from "../core/store/upstash.js";
import { type Database, TIMEOUT } from "./database.js";
import { UsageError } from "./exit.js";
import { untidyNames, type Variable } from "./variables.js";

/** No message quotes a value: the two may have been swapped. */
export function openRest(url: Variable, token: Variable): Database {
  const missing = [url, token].find(({ value }) => !value);
  if (missing) throw new UsageError(`Set ${missing.name} from the Upstash console, or from "lockstile dev".`);
  const address = URL.canParse(url.value) ? new URL(url.value) : undefined;
  if (!address || !/^https?:\/\//.test(url.value) || address.username || address.password) {
    throw new UsageError(`${url.name} must be the database's REST URL, such as https://name.upstash.io`);
  }
  if (/[^!-~]/.test(token.value)) {
    throw new UsageError(`${token.name} has a space or a character that no token has.`);
  }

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
  const redis = new Redis({
    url: address.href,
    token: token.value,
    // The lock retries by itself. The signal ends a hung request, which would keep the process alive.
    retry: false,
    signal: () => AbortSignal.timeout(TIMEOUT),
    enableTelemetry: false,
  });
  return {
    host,
    isTcp: false,
    primaries: async () => [{ host, info: async () => String(await redis.exec(["INFO"])) }],
    transport: overRest(redis),
    send: (command) => redis.exec(command),
    untidy: untidyNames(url, token),
    advise: (reason) =>
      causes.find(([pattern]) => pattern.test(reason))?.[1] ?? reason.replaceAll(token.value, "[token]"),
    close: async () => {},
  };
}
