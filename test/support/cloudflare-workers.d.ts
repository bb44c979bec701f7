// What `wrangler types` generates for a Worker with Upstash's two secrets.
declare module "cloudflare:workers" {
  export const env: { UPSTASH_REDIS_REST_URL: string; UPSTASH_REDIS_REST_TOKEN: string };
}
