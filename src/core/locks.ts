import { isLockError } from "./base/errors.js";
import type { Jsonified } from "./base/json.js";
import type { Keys, Path } from "./base/key-types.js";
import { beginWithWork, Report } from "./base/report.js";
import { createBatch } from "./batch/index.js";
import { forceRelease, inspect, list } from "./inspect/index.js";
import { INTERNALS, type Internals } from "./internals.js";
import { acquire, adopt } from "./lock/acquire.js";
import { createContext } from "./lock/context.js";
import { ownLease, runLease } from "./lock/lease/lease.js";
import { type Run, toRun, workAndEnd } from "./lock/run.js";
import { resolveSettings, TRY_OPTIONS } from "./lock/settings.js";
import type { WaitLimits } from "./lock/wait/limits.js";
import { beginOnce, forget, runOnce } from "./once/index.js";
import { createReservation } from "./reservation/index.js";
import { createTransaction } from "./transaction/index.js";
import type {
  Lease,
  ListOptions,
  LockOptions,
  Locks,
  LocksOptions,
  OnceLease,
  OnceOptions,
  Work,
} from "./types.js";

type WorkArgs<Options, Result, Given> = [Work<Result, Given>] | [Options | undefined, Work<Result, Given>];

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

  async function beginRun(
    report: Report,
    key: Keys,
    options?: LockOptions,
    limits?: WaitLimits,
  ): Promise<Run> {
    const holder = await report.part(() => acquire(context, key, resolveSettings(options, defaults), limits));
    return toRun(holder, runLease(holder), report);
  }

  const internals: Internals = {
    beginRun: (key, options, limits) =>
      beginRun(new Report(context, "run", key, options), key, options, limits),
    beginOnce(key, options, limits) {
      const report = new Report(context, "once", key, options);
      return report.part(() => beginOnce(context, report, key, options, limits));
    },
    reportRefusal: (call, error) => new Report(context, call).endWith(error),
  };

  const locks: Locks = {
    async run<Result>(key: Keys, ...args: WorkArgs<LockOptions, Result, Lease>) {
      const { report, options, work } = beginWithWork(context, "run", key, args);
      return workAndEnd(await beginRun(report, key, options), work);
    },

    acquire: (key, options) =>
      new Report(context, "acquire", key, options).whole(async () =>
        ownLease(await acquire(context, key, resolveSettings(options, defaults))),
      ),

    tryAcquire: (key, options) =>
      new Report(context, "tryAcquire", key, options)
        .whole(async () =>
          ownLease(
            await acquire(context, key, resolveSettings(options, { ...defaults, wait: 0 }, TRY_OPTIONS)),
          ),
        )
        .catch((error: unknown) => (isLockError(error, "LOCK_BUSY") ? null : Promise.reject(error))),

    adopt(text, options) {
      const report = new Report(context, "adopt", undefined, options);
      return report.whole(async () => ownLease(await adopt(context, text, options, report)));
    },

    async once<Result>(key: Keys, ...args: WorkArgs<OnceOptions, Result, OnceLease>) {
      const { report, options, work } = beginWithWork(context, "once", key, args);
      return (await report.part(() => runOnce(context, report, key, options, work))) as Jsonified<Result>;
    },

    forget: (id, options) => new Report(context, "forget", id).whole(() => forget(context, id, options)),
    batch: (options, work) => createBatch(context, options as never, work as never) as never,
    transaction: (options, work) => createTransaction(context, options as never, work as never) as never,
    reservation: (key, id) => createReservation(context, key, id),
    inspect: (key) => new Report(context, "inspect", key).whole(() => inspect(store, key)),

    async *list(options?: ListOptions): AsyncGenerator<string | Path> {
      const report = new Report(context, "list");
      try {
        yield* list(store, options);
      } catch (error) {
        report.endWith(error);
        throw error;
      } finally {
        report.end("ok");
      }
    },

    forceRelease: (key, options) =>
      new Report(context, "forceRelease", key).whole(() => forceRelease(store, key, options)),
  };
  return Object.assign(locks, { [INTERNALS]: internals });
}
