import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { example, idempotent } from "./support.js";

const store = useStore();
const cart = { id: "first", seats: ["A1", "A2"] };
const rival = { id: "second", seats: ["A3", "A2"] };

const holders = async (key) => (await store.locks.inspect(key)).holders;
const owners = () => store.redis.mget("owner:A1", "owner:A2", "owner:A3");

async function start() {
  const charged = [];
  const bank = vi.fn();
  const charge = idempotent(async ({ id }) => {
    await bank();
    return { receipt: `receipt ${charged.push(id)}` };
  });
  return { ...(await example("seat-hold", { locks: store.locks, charge })), bank, charge, charged };
}

/** Makes the next payment stop at the bank, and resolves to the function that lets it finish. */
async function startPaying({ bank, pay }) {
  const [reached, answer] = [gate(), gate()];
  bank.mockImplementationOnce(() => {
    reached.open();
    return answer;
  });
  const payment = pay(cart);
  await Promise.race([reached, payment]);
  return () => {
    answer.open();
    return payment;
  };
}

test("held seats are busy for another cart, and sold after the payment", async () => {
  const { reserve, pay } = await start();
  await reserve(cart);
  expect((await failure(reserve(rival))).code).toBe("LOCK_BUSY");
  expect(await pay(cart)).toEqual({ receipt: "receipt 1" });
  expect([await owners(), await holders("A2")]).toEqual([["first", "first", null], []]);
  await expect(reserve(rival)).rejects.toThrow("already sold");
  expect(await holders("A3")).toEqual([]);
});

test("a double click on reserve keeps the first hold and its end", async () => {
  const { reserve } = await start();
  const [first] = await Promise.all([reserve(cart), reserve(cart)]);
  await sleep(50);
  expect((await reserve(cart)).timeLeft).toBeLessThanOrEqual(first.timeLeft - 40);
  expect(await holders("A1")).toHaveLength(1);
});

test("a repeated pay gets the first receipt, at the same moment or later", async () => {
  const shop = await start();
  await shop.reserve(cart);
  const finish = await startPaying(shop);
  const repeat = shop.pay(cart);
  await store.queued("pay:first", 1);
  const answers = [await finish(), await repeat, await shop.pay({ ...cart, seats: ["A2", "A1"] })];
  expect(answers).toEqual(Array(3).fill({ receipt: "receipt 1" }));
  expect(shop.charge).toHaveBeenCalledOnce();
});

test("a paid cart's id with other seats does not get its receipt", async () => {
  const { reserve, pay } = await start();
  await reserve(cart);
  await pay(cart);
  expect((await failure(pay({ ...cart, seats: ["B1"] }))).code).toBe("LOCK_MISMATCH");
});

test("a declined card keeps the hold without restarting it, and the next try is charged", async () => {
  const { reserve, pay, bank, charged } = await start();
  const { timeLeft } = await reserve(cart);
  await sleep(50);
  bank.mockRejectedValueOnce(new Error("declined"));
  await expect(pay(cart)).rejects.toThrow("declined");
  expect((await holders("A1"))[0].timeLeft).toBeLessThanOrEqual(timeLeft - 40);
  expect([await pay(cart), charged]).toEqual([{ receipt: "receipt 1" }, ["first"]]);
});

test("a cancel frees the seats, may be repeated, and a pay after it charges nothing", async () => {
  const { reserve, pay, cancel, charged } = await start();
  await reserve(cart);
  await cancel(cart);
  await reserve(rival);
  await cancel(cart);
  expect([(await failure(pay(cart))).code, charged]).toEqual(["LOCK_LOST", []]);
  expect(await holders("A2")).toHaveLength(1);
});

test("a cancel during the payment is refused, and does not take the seats from a buyer who is charged", async () => {
  const shop = await start();
  await shop.reserve(cart);
  const finish = await startPaying(shop);
  expect((await failure(shop.cancel(cart))).code).toBe("LOCK_BUSY");
  expect((await failure(shop.reserve(rival))).code).toBe("LOCK_BUSY");
  expect(await finish()).toEqual({ receipt: "receipt 1" });
  expect(await owners()).toEqual(["first", "first", null]);
});

test("a buyer who has paid gets the receipt while another step of the cart is running", async () => {
  const { reserve, pay } = await start();
  await reserve(cart);
  await pay(cart);
  const hold = store.locks.reservation(cart.seats, cart.id);
  await hold.take({ for: "10m" });
  expect(await hold.run(() => pay(cart))).toEqual({ receipt: "receipt 1" });
});

test("a pay whose answer was never stored is repeated without a second charge", async () => {
  const { reserve, pay, bank, charged } = await start();
  await reserve(cart);
  bank.mockImplementationOnce(() => store.locks.forceRelease("pay:first"));
  expect((await failure(pay(cart))).code).toBe("LOCK_LOST");
  expect([await pay(cart), charged]).toEqual([{ receipt: "receipt 1" }, ["first"]]);
});

test("a cart whose reserve died before its check cannot pay for sold seats", async () => {
  const { reserve, pay, charged } = await start();
  await reserve(cart);
  await pay(cart);
  await store.locks.reservation(rival.seats, rival.id).take({ for: "10m" });
  await expect(pay(rival)).rejects.toThrow("already sold");
  expect([charged, await owners()]).toEqual([["first"], ["first", "first", null]]);
});

test("a payment that has started keeps the seats past the end of the hold", async () => {
  const shop = await start();
  await store.locks.reservation(cart.seats, cart.id).take({ for: "2s" });
  const finish = await startPaying(shop);
  await sleep(2100);
  expect((await failure(shop.reserve(rival))).code).toBe("LOCK_BUSY");
  expect([await finish(), await owners()]).toEqual([{ receipt: "receipt 1" }, ["first", "first", null]]);
});
