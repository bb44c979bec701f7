import { isLockError, type Locks } from "lockstile";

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
