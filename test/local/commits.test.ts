import { expect, test } from "vitest";
import { useStore } from "../support/store.js";

const store = useStore();

test("a commit may pop from a set, and acknowledge in a stream that has no such group", async () => {
  await store.redis.sadd("codes", "x");
  await store.locks.run("order", (lease) =>
    lease.commit([
      ["SET", "first", "yes"],
      ["SPOP", "codes"],
      ["XACK", "jobs", "workers", "1-1"],
      ["SET", "last", "yes"],
    ]),
  );
  expect([await store.redis.exists("codes"), await store.redis.get("last")]).toEqual([0, "yes"]);
});
