// Takes `locks` from require(), and an adapter from each format in turn. Prints the answers when free and when held.
const { Redis } = require("@upstash/redis");
const { createLocks, path } = require("lockstile");
const { startLocalUpstash } = require("lockstile/local");

async function main() {
  const { url, token, close } = await startLocalUpstash();
  const locks = createLocks({ redis: new Redis({ url, token }) });
  const key = path("shop", 1);
  const formats = { required: require("lockstile/edge"), imported: await import("lockstile/edge") };
  for (const [format, { withLock }] of Object.entries(formats)) {
    const handler = withLock({ locks, key, wait: 0 }, () => new Response());
    const status = async () => (await handler(new Request(url))).status;
    console.log(`${format}: ${await status()} ${await locks.run(key, status)}`);
  }
  await close();
}

main();
