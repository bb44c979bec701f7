// The examples that a newcomer copies first, and the advice for when things go wrong.
import { readFileSync } from "node:fs";
import { path } from "lockstile";
import { describe, expect, test, vi } from "vitest";
import { lambdaContext } from "../support/lambda-context.js";
import { failure } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { codeUnder, load } from "./support.js";

const store = useStore();
const times = (count, call) => Promise.all(Array.from({ length: count }, call));

test("a payment that is clicked three times is charged once, and another user's with the same id too", async () => {
  const chargeCard = vi.fn(async () => ({ chargeId: `ch_${chargeCard.mock.calls.length}` }));
  const { pay } = await load(codeUnder("once", "Once"), { locks: store.locks, chargeCard });
  expect(await times(3, () => pay("ann", "7", "10 EUR"))).toEqual(Array(3).fill({ chargeId: "ch_1" }));
  expect(await pay("bob", "7", "10 EUR")).toEqual({ chargeId: "ch_2" });
  expect(new Set(chargeCard.mock.calls.map(([, idempotencyKey]) => idempotencyKey)).size).toBe(2);
});

test("a job keeps other executions out from its start to its finish", async () => {
  const exportPage = vi.fn().mockRejectedValueOnce(new Error("throttled"));
  const job = await load(codeUnder("reservations", "Reservations"), { locks: store.locks, exportPage });
  await times(2, () => job.start("first"));
  await expect(job.step("first", 1)).rejects.toThrow("throttled");
  await expect(job.start("second")).rejects.toMatchObject({ code: "LOCK_BUSY" });
  await job.step("first", 1);
  await job.finish("first");
  await job.start("second");
});

test("an adapter's once sells each order one unit, however often it comes", async () => {
  const { handler } = await load(codeUnder("once", "In an adapter"), { locks: store.locks });
  await store.redis.set("stock:tea", 10);
  await Promise.all(["a", "b", "a", "c", "b"].map((id) => handler({ id, sku: "tea" }, lambdaContext())));
  expect(await store.redis.get("stock:tea")).toBe("7");
});

describe("nested calls", () => {
  const calls = {
    run: (key, work) => store.locks.run(key, { wait: 50 }, work),
    once: (key, work) => store.locks.once(key, { id: crypto.randomUUID(), wait: 50 }, work),
    transaction: (key) =>
      store.locks.transaction({ name: "inner", key, wait: 50, captures: [] }, () => "ran")(0),
  };
  const pairs = ["run", "once"].flatMap((outer) => Object.keys(calls).map((inner) => [inner, outer]));

  test.each(pairs)(
    "%s inside %s is busy on the same key or below it, and runs on another",
    async (inner, outer) => {
      const nest = (key) => calls[outer]("tea", () => calls[inner](key, () => "ran"));
      for (const key of ["tea", path("tea", 1)]) expect((await failure(nest(key))).code).toBe("LOCK_BUSY");
      expect(await nest("jam")).toBe("ran");
    },
  );

  test.each([
    ["sells again", undefined, "2"],
    ["sells nothing more with its own once", { id: (order) => order }, "1"],
  ])("a transaction inside a once that fails and is repeated %s", async (_, once, sold) => {
    const sell = store.locks.transaction({ name: "sell", key: "tea", once, captures: [] }, (_, tx) =>
      tx.write(["INCR", "sold"]),
    );
    const mail = vi.fn().mockRejectedValueOnce(new Error("The mail is down"));
    const order = () => store.locks.once("order-1", () => sell("order-1").then(mail));
    await failure(order());
    await order();
    expect(await store.redis.get("sold")).toBe(sold);
  });
});

test.each([
  ["is held", (locks) => locks.acquire("tea")],
  ["is in its minHold", (locks) => locks.run("tea", { minHold: "1m" }, () => {})],
  ["is reserved", (locks) => locks.reservation("tea", "job").take({ for: "1m" })],
])("the page on 409s explains a lock that %s", async (ending, block) => {
  const blocker = await block(store.locks);
  const { message } = await failure(store.locks.run("tea", { wait: 0 }, () => {}));
  await blocker?.release?.();
  expect(message).toBe(`The lock ${ending}`);
  expect(readFileSync("docs/troubleshooting.md", "utf8")).toContain(`\`${ending}\``);
});
