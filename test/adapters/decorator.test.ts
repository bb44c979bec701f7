import { readFileSync } from "node:fs";
import { of } from "rxjs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { useStore } from "../support/store.js";
import { compileFixture } from "./compile.js";
import { isHeld } from "./support.js";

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
