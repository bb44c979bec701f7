import { expect, test } from "vitest";
import { sum } from "../../scripts/statistics.js";
import { startProxy } from "../support/proxy.js";
import { inLine } from "../support/queue.js";
import { useStore } from "../support/store.js";
import { example, loseReply } from "./support.js";

const store = useStore();
const balances = async (...accounts) =>
  (await store.redis.mget(...accounts.map((each) => `balance:${each}`))).map(Number);
const payouts = async () => (await store.redis.lrange("payouts", 0, -1)).map((entry) => JSON.parse(entry));

async function start(accounts, cents) {
  await store.redis.mset(Object.fromEntries(accounts.map((account) => [`balance:${account}`, cents])));
  const proxy = await startProxy(store, { locks: { wait: "1m" } });
  const { pay, payOut } = await example("wallet", { locks: proxy.locks });
  return {
    proxy,
    pay: async (user, id, payee, cents) => (await pay({ id, user, payee, cents })).paid,
    payOut: async (user, id, cents) => (await payOut({ id, user, cents })).paid,
  };
}

test("the payers of one merchant are served in one turn", async () => {
  const payers = ["ann", "bob", "cy"];
  const { proxy, pay } = await start(payers, 10);
  const paid = await inLine(
    store,
    "shop",
    payers.map((user, at) => () => pay(user, "1", "shop", 9 + at)),
  );
  expect([paid, await balances(...payers, "shop")]).toEqual([
    [true, true, false],
    [1, 0, 10, 19],
  ]);
  expect(proxy.requests.filter((name) => name === "commit")).toHaveLength(1);
});

test("a wallet of 10 pays one of five merchants 10", async () => {
  const { pay } = await start(["ann"], 10);
  const shops = ["a", "b", "c", "d", "e"];
  const paid = await Promise.all(shops.map((shop) => pay("ann", shop, shop, 10)));
  expect(paid.filter(Boolean)).toHaveLength(1);
  expect(await balances("ann", ...shops)).toEqual([0, ...paid.map((isPaid) => (isPaid ? 10 : 0))]);
});

test("a payment or payout whose reply is lost is made once, and another amount needs another id", async () => {
  const { proxy, pay, payOut } = await start(["ann"], 10);
  await loseReply(proxy, () => pay("ann", "1", "shop", 6));
  expect([await pay("ann", "1", "shop", 6), await pay("ann", "2", "shop", 6)]).toEqual([true, false]);
  await expect(pay("ann", "1", "rival", 4)).rejects.toMatchObject({ code: "LOCK_MISMATCH" });
  await store.redis.incrby("balance:ann", 10);
  expect([await pay("ann", "2", "shop", 6), await pay("ann", "3", "shop", 6)]).toEqual([false, true]);
  await loseReply(proxy, () => payOut("shop", "1", 7));
  expect([await payOut("shop", "1", 7), await payOut("shop", "2", 7)]).toEqual([true, false]);
  expect([await balances("ann", "shop"), await payouts()]).toEqual([
    [8, 5],
    [{ id: "1", user: "shop", cents: 7 }],
  ]);
});

test("paying oneself, or a bad amount, changes nothing", async () => {
  const { pay } = await start(["ann", "bob"], 10);
  expect(await pay("ann", "1", "ann", 10)).toBe(true);
  for (const cents of [-5, 0, 0.5, "5"])
    await expect(pay("ann", "2", "bob", cents)).rejects.toMatchObject({ statusCode: 400 });
  expect(await balances("ann", "bob")).toEqual([10, 10]);
});

test("while payers also pay each other, top up and retry, and the merchant pays out, each balance is what its owner was told", async () => {
  const payers = Array.from({ length: 30 }, (_, at) => `payer ${at}`);
  const { pay, payOut } = await start(payers, 10);
  const told = Object.fromEntries([...payers.map((payer) => [payer, 10]), ["shop", 0], ["bank", 0]]);
  async function sendTwice(from, to, cents, call) {
    const [paid, again] = await Promise.all([call(), call()]);
    expect(again).toBe(paid);
    if (!paid) return;
    told[from] -= cents;
    told[to] += cents;
  }
  async function act(payer, at) {
    const friend = payers[(at + 1) % payers.length];
    const toFriend = at % 3 === 0 && sendTwice(payer, friend, 7, () => pay(payer, "gift", friend, 7));
    if (at % 5 === 0) await store.redis.incrby(`balance:${payer}`, 2).then(() => (told[payer] += 2));
    await Promise.all([toFriend, sendTwice(payer, "shop", 7, () => pay(payer, "order", "shop", 7))]);
    if (at % 4 === 1) await sendTwice("shop", "bank", 5, () => payOut("shop", payer, 5));
  }
  await Promise.all(payers.map(act));

  const { bank, ...accounts } = told;
  expect(await balances(...Object.keys(accounts))).toEqual(Object.values(accounts));
  expect(Math.min(...Object.values(accounts))).toBeGreaterThanOrEqual(0);
  expect([sum((await payouts()).map(({ cents }) => cents)), bank]).toEqual([40, 40]);
});
