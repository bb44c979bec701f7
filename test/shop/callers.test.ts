import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { useStore } from "../support/store.js";
import { claim, delivery, loadShop, order, sqsEvent, stockOf, untilAnswered } from "./support.js";

const store = useStore();
const [ann, bob] = [{ userId: "AIDAANN" }, { userId: "AIDABOB" }];
const sold = (stock) => ({ status: 200, body: { orderId: "1", levels: [{ sku: "tea", stock }] } });
const reused = {
  status: 422,
  body: { code: "ID_REUSED", message: expect.stringContaining("another caller") },
};
const one = order(1, { tea: 1 });
let shop;

beforeEach(async () => {
  vi.spyOn(console, "warn").mockImplementation(() => {});
  shop = await loadShop(store);
  await shop.restock(delivery("first", { tea: 1 }));
});
afterEach(() => vi.restoreAllMocks());

function enqueue(body, SenderId) {
  const event = sqsEvent(body);
  event.Records[0].attributes = { SenderId };
  return shop.orderQueue(event);
}

const pooled = (identityId) => ({
  userId: "AROAPOOL:CognitoIdentityCredentials",
  cognitoIdentity: { identityId },
});

describe("two callers who both number an order 1", () => {
  test.each([
    ["users", ann, bob],
    ["roles", { userId: "AROAWEB:same" }, { userId: "AROAAPP:same" }],
    ["users of one Cognito pool", pooled("eu-west-1:ann"), pooled("eu-west-1:bob")],
  ])("are not both sold the last unit, as %s", async (_, ...callers) => {
    const answers = await Promise.all(callers.map((iam) => untilAnswered(() => shop.order(one, iam))));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
    expect(await stockOf(store, "tea")).toEqual([0]);
  });

  test("each buy once where there is enough, and each repeat gets its own answer", async () => {
    await shop.restock(delivery("second", { tea: 4 }));
    for (const _ of ["first", "repeat"]) {
      expect([await shop.order(one, ann), await shop.order(one, bob)]).toEqual([sold(4), sold(3)]);
    }
    expect((await shop.order(order(1, { tea: 2 }), bob)).body.code).toBe("ID_REUSED");
    expect(await store.redis.exists("shop:order:1", "shop:caller:AIDABOB:order:1")).toBe(2);
    expect(await stockOf(store, "tea")).toEqual([3]);
  });

  test("are told apart in the queue too, where a sender is the same caller as over HTTP", async () => {
    await enqueue(one, "AIDAANN");
    await enqueue(one, "AIDABOB");
    expect(console.warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("OUT_OF_STOCK"));
    expect(await shop.order(one, ann)).toEqual(sold(0));
    expect((await shop.order(one, bob)).status).toBe(409);
  });

  test.each([
    [ann, undefined],
    [undefined, ann],
  ])("get one sale and one refusal where only one is named: %j, then %j", async (first, second) => {
    await shop.restock(delivery("second", { tea: 1 }));
    expect([await shop.order(one, first), await shop.order(one, second)]).toEqual([sold(1), reused]);
  });
});

test("a retry from another session of the same role is a repeat", async () => {
  await shop.restock(delivery("second", { tea: 1 }));
  await shop.order(one, { userId: "AROAWEB:task-1" });
  await enqueue(one, "AROAWEB:task-2");
  expect(await shop.order(one, { userId: "AROAWEB:task-3" })).toEqual(sold(1));
  expect(await stockOf(store, "tea")).toEqual([1]);
});

test("a caller named in the body counts for nothing", async () => {
  await shop.order(one, ann);
  expect(await shop.order({ ...one, caller: ann.userId })).toEqual(reused);
});

test("two suppliers who both number a restock 1 both add their stock, once", async () => {
  for (const iam of [ann, bob, ann, bob]) await shop.restock(delivery(1, { tea: 5 }), iam);
  expect(await stockOf(store, "tea")).toEqual([11]);
});

test("a customer who claims through a second caller is refused, and gets no second unit", async () => {
  await shop.restock(delivery("second", { tea: 1 }));
  expect((await shop.claim(claim(1, "tea"), ann)).status).toBe(200);
  expect(await shop.claim(claim(1, "tea"), bob)).toEqual(reused);
  expect((await shop.claim(claim(1, "tea"), ann)).status).toBe(200);
  expect(await stockOf(store, "tea")).toEqual([1]);
});
