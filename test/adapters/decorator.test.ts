import { readFileSync } from "node:fs";
import { locked } from "lockstile/decorator";
import { of } from "rxjs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { useStore } from "../support/store.js";
import { compileFixture } from "./compile.js";
import { feed, isHeld, lambdaContext } from "./support.js";

const store = useStore();
const held = (key) => isHeld(store.locks, key);

describe.each([
  ["standard decorators", false, "__esDecorate"],
  ["experimentalDecorators", true, "__decorate("],
])("compiled with %s", (_, experimentalDecorators, helper) => {
  let compiled;
  let defineShop;
  let misuses;

  beforeAll(async () => {
    compiled = compileFixture("decorated", { experimentalDecorators });
    expect(readFileSync(compiled.file, "utf8")).toContain(helper);
    ({ defineShop, misuses } = await import(compiled.file));
  });
  afterAll(() => compiled.remove());

  test("the method keeps its this, arguments, result and name, and the key sees them", async () => {
    const Shop = defineShop(store.locks, async (...args) => [...args, await held("north:tea")]);
    expect(await new Shop("north").deduct("tea", 2)).toEqual(["north", "tea", 2, true]);
    expect(await held("north:tea")).toBe(false);
    expect([Shop.prototype.deduct.name, Shop.prototype.deduct.length]).toEqual(["deduct", 2]);
    expect(Object.keys(Shop.prototype)).toEqual([]);
  });

  test("onBusy sees this and the arguments, and another instance's key is free", async () => {
    await store.locks.acquire("north:tea");
    const Shop = defineShop(store.locks, () => "sold");
    expect(await new Shop("north").deduct("tea")).toBe("north tea LOCK_BUSY");
    expect(await new Shop("south").deduct("tea")).toBe("sold");
  });

  test("a static method is locked", async () => {
    expect(await defineShop(store.locks, () => held("report")).report()).toBe(true);
  });

  test("two decorators hold both locks", async () => {
    const Shop = defineShop(store.locks, () => Promise.all([held("outer"), held("inner")]));
    expect(await new Shop().both()).toEqual([true, true]);
    expect([await held("outer"), await held("inner")]).toEqual([false, false]);
  });

  test("a method that calls another with the same key finds it busy", async () => {
    const Shop = defineShop(store.locks, vi.fn());
    await expect(new Shop().reenter()).rejects.toMatchObject({ code: "LOCK_BUSY" });
    expect(await held("report")).toBe(false);
  });

  test("a method that returns an Observable, whose work has yet to start, is refused", async () => {
    const Shop = defineShop(store.locks, () => of(1));
    await expect(new Shop().observe()).rejects.toThrow("must be an async method");
    expect(await held("report")).toBe(false);
  });

  test.each(["a field", "a getter", "an async generator", "a class"])(
    "%s is refused when it is defined",
    (name) => {
      expect(() => misuses[name](store.locks)).toThrow("What @locked decorates must be an async method");
    },
  );
});

const decorate = (options, method) =>
  locked({ locks: store.locks, key: "k", ...options })(method, { kind: "method", name: "handle" });

describe("with a Lambda context among the arguments", () => {
  test("the lease ends with the invocation, and is labelled with it", async () => {
    const handle = decorate({ ttl: "1h" }, () => store.locks.inspect("k"));
    const [{ timeLeft, label }] = (await handle({}, lambdaContext(20_000))).holders;
    expect([timeLeft <= 22_000, label]).toEqual([true, "shop r-1"]);
  });

  test("the wait ends in time to say that the lock is busy", async () => {
    await store.locks.acquire("k", { ttl: "1h" });
    await expect(decorate({ wait: "1h" }, vi.fn())({}, lambdaContext(3000))).rejects.toMatchObject({
      code: "LOCK_BUSY",
    });
  });
});

test("a route's streamed Response keeps the lock until it ends", async () => {
  const source = feed();
  const response = await decorate(
    {},
    async () => new Response(source.stream),
  )(new Request("http://127.0.0.1/"));
  expect(await held("k")).toBe(true);
  source.send("a");
  source.end();
  expect([await response.text(), await held("k")]).toEqual(["a", false]);
});

test("outside a route, a Response is returned as it is, after the release", async () => {
  const response = new Response(feed().stream);
  expect([(await decorate({}, async () => response)()) === response, await held("k")]).toEqual([true, false]);
});

test("with the user on this, Ann and Bob each get their own voucher, once", async () => {
  let issued = 0;
  const once = {
    id: (campaign) => campaign,
    caller() {
      return this.user;
    },
  };
  expect(() => locked({ locks: store.locks, key: "vouchers", once: { id: once.id } })).toThrow("caller()");
  const claim = locked({ locks: store.locks, key: "vouchers", once })(
    async function () {
      return `${this.user} ${++issued}`;
    },
    { kind: "method", name: "claim" },
  );
  const vouchers = [];
  for (const user of ["ann", "bob", "ann", "bob"]) vouchers.push(await claim.call({ user }, "spring"));
  expect(vouchers).toEqual(["ann 1", "bob 2", "ann 1", "bob 2"]);
});
