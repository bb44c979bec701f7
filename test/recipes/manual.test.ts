// The examples that a newcomer copies first.
import { expect, test, vi } from "vitest";
import { lambdaContext } from "../support/lambda-context.js";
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
