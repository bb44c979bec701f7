import { acquire, adopt, type Held } from "./acquire.js";
import { forceRelease, inspect, list } from "./admin.js";
import { createBatch, createTransaction } from "./batch/index.js";
import { createContext } from "./context.js";
import { isLockError } from "./errors.js";
import { HOLDS, type Holds, runHeld, toHold } from "./hold.js";
import type { Jsonified } from "./json.js";
import type { Keys } from "./keys.js";
import { ownLease, runLease } from "./lease/lease.js";
import { createMarks } from "./marks.js";
import { forget, runOnce, takeOnce } from "./once/index.js";
import { resolveSettings, splitWork, TRY_OPTIONS } from "./options.js";
import { createReservation } from "./reservation.js";
import type { Lease, LockOptions, Locks, LocksOptions, OnceLease, OnceOptions, Work } from "./types.js";

type WorkArgs<Options, Result, Given> = [Work<Result, Given>] | [Options | undefined, Work<Result, Given>];

const toOwnLease = ({ tenure, values }: Held): Lease => ownLease(tenure, values);

/**
 * Does no I/O and makes no random value, so it can stand in a module's top level on any platform.
 *
 * @example
 * const locks = createLocks({ redis: Redis.fromEnv() });
 * await locks.run("report", async (lease) => build(lease.signal));
 */
export function createLocks(options: LocksOptions): Locks {
  const context = createContext(options);
  const { store, defaults } = context;

  const holds: Holds = {
    async takeHold(key, options, limits) {
      const { tenure, values } = await acquire(context, key, resolveSettings(options, defaults), limits);
      return toHold(tenure, runLease(tenure, values));
    },
    takeOnce: (key, options, limits) => takeOnce(context, key, options, limits),
    marksOf: (scope) => createMarks(store, scope),
  };

  const locks: Locks = {
    async run<Result>(key: Keys, ...args: WorkArgs<LockOptions, Result, Lease>) {
      const [options, work] = splitWork(args);
      return runHeld(await holds.takeHold(key, options), work);
    },

    acquire: async (key, options) =>
      toOwnLease(await acquire(context, key, resolveSettings(options, defaults))),

    async tryAcquire(key, options) {
      try {
        return toOwnLease(
          await acquire(context, key, resolveSettings(options, { ...defaults, wait: 0 }, TRY_OPTIONS)),
        );
      } catch (error) {
        if (isLockError(error, "LOCK_BUSY")) return null;
        throw error;
      }
    },

    adopt: async (text, options) => toOwnLease(await adopt(context, text, options)),

    async once<Result>(key: Keys, ...args: WorkArgs<OnceOptions, Result, OnceLease>) {
      const [options, work] = splitWork(args);
      return (await runOnce(context, key, options, work)) as Jsonified<Result>;
    },

    forget: (id, options) => forget(context, id, options),
    batch: (options, work) => createBatch(context, options, work) as never,
    transaction: (options, work) => createTransaction(context, options, work) as never,
    reservation: (key, id) => createReservation(context, key, id),
    inspect: (key) => inspect(store, key),
    list: (options) => list(store, options),
    forceRelease: (key, options) => forceRelease(store, key, options),
  };
  return Object.assign(locks, { [HOLDS]: holds });
}
