const { startLocalUpstash } = require("lockstile/local");

test("starts the local Upstash inside Jest's sandbox", async () => {
  const { close } = await startLocalUpstash();
  await close();
}, 50_000);
