const { Redis } = require("@upstash/redis");
const { createLocks } = require("lockstile");
const { withLock } = require("lockstile/lambda");

jest.setTimeout(50_000);

test("every entry point loads", () => {
  const entries = Object.keys(require("lockstile/package.json").exports).map(
    (to) => `lockstile${to.slice(1)}`,
  );
  expect(entries.filter((entry) => Object.keys(require(entry)).length === 0)).toEqual([]);
});

test("three calls take turns", async () => {
  const locks = createLocks({ redis: Redis.fromEnv(), wait: "40s" });
  const handler = withLock({ locks, key: "k", read: () => ["count"] }, async (_, { lease }) => {
    const count = Number(lease.values[0]) + 1;
    await new Promise((resolve) => setTimeout(resolve, 100));
    await lease.commit([["SET", "count", count]]);
    return count;
  });
  expect((await Promise.all([1, 2, 3].map(() => handler({}, {})))).sort()).toEqual([1, 2, 3]);
});
