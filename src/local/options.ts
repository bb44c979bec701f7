import { checkRedisUrl } from "./redis-url.js";

export interface LocalUpstashOptions {
  /** Default: any free port. */
  port?: number | undefined;
  /** The token that requests must carry. Default: a random one, which no web page can guess. */
  token?: string | undefined;
  /** A real Redis to use, such as `redis://127.0.0.1:6379`. Default: an embedded engine that starts empty. */
  redisUrl?: string | undefined;
  /** Milliseconds added to each round trip, half in each direction. Default: 0. */
  latency?: number | undefined;
}

/** What passes unchanged through a header, a shell and an .env file. It covers Upstash's own tokens. */
const TOKEN = /^[\w.+/=-]{1,1024}$/;

export function checkOptions({ port = 0, latency = 0, token, redisUrl, ...rest }: LocalUpstashOptions): void {
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) {
    throw new TypeError(`Unknown option "${unknown}". The options are port, token, redisUrl and latency`);
  }
  if (!Number.isInteger(port) || port < 0 || port > 65_535) {
    throw new TypeError("port must be a whole number from 0 to 65535");
  }
  if (token !== undefined && !(typeof token === "string" && TOKEN.test(token))) {
    throw new TypeError("token must be 1 to 1024 characters from A-Z, a-z, 0-9 and _ . + / = -");
  }
  if (!Number.isInteger(latency) || latency < 0 || latency > 60_000) {
    throw new TypeError("latency must be a whole number of milliseconds from 0 to 60000");
  }
  if (redisUrl !== undefined) checkRedisUrl(redisUrl, "The Redis URL");
}
