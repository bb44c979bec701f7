import { expect, test } from "vitest";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { exampleWithClock, loseReply } from "./support.js";

const store = useStore();
const left = async () => Number(await store.redis.get("stock:tea"));

async function start() {
  await store.redis.set("stock:tea", 5);
  const proxy = await startProxy(store);
  const keys = { redis: store.redis, keys: ["holds:*"] };
  const { hold, buy, passMinutes } = await exampleWithClock("stock-hold", keys, { locks: proxy.locks });
  return {
    proxy,
    passMinutes,
    hold: async (user, quantity) => (await hold({ user, sku: "tea", quantity })).held,
    buy: async (user, quantity, id = "1") => (await buy({ id, user, sku: "tea", quantity })).sold,
  };
}

test("a buyer repeats a hold, changes it and cancels it, and others get only the rest", async () => {
  const { proxy, hold, buy } = await start();
  await loseReply(proxy, () => hold("ann", 3));
  expect([await hold("ann", 3), await hold("bob", 3), await buy("bob", 3), await hold("bob", 2)]).toEqual([
    3,
    0,
    false,
    2,
  ]);
  expect([await hold("ann", 4), await hold("ann", 1), await hold("bob", 4)]).toEqual([3, 1, 4]);
  expect([await hold("ann", 0), await hold("bob", 5), await left()]).toEqual([0, 5, 5]);
});

test("each hold returns by itself after its own ten minutes, however often it was changed", async () => {
  const { hold, buy, passMinutes } = await start();
  await hold("ann", 2);
  await passMinutes(6);
  await hold("ann", 3);
  await hold("bob", 2);
  expect(await hold("cy", 1)).toBe(0);
  await passMinutes(5);
  expect([await hold("cy", 4), await hold("cy", 3), await buy("ann", 3), await buy("bob", 2)]).toEqual([
    0,
    3,
    false,
    true,
  ]);
  expect(JSON.parse(await store.redis.get("holds:tea"))).toMatchObject([{ user: "cy" }]);
  await passMinutes(11);
  expect([await store.redis.exists("holds:tea"), await buy("ann", 3, "2"), await left()]).toEqual([
    0,
    true,
    0,
  ]);
});

test("a purchase whose reply is lost is made once, and ends the hold", async () => {
  const { proxy, hold, buy } = await start();
  await hold("ann", 2);
  await loseReply(proxy, () => buy("ann", 2));
  expect([await buy("ann", 2), await left(), await hold("bob", 3), await buy("bob", 3)]).toEqual([
    true,
    3,
    3,
    true,
  ]);
  expect(await left()).toBe(0);
});

test("in a crowd with restocks, everybody who was told held can buy", async () => {
  const { hold, buy } = await start();
  async function shop(at) {
    if (at % 4 === 0) await store.redis.incrby("stock:tea", 1);
    if (!(await hold(`user ${at}`, 1))) return 0;
    expect(await buy(`user ${at}`, 1)).toBe(true);
    return 1;
  }
  const sold = (await Promise.all(Array.from({ length: 20 }, (_, at) => shop(at)))).filter(Boolean).length;
  expect([sold, await left()]).toEqual([10, 0]);
});

test.each([-1, 0.5, "1", null])("a quantity of %j is refused", async (quantity) => {
  const { hold, buy } = await start();
  for (const call of [hold, buy])
    await expect(call("ann", quantity)).rejects.toMatchObject({ statusCode: 400 });
  expect([await left(), await hold("bob", 5)]).toEqual([5, 5]);
});
