// The server reads Date.now(), so one that runs in this process follows the fake clock.
import { Redis } from "@upstash/redis";
import { startLocalUpstash } from "lockstile/local";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";

const { url, token, close } = await startLocalUpstash();
vi.stubEnv("UPSTASH_REDIS_REST_URL", url);
vi.stubEnv("UPSTASH_REDIS_REST_TOKEN", token);
// Imported late, because it reads those variables when it loads.
const { handler, locks } = await import("./handler.js");

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true }));
afterEach(() => void vi.useRealTimers());
afterAll(close);

test("five buyers share three items", async () => {
  await Redis.fromEnv().set("stock:tea", 3);
  const context = () => ({ getRemainingTimeInMillis: () => 30_000 });
  const answers = await Promise.all([1, 2, 3, 4, 5].map(() => handler({ sku: "tea" }, context())));
  expect(answers.filter(({ sold }) => sold)).toHaveLength(3);
});

test("a seat is free again once its hold has run out", async () => {
  const hold = (cart) => locks.reservation("A1", cart).take({ for: "10m" });
  await hold("first");
  await expect(hold("second")).rejects.toMatchObject({ code: "LOCK_BUSY" });
  vi.setSystemTime(Date.now() + 11 * 60_000);
  await hold("second");
});
