// A lease's commit goes on checking a key that the lease has named, but not written.
import { expect, test } from "vitest";
import { useStore } from "../../support/store.js";

const store = useStore();

test.each(["COPY stock before", "SET stock 0 NX", "SETNX stock 0"])(
  "a restock after %s is not overwritten",
  async (first) => {
    await store.redis.set("stock", 5);
    const sale = store.locks.run("a", { read: ["stock"] }, async (lease) => {
      await lease.commit([first.split(" ")]);
      await store.redis.incrby("stock", 100);
      await lease.commit([["SET", "stock", 4]]);
    });
    await expect(sale).rejects.toThrow(/without this lock/);
    expect(await store.redis.get("stock")).toBe("105");
  },
);

test("a key that the lease has made with NX is its own to overwrite", async () => {
  await store.locks.run("a", { read: ["stock"] }, async (lease) => {
    await lease.commit([["SET", "stock", 5, "NX"]]);
    await lease.commit([["SET", "stock", 4]]);
  });
  expect(await store.redis.get("stock")).toBe("4");
});
