import { isLockError, type Jsonified, type Locks } from "lockstile";

declare const locks: Locks;
declare const error: unknown;

export const applied: number | "unknown" | false = isLockError(error, "LOCK_COMMIT_FAILED") && error.applied;
export const committed: number | false = isLockError(error, "LOCK_LOST") && error.committed;
// @ts-expect-error Only a commit's or a batch's error has it.
export const notApplied = isLockError(error, "LOCK_BUSY") && error.applied;

const double = locks.batch({ name: "double", key: "a" }, (numbers: readonly number[]) =>
  numbers.map(async (one) => 2 * one),
);
export const doubled: Promise<number> = double(1);

// @ts-expect-error The lease of `once` is released with its result.
export const early = locks.once("a", (lease) => lease.release());

export const attempt: Promise<number> = locks.once("a", (lease) => lease.attempt);
// @ts-expect-error A repeat gets the date as JSON gives it back, and so does the first caller.
export const date: Promise<{ at: Date }> = locks.once("a", () => ({ at: new Date() }));
export const dateText: Promise<{ at: string }> = locks.once("a", async () => ({ at: new Date() }));
export const batchDate: Promise<string> = locks.batch(
  { name: "now", key: "a" },
  (inputs: readonly number[]) => inputs.map(() => new Date()),
)(1);
export const soldAt: Promise<string> = locks.transaction(
  { name: "sell", key: "a" },
  (_: number) => new Date(),
)(1);

type Same<One, Other> =
  (<T>() => T extends One ? 1 : 2) extends <T>() => T extends Other ? 1 : 2 ? true : false;
type AllTrue<Checks extends true[]> = Checks;

declare class Order {
  id: number;
  total(): number;
}

export type JsonifiedChecks = AllTrue<
  [
    Same<Jsonified<"sold" | 1 | boolean | null | undefined>, "sold" | 1 | boolean | null | undefined>,
    Same<Jsonified<unknown>, unknown>,
    Same<Jsonified<Date | null>, string | null>,
    Same<Jsonified<{ lines: { at: Date }[] }>, { lines: { at: string }[] }>,
    Same<Jsonified<{ at?: Date }>, { at?: string }>,
    Same<Jsonified<Record<string, Date>>, Record<string, string>>,
    Same<Jsonified<Order>, { id: number }>,
    Same<Jsonified<{ id: 1; [Symbol.iterator]: 2 }>, { id: 1 }>,
    Same<Jsonified<{ toJSON(): { at: Date } }>, { at: string }>,
    Same<Jsonified<readonly [Date, undefined, () => void]>, [string, null, null]>,
    Same<Jsonified<(number | undefined)[]>, (number | null)[]>,
    Same<Jsonified<() => void>, undefined>,
    Same<Jsonified<Uint8Array>, Record<string, number>>,
    // These cannot be stored, so only the caller whose work made one can get it.
    Same<Jsonified<Map<string, Date>>, Map<string, Date>>,
    Same<Jsonified<bigint>, bigint>,
  ]
>;

locks.once("a", { keep: "1d", caller: 7 }, () => 1);
locks.once("a", { keep: Infinity, caller: false }, () => 1);
// @ts-expect-error: seconds or milliseconds?
locks.once("a", { keep: 3600 }, () => 1);
