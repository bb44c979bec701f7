import type { Locks } from "lockstile";
import { locked } from "lockstile/decorator";
import { expectTypeOf } from "vitest";

declare const locks: Locks;

export class Shop {
  name = "shop";

  @locked({
    locks,
    key(sku, quantity) {
      expectTypeOf(this.name).toEqualTypeOf<string>();
      expectTypeOf(quantity).toEqualTypeOf<number>();
      return sku;
    },
    onBusy: (_error, sku) => sku.length,
  })
  async deduct(_sku: string, quantity: number): Promise<number> {
    return quantity;
  }

  @locked({ locks, key: (sku) => sku.toLowerCase() })
  async restock(_sku: string, _quantity = 1): Promise<void> {}

  @locked({ locks, key: (sku) => sku })
  async generic<Result>(_sku: string, work: () => Result): Promise<Result> {
    return work();
  }

  @locked({
    locks,
    key: (sku) => sku,
    once: {
      id: (_sku, order) => order.id,
      caller() {
        return this.name;
      },
    },
  })
  async sell(_sku: string, order: { id: string }): Promise<string> {
    return order.id;
  }

  // @ts-expect-error: callers expect a number
  @locked({ locks, key: "a", onBusy: () => "busy" })
  async count(): Promise<number> {
    return 1;
  }
}
