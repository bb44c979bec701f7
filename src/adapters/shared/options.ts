import { LockKeyError } from "../../core/errors.js";
import { type Keys, toPaths } from "../../core/keys.js";
import { check, resolveSettings } from "../../core/options.js";
import type { LockOptions } from "../../core/types.js";

export type Awaitable<Value> = Value | PromiseLike<Value>;

type FromArgs<Args extends unknown[], Value, This> = (this: This, ...args: Args) => Awaitable<Value>;

/** What every adapter takes. `Args` are the handler's arguments. */
export interface AdapterOptions<Args extends unknown[], This = unknown>
  extends Omit<LockOptions, "signal" | "deadline" | "read" | "label"> {
  /** What to lock. A function that finds no key gives `LockKeyError`. */
  key: Keys | FromArgs<Args, Keys | null | undefined, This>;
  /** Redis string keys whose values come back with the grant, as `lease.values`. */
  read?: readonly string[] | FromArgs<Args, readonly string[] | undefined, This> | undefined;
  /** Free text shown by `inspect`. */
  label?: string | FromArgs<Args, string | null | undefined, This> | undefined;
  /** The handler runs without the lock, and has no lease, where this returns `false`. */
  when?: FromArgs<Args, boolean | undefined, This> | undefined;
}

/** Options that never skip the lock, so that the lease's type need not allow `undefined`. */
export interface Always {
  when?: undefined;
}

/** The lock that one call needs. */
export interface Claim {
  key: Keys;
  options: LockOptions;
}

/** Checks an adapter's own optional callbacks when it is made, not when they are first needed. */
export function checkFunctions(callbacks: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(callbacks)) {
    check(value === undefined || typeof value === "function", name, "a function");
  }
}

/** Malformed input makes a key function throw one of these. A failed `fetch` is a `TypeError` with a cause. */
function toKeyError(cause: unknown): unknown {
  const { name, message, cause: inner } = Object(cause) as Error;
  if (inner || !/^(Type|Syntax|URI)Error$/.test(name)) return cause;
  // The caller sees this. Other messages could hold a secret, and a parser's quotes the input.
  const why = /^Cannot read prop/.test(message) ? message : "the input does not parse";
  return new LockKeyError(`No lock key: ${why}`, name === "TypeError" ? { cause } : {});
}

/** Checks the constant options now. The result gives each call's claim, or nothing where `when` skips it. */
export function claims<Args extends unknown[], This>({
  key,
  read,
  label,
  when,
  ...fixed
}: AdapterOptions<Args, This>): (args: Args, self?: This) => Promise<Claim | undefined> {
  const constant = <Value>(option: Value | FromArgs<Args, unknown, This>): Value | undefined =>
    typeof option === "function" ? undefined : option;
  const { signal, deadline } = fixed as LockOptions;
  check(!signal && !deadline, "signal and deadline", "left to the adapter");
  resolveSettings({ ...fixed, read: constant(read), label: constant(label) });
  checkFunctions({ when });
  if (typeof key !== "function") toPaths(key);

  return async (args, self) => {
    const get = <Value>(option: Value | FromArgs<Args, Value, This>): Awaitable<Value> =>
      typeof option === "function" ? Reflect.apply(option, self, args) : option;
    try {
      if ((await get<boolean | undefined>(when)) === false) return;
      return {
        key: (await get<Keys | null | undefined>(key)) as Keys,
        options: {
          ...fixed,
          read: await get<LockOptions["read"]>(read),
          label: (await get<string | null | undefined>(label)) ?? undefined,
        },
      };
    } catch (error) {
      throw toKeyError(error);
    }
  };
}
