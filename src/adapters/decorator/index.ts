import { isLockError, type LockBusyError } from "../../core/errors.js";
import { type Hold, runHeld, takeHold } from "../../core/hold.js";
import { check } from "../../core/options.js";
import type { Locks } from "../../core/types.js";
import { type AdapterOptions, type Awaitable, checkFunctions, claims } from "../shared/options.js";

export interface LockedOptions<Args extends unknown[], This = unknown, Result = unknown>
  extends AdapterOptions<Args, This> {
  locks: Locks;
  /** Its result is returned instead of throwing `LockBusyError`. Not called when the store is down. */
  onBusy?: ((this: This, error: LockBusyError, ...args: Args) => Awaitable<Result>) | undefined;
}

type AsyncMethod = (...args: never) => Promise<unknown>;

/** The first signature is for `experimentalDecorators`, the second for standard ones. */
interface LockedDecorator<This, Method extends AsyncMethod> {
  (target: object, name: string | symbol, descriptor: TypedPropertyDescriptor<Method>): void;
  (method: NoInfer<Method>, context: { kind: "method"; access: { get(object: This): Method } }): void;
}

/**
 * Holds a lock around an async method. `key` gets the method's arguments and its `this`.
 *
 * @example
 * class Shop {
 *   \@locked({ locks, key: (sku) => `stock:${sku}` })
 *   async deduct(sku: string, quantity: number) {}
 * }
 */
export function locked<This, Method extends AsyncMethod>(
  options: LockedOptions<Parameters<Method>, This, Awaited<ReturnType<Method>>>,
): LockedDecorator<This, Method>;
export function locked({ locks, onBusy, ...options }: LockedOptions<unknown[]>): unknown {
  checkFunctions({ onBusy });
  const claimOf = claims(options);

  function wrap(method: (...args: unknown[]) => unknown): unknown {
    // A generator returns before any of its work is done.
    const generates = /Generator/.test(Object.prototype.toString.call(method));
    check(typeof method === "function" && !generates, "What @locked decorates", "an async method");
    async function lockedMethod(this: unknown, ...args: unknown[]): Promise<unknown> {
      const claim = await claimOf(args, this);
      const work = (): unknown => method.apply(this, args);
      if (!claim) return work();
      let hold: Hold;
      try {
        hold = await takeHold(locks, claim.key, claim.options);
      } catch (error) {
        if (!onBusy || !isLockError(error, "LOCK_BUSY")) throw error;
        return onBusy.call(this, error as LockBusyError, ...args);
      }
      return runHeld(hold, work);
    }
    return Object.defineProperty(lockedMethod, "name", { value: method.name });
  }

  return (target: never, context: DecoratorContext | string, descriptor?: PropertyDescriptor): unknown => {
    if (typeof context !== "object") return { ...descriptor, value: wrap(descriptor?.value) };
    check(context.kind === "method", "What @locked decorates", "an async method");
    return wrap(target);
  };
}
