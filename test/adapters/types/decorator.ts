import type { Locks } from "lockstile";
import { locked } from "lockstile/decorator";
import { expectTypeOf } from "vitest";

declare const locks: Locks;

// Compiled both with and without `experimentalDecorators`, which infers nothing from the method.
class Shop {
  name = "shop";

  @locked({ locks, key: (sku: string) => sku })
  async deduct(_sku: string, quantity: number): Promise<number> {
    return quantity;
  }

  @locked({ locks, key: "report" })
  static async report(_day: Date): Promise<void> {}

  @locked({ locks, key: "count", onBusy: () => null })
  async count(): Promise<number | null> {
    return 1;
  }

  @locked({
    locks,
    key(this: Shop, sku: string) {
      return [this.name, sku];
    },
  })
  async restock(_sku: string): Promise<void> {}

  @locked({ locks, key: "a", once: { id: (id: string) => id, caller: false } })
  async pay(_id: string): Promise<{ at: string; items: number[]; note?: string }> {
    return { at: "", items: [] };
  }

  @locked({ locks, key: "a", once: { id: "a", caller: false } })
  async notify(): Promise<void> {}

  @locked({ locks, key: "a", once: { id: "a", caller: false } })
  async answer(): Promise<Response> {
    return new Response();
  }

  @locked({
    locks,
    key: "a",
    once: {
      id: "a",
      caller(this: Shop) {
        return this.name;
      },
    },
  })
  async claim(): Promise<void> {}

  // @ts-expect-error: once needs a caller
  @locked({ locks, key: "a", once: { id: "a" } })
  async anonymous(): Promise<void> {}

  // @ts-expect-error: once needs an id
  @locked({ locks, key: "a", once: { caller: false } })
  async unnamed(): Promise<void> {}

  // @ts-expect-error: its callers would get a string
  @locked({ locks, key: "a", once: { id: "a", caller: false } })
  async dated(): Promise<{ at: Date }> {
    return { at: new Date() };
  }

  // @ts-expect-error: the key function wants another argument
  @locked({ locks, key: (sku: number) => sku })
  async mismatched(_sku: string): Promise<void> {}

  // @ts-expect-error: the method is not async
  @locked({ locks, key: "a" })
  plain(): number {
    return 1;
  }
}

expectTypeOf(new Shop().deduct).toEqualTypeOf<(sku: string, quantity: number) => Promise<number>>();
