import { expect, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { exampleWithClock, idempotent, loseReply } from "./support.js";

const store = useStore();
const ann = (...seats) => ({ user: "ann", show: "gala", seats });
const bob = (...seats) => ({ user: "bob", show: "gala", seats });
const status = async (call) => (await failure(call)).statusCode;
const RECEIPT = { receipt: "receipt 1" };

/** `bank` says whether a card is good, and `network` carries the provider's reply. */
async function start() {
  const proxy = await startProxy(store);
  const charged = [];
  const bank = vi.fn(() => true);
  const network = vi.fn();
  const provider = idempotent(async ({ user, seats }) =>
    (await bank()) ? `receipt ${charged.push([user, ...seats])}` : null,
  );
  const charge = (...args) => provider(...args).finally(network);
  const keys = { redis: store.redis, keys: ["seat:*", "cart:*"] };
  const shop = await exampleWithClock("seat-hold", keys, { locks: proxy.locks, charge });
  return { ...shop, proxy, bank, network, charged };
}

/** Makes Ann's next payment stop on its way back, and resolves to the function that lets it finish. */
async function startPaying({ network, pay }, ...seats) {
  const [reached, answer] = [gate(), gate()];
  network.mockImplementationOnce(() => {
    reached.open();
    return answer;
  });
  const payment = pay(ann(...seats));
  await Promise.race([reached, payment]);
  return () => {
    answer.open();
    return payment;
  };
}

test("held seats are refused to others, and once paid for they stay sold", async () => {
  const { hold, pay, showCart, cancel, passMinutes } = await start();
  await hold(ann("A1", "A2"));
  expect(await status(hold(bob("A3", "A2")))).toBe(409);
  expect([await showCart(bob()), (await showCart(ann())).seats]).toEqual([null, ["A1", "A2"]]);
  expect(await pay(ann("A2", "A1"))).toEqual(RECEIPT);
  await cancel(ann());
  await passMinutes(3000);
  expect([
    await status(hold(bob("A2"))),
    await status(hold(ann("A1"))),
    await status(pay(bob("A1"))),
  ]).toEqual([409, 409, 410]);
  expect((await hold(bob("A3"))).seats).toEqual(["A3"]);
});

test("of a crowd that wants overlapping seats, no two get the same", async () => {
  const { hold } = await start();
  const wishes = Array.from({ length: 20 }, (_, at) => ({
    user: `user ${at}`,
    show: "gala",
    seats: [`${at % 6}`, `${(at + 1) % 6}`],
  }));
  const outcomes = await Promise.allSettled(wishes.map((wish) => hold(wish)));
  const held = outcomes.flatMap(({ value }) => value?.seats ?? []);
  expect(held.length).toBeGreaterThanOrEqual(4);
  expect(new Set(held).size).toBe(held.length);
  expect(new Set(outcomes.flatMap(({ reason }) => reason?.statusCode ?? []))).toEqual(new Set([409]));
});

test("a buyer adds a seat and drops one, and neither that nor a repeat restarts the ten minutes", async () => {
  const { proxy, hold, showCart, passMinutes } = await start();
  await loseReply(proxy, () => hold(ann("A1")));
  const { until } = await showCart(ann());
  await passMinutes(6);
  expect(await hold(ann("A1"))).toEqual({ seats: ["A1"], until });
  await hold(ann("A1", "A2"));
  expect(await hold(ann("A2", "A3"))).toEqual({ seats: ["A2", "A3"], until });
  await hold(bob("A1"));
  expect(await status(hold(ann("A1")))).toBe(409);
  expect(await status(hold(bob("A3")))).toBe(409);
  await passMinutes(5);
  expect([await showCart(ann()), (await hold(bob("A2", "A3"))).seats]).toEqual([null, ["A2", "A3"]]);
});

test("a cancel frees all that is held, whatever list it comes with, and its repeat frees nobody else's", async () => {
  const { proxy, hold, pay, cancel, charged } = await start();
  await hold(ann("A1", "A2"));
  await loseReply(proxy, () => cancel(ann("A1")));
  await hold(bob("A1", "A2"));
  await cancel(ann("A1", "A2"));
  expect([await status(hold(ann("A2"))), await status(pay(ann("A1", "A2"))), charged]).toEqual([
    409,
    410,
    [],
  ]);
});

test("after an expired hold nothing is charged, and other seats can be paid for", async () => {
  const { hold, pay, passMinutes, charged } = await start();
  await hold(ann("A1"));
  await passMinutes(11);
  expect(await status(pay(ann("A1")))).toBe(410);
  await hold(ann("B1"));
  expect(await status(pay(ann("A1")))).toBe(409);
  expect([await pay(ann("B1")), charged]).toEqual([RECEIPT, [["ann", "B1"]]]);
});

test("a declined card can be followed by another card and other seats", async () => {
  const { hold, pay, bank, charged } = await start();
  await hold(ann("A1"));
  bank.mockReturnValueOnce(false).mockReturnValueOnce(false);
  expect([await status(pay(ann("A1"))), await status(hold(bob("A1"))), await status(pay(ann("A1")))]).toEqual(
    [402, 409, 402],
  );
  await hold(ann("B1"));
  expect([await pay(ann("B1")), charged]).toEqual([RECEIPT, [["ann", "B1"]]]);
  expect((await hold(bob("A1"))).seats).toEqual(["A1"]);
});

test("a declined card does not lengthen the hold", async () => {
  const { hold, pay, bank, passMinutes } = await start();
  await hold(ann("A1"));
  await passMinutes(6);
  bank.mockReturnValueOnce(false);
  expect(await status(pay(ann("A1")))).toBe(402);
  await passMinutes(5);
  expect((await hold(bob("A1"))).seats).toEqual(["A1"]);
});

test("a repeated pay gets the first receipt, at the same moment or later", async () => {
  const shop = await start();
  await shop.hold(ann("A1"));
  const finish = await startPaying(shop, "A1");
  const answers = [await shop.pay(ann("A1")), await finish(), await shop.pay(ann("A1"))];
  expect([answers, shop.charged.length]).toEqual([Array(3).fill(RECEIPT), 1]);
});

test("a pay that loses Redis's reply charges once", async () => {
  const { proxy, hold, pay, charged } = await start();
  await hold(ann("A1"));
  await loseReply(proxy, () => pay(ann("A1")));
  expect([await pay(ann("A1")), charged.length]).toEqual([RECEIPT, 1]);
});

test("seats that are being paid for cannot be cancelled or changed", async () => {
  const shop = await start();
  await shop.hold(ann("A1"));
  const finish = await startPaying(shop, "A1");
  const tries = [() => shop.cancel(ann()), () => shop.hold(ann("B1")), () => shop.hold(bob("A1"))];
  for (const call of tries) expect(await status(call())).toBe(409);
  expect(await finish()).toEqual(RECEIPT);
});

test("a buyer whose charge times out as the hold ends keeps the seat, and is charged once", async () => {
  const { hold, pay, network, passMinutes, charged } = await start();
  await hold(ann("A1"));
  await passMinutes(9);
  network.mockRejectedValueOnce(new Error("timed out"));
  await expect(pay(ann("A1"))).rejects.toThrow("timed out");
  await passMinutes(60);
  expect(await status(hold(bob("A1")))).toBe(409);
  expect([await pay(ann("A1")), charged]).toEqual([RECEIPT, [["ann", "A1"]]]);
});

test("a payment that stays open for over a day asks for a refund, and takes nobody's seat", async () => {
  const shop = await start();
  await shop.hold(ann("A1"));
  const finish = await startPaying(shop, "A1");
  await shop.passMinutes(25 * 60);
  await shop.hold(bob("A1"));
  await expect(finish()).rejects.toThrow("Refund receipt 1");
  expect(await shop.pay(bob("A1"))).toEqual({ receipt: "receipt 2" });
});
