const SECRETS = ["SHOP_SECRET", "UPSTASH_REDIS_REST_URL", "UPSTASH_REDIS_REST_TOKEN"] as const;

export type Secrets = Record<(typeof SECRETS)[number], string>;

/** RFC 6750's form. Hono refuses any other token, so such a secret would turn every caller away. */
const BEARER_TOKEN = /^[\w.~+/-]+=*$/;

/** What is wrong with the Worker's secrets, if anything. It never quotes one. */
export function faultIn(secrets: Secrets): string | undefined {
  const missing = SECRETS.find((name) => !secrets[name]?.trim());
  if (missing) return `The secret ${missing} is not set`;
  if (!BEARER_TOKEN.test(secrets.SHOP_SECRET.trim())) {
    return "The secret SHOP_SECRET is no valid bearer token. Use letters, digits and - . _ ~ + /";
  }
  return undefined;
}
