// A transaction never acts on a value that something else has changed, whatever lock that had.
import { field } from "lockstile";
import { describe, expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { calling, upTo, useBatches } from "../batch/support.js";
import { loseReply } from "../support.js";

const { store, transaction, together } = useBatches();
const numberAt = async (key) => Number(await store.redis.get(key));
const sum = (numbers) => numbers.reduce((total, number) => total + Number(number), 0);

const HOMES = [
  ["a string", "stock", ["INCRBY", "stock"], ["GET", "stock"]],
  ["a field", field("item", "stock"), ["HINCRBY", "item", "stock"], ["HGET", "item", "stock"]],
];

describe.each(HOMES)("with stock in %s", (_, stock, add, get) => {
  const restock = (count) => store.redis.exec([...add, count]);
  const left = async () => Number(await store.redis.exec(get));
  const shop = (locks, options) =>
    transaction(
      { read: [stock], ...options },
      (_order, tx) => {
        const count = Number(tx.value(stock));
        if (count < 1) throw Object.assign(new Error("Sold out"), { statusCode: 409 });
        tx.set(stock, count - 1);
        return count - 1;
      },
      locks,
    );

  test("no restock vanishes during a sale to eight buyers", async () => {
    await restock(1000);
    const sell = shop();
    let [sold, isOpen] = [0, true];
    const buyers = upTo(8).map(async () => {
      for (; isOpen && sold < 900; sold++) await sell();
    });
    for (const _ of upTo(20)) await restock(5);
    isOpen = false;
    await Promise.all(buyers);
    expect(await left()).toBe(1100 - sold);
  });

  test("a restock between the read and the commit counts, also where the reply that says so is lost", async () => {
    await restock(2);
    const proxy = await startProxy(store);
    // The stock then looks as expected again, and the resend must not apply the commit behind its holder's back.
    proxy.once("commit", async ({ apply, reset }) => {
      await restock(10);
      await apply();
      await restock(-10);
      reset();
    });
    proxy.once("read", ({ pass }) => restock(10).then(pass));
    expect(await together(calling(shop(proxy.locks), 1, 2, 3))).toEqual([11, 10, 9]);
    expect(await left()).toBe(9);
  });

  test("a buyer is not told sold out of what has arrived by the commit", async () => {
    await restock(1);
    const proxy = await startProxy(store);
    proxy.once("commit", ({ pass }) => restock(1).then(pass));
    expect(await together(calling(shop(proxy.locks), 1, 2, 3))).toMatchObject([1, 0, { statusCode: 409 }]);
  });

  test("a call whose values change before every commit is told so, and writes nothing", async () => {
    await restock(100);
    const proxy = await startProxy(store);
    let restocks = 0;
    proxy.always("commit", ({ pass }) =>
      restock(1)
        .then(() => restocks++)
        .then(pass),
    );
    const error = await failure(shop(proxy.locks, { wait: 500 })());
    expect(error).toMatchObject({ code: "LOCK_BUSY", message: expect.stringMatching(/keep changing/) });
    expect([await left(), (await store.locks.inspect("a")).holders]).toEqual([100 + restocks, []]);
  });

  test("a call goes on trying for as long as its wait lasts", async () => {
    const proxy = await startProxy(store);
    await restock(1);
    for (const _ of upTo(7)) proxy.once("commit", ({ pass }) => restock(1).then(pass));
    expect([await shop(proxy.locks)(), await left()]).toEqual([7, 7]);
  });
});

test("an input whose value keeps changing does not keep the others from landing", async () => {
  const proxy = await startProxy(store);
  const count = (options) =>
    transaction(
      { read: (key) => [key], ...options },
      (key, tx) => tx.set(key, Number(tx.value(key)) + 1),
      proxy.locks,
    );
  proxy.always("commit", ({ pass }) => store.redis.incr("restless").then(pass));
  const cancel = new AbortController();
  const calm = [];
  const all = together([
    () => count()("restless", { signal: cancel.signal }),
    ...upTo(6).map((at) => () => (calm[at] = count()("calm"))),
  ]);
  await expect.poll(() => store.redis.get("calm")).toBe("6");
  await Promise.all(calm);
  cancel.abort("stop");
  await all;
  expect(await store.redis.get("calm")).toBe("6");
});

test("a wallet of 10 buys one of five items at 10, though each has a key of its own", async () => {
  await store.redis.set("wallet", 10);
  const buy = transaction({ key: (item) => item, read: ["wallet"] }, (item, tx) => {
    if (Number(tx.value("wallet")) < 10) return false;
    tx.set("wallet", Number(tx.value("wallet")) - 10);
    tx.write(["SADD", "bought", item]);
    return true;
  });
  const bought = await Promise.all(upTo(5).map((item) => buy(item)));
  expect([sum(bought), await store.redis.scard("bought"), await numberAt("wallet")]).toEqual([1, 1, 0]);
});

test("the total stays when 200 payers, keyed by the payee, pay a merchant and each other", async () => {
  const payers = upTo(200).map((at) => `payer:${at}`);
  await store.redis.mset(Object.fromEntries(payers.map((payer) => [payer, 10])));
  const pay = transaction({ key: ({ to }) => to, read: ({ from }) => [from] }, ({ from, to }, tx) => {
    const balance = Number(tx.value(from));
    if (balance < 10) return false;
    tx.set(from, balance - 10);
    tx.write(["INCRBY", to, 10]);
    return true;
  });
  const payments = payers.flatMap((from, at) => [
    { from, to: "merchant" },
    ...(at % 10 ? [] : [{ from, to: payers[at + 1] }]),
  ]);
  const paid = await Promise.all(payments.map((payment) => pay(payment)));
  const balances = await store.redis.mget(...payers, "merchant");
  expect([sum(balances), balances.filter((balance) => balance < 0)]).toEqual([2000, []]);
  expect(await numberAt("merchant")).toBe(10 * sum(paid.filter((_, at) => payments[at].to === "merchant")));
});

test("a commit whose reply is lost lands once, though it has changed what it expected", async () => {
  const proxy = await startProxy(store);
  proxy.once("commit", loseReply);
  const count = transaction({ read: ["n"] }, (_, tx) => tx.set("n", Number(tx.value("n")) + 1), proxy.locks);
  await count();
  expect(await numberAt("n")).toBe(1);
});

test("a value that was read and not taken may change", async () => {
  const proxy = await startProxy(store);
  proxy.always("commit", ({ pass }) => store.redis.incr("unused").then(pass));
  await transaction({ read: ["unused"] }, (_, tx) => tx.set("x", 1), proxy.locks)();
  expect([proxy.requests, await numberAt("x")]).toEqual([["combine", "commit"], 1]);
});
