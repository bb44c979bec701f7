// Test files share the server, so each test has keys of its own.
import { Redis } from "@upstash/redis";
import { expect, test } from "vitest";
import { handler, locks } from "./handler.js";

// The handler waits for the lock for at most half of this time.
const context = (timeLeft = 30_000) => ({ getRemainingTimeInMillis: () => timeLeft });

test("five orders at once for three items sell three", async () => {
  const sku = crypto.randomUUID();
  await Redis.fromEnv().set(`stock:${sku}`, 3);
  const answers = await Promise.all([1, 2, 3, 4, 5].map(() => handler({ sku }, context())));
  expect(answers.filter(({ sold }) => sold)).toHaveLength(3);
});

test("an order for a locked item is refused", async () => {
  const sku = crypto.randomUUID();
  await locks.run(sku, async () => {
    await expect(handler({ sku }, context(4000))).rejects.toMatchObject({ code: "LOCK_BUSY" });
  });
});
