const SECRETS = ["SHOP_SECRET", "UPSTASH_REDIS_REST_URL", "UPSTASH_REDIS_REST_TOKEN"] as const;

export type Secrets = Record<(typeof SECRETS)[number], string>;

const FORMS: Record<keyof Secrets, [form: RegExp, fault: string]> = {
  // RFC 6750's form. Hono refuses any other token, so such a secret would turn every caller away.
  SHOP_SECRET: [/^[\w.~+/-]+=*$/, "is no valid bearer token. Use letters, digits and - . _ ~ + /"],
  // The SDK's own error quotes the address, and a TCP address holds the password.
  UPSTASH_REDIS_REST_URL: [
    /^https?:\/\/[^\s"']+$/,
    "must be the database's REST address, https://<name>.upstash.io, without quotes",
  ],
  UPSTASH_REDIS_REST_TOKEN: [/^[^"']+$/, "must be the token alone, without quotes"],
};

/** What is wrong with the Worker's secrets, if anything. It never quotes one. */
export function faultIn(secrets: Secrets): string | undefined {
  for (const name of SECRETS) {
    const value = secrets[name]?.trim();
    const [form, fault] = FORMS[name];
    if (!value) return `The secret ${name} is not set`;
    if (!form.test(value)) return `The secret ${name} ${fault}`;
  }
  return undefined;
}
