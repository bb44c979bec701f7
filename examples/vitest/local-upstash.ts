// One server for the whole run. Its variables replace any real ones in your shell.
import { startLocalUpstash } from "lockstile/local";

export default async function setup() {
  const { url, token, close } = await startLocalUpstash();
  process.env.UPSTASH_REDIS_REST_URL = url;
  process.env.UPSTASH_REDIS_REST_TOKEN = token;
  return close;
}
