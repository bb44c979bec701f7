import { createLocks } from "lockstile";
import { expect, test } from "vitest";
import { marksOf } from "../../src/core/run.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { loseReply } from "./support.js";

const HOUR = 3_600_000;

const store = useStore();
const marks = (scope = "orders") => marksOf(store.locks, scope);
const marksKey = async () => (await store.redis.keys("lockstile:marks:*"))[0];

test("an id is done only in the scope and under the prefix where it was added", async () => {
  await marks().add(["a", "c"], HOUR);
  const elsewhere = marksOf(createLocks({ redis: store.redis, prefix: "other" }), "orders");
  expect(await marks().has(["a", "b", "c", "a"])).toEqual([true, false, true, true]);
  expect([await marks("refunds").has(["a"]), await elsewhere.has(["a"])]).toEqual([[false], [false]]);
});

test("ids are text, whatever they look like", async () => {
  const ids = ["1", "", "NX", "a b\n", "ü😀"];
  await marks().add(ids, HOUR);
  expect(await marks().has([...ids, "01", "1.0", "a"])).toEqual([
    ...ids.map(() => true),
    false,
    false,
    false,
  ]);
});

test("the 10,000 ids of the largest SQS batch take one request, and no ids take none", async () => {
  const { locks, requests } = await startProxy(store);
  const ids = Array.from({ length: 10_000 }, (_, index) => `message ${index}`);
  const isDone = (_, index) => index % 7 > 0;
  const done = marksOf(locks, "orders");
  await done.add([], HOUR);
  await done.add(ids.filter(isDone), HOUR);
  expect([await done.has([]), await done.has(ids)]).toEqual([[], ids.map(isDone)]);
  expect(requests).toEqual(["marks", "marks"]);
});

test("each id is kept for its own time, and is then cleared away", async () => {
  await marks().add(["long"], HOUR);
  await marks().add(["short"], 50);
  await expect.poll(() => marks().has(["short"])).toEqual([false]);
  expect(await marks().has(["long"])).toEqual([true]);
  await marks().add(["next"], HOUR);
  expect(await store.redis.zrange(await marksKey(), 0, -1)).toEqual(["long", "next"]);
});

test("the key expires with its last id", async () => {
  await marks().add(["a"], 60_000);
  expect(await store.redis.pttl(await marksKey())).toBeGreaterThan(0);
  await marks().add(["b"], HOUR);
  const left = await store.redis.pttl(await marksKey());
  expect([left > HOUR - 60_000, left <= HOUR]).toEqual([true, true]);
});

test("a lost reply changes nothing, and a store that refuses is an error rather than a guess", async () => {
  const proxy = await startProxy(store);
  const done = marksOf(proxy.locks, "orders");
  proxy.once("marks", loseReply);
  await done.add(["a"], HOUR);
  expect(await done.has(["a"])).toEqual([true]);
  proxy.always("marks", ({ answer }) => answer(401, { error: "WRONGPASS invalid password" }));
  await expect(done.has(["a"])).rejects.toMatchObject({ code: "LOCK_UNAVAILABLE" });
});
