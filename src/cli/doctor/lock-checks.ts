// Taking, keeping and giving back a lock, with nobody waiting.
import { beginRun } from "../../core/internals.js";
import { type Key, type LockOptions, type Locks, path } from "../../index.js";
import { type Check, ensure, isRefused, LIFETIME } from "./check.js";

async function isFree(locks: Locks, key: Key, options?: LockOptions): Promise<boolean> {
  const lease = await locks.tryAcquire(key, options);
  await lease?.release();
  return lease !== null;
}

export const LOCK_CHECKS: Check[] = [
  {
    name: "lock",
    weight: "basic",
    consequence: "Do not use locks here: taking or releasing one does not work.",
    async run({ locks }) {
      await using first = await locks.acquire("lock");
      ensure(!(await isFree(locks, "lock")), "A held lock was granted a second time.");
      const { holders } = await locks.inspect("lock");
      ensure(holders[0]?.token === first.token, "inspect does not show the holder's token.");
      await first.release();
      await using second = await locks.tryAcquire("lock");
      ensure(second, "A released lock is still held.");
      ensure(second.token > first.token, "The fencing token did not rise.");
      return "A lock excludes others until it is released, and tokens rise.";
    },
  },
  {
    name: "renew and adopt",
    weight: "required",
    consequence: "Work that outlasts its ttl may lose its lock, and leases cannot be handed over.",
    async run({ locks }) {
      await using lease = await locks.acquire("renew");
      const text = await lease.transfer();
      await using adopted = await locks.adopt(text, { ttl: "2m" });
      const [holder] = (await locks.inspect("renew")).holders;
      ensure(holder?.token === adopted.token && holder.timeLeft > 60_000, "The lease was not extended.");
      const again = locks.adopt(text).then((second) => second.release());
      ensure(await isRefused(again, "LOCK_LOST"), "A transfer was adopted twice.");
      return "A lease can be extended, and handed over once.";
    },
  },
  {
    name: "forced release",
    weight: "required",
    consequence: "Do not rely on forceRelease, or on commit to stop a holder that lost its lock.",
    async run({ locks, prefix }) {
      await using lease = await locks.acquire("force");
      ensure((await locks.forceRelease("force")).length === 1, "forceRelease found no holder.");
      const late = lease.commit([["SET", `${prefix}:late`, 1, "PX", LIFETIME]]);
      ensure(await isRefused(late, "LOCK_LOST"), "A holder that lost its lock could still commit.");
      return "A lock can be broken, and its old holder's commit is refused.";
    },
  },
  {
    name: "paths",
    weight: "required",
    consequence: "Do not use path() here: a path may not exclude its ancestors.",
    run: ({ locks }) =>
      locks.run(path("shop", 1), async () => {
        ensure(!(await isFree(locks, "shop")), "A held path did not block its parent.");
        ensure(!(await isFree(locks, path("shop", 1, "tea"))), "A held path did not block its child.");
        ensure(await isFree(locks, path("shop", 2)), "A held path blocked its sibling.");
        return "A path blocks its parent and its child, not its sibling.";
      }),
  },
  {
    name: "shared locks",
    weight: "required",
    consequence: "Do not use the mode or limit options here.",
    run: ({ locks }) =>
      locks.run("shared", { mode: "shared" }, async () => {
        ensure(await isFree(locks, "shared", { mode: "shared" }), "A reader blocked another reader.");
        ensure(!(await isFree(locks, "shared")), "A reader did not block a writer.");
        return "Readers share a lock and keep a writer out.";
      }),
  },
  {
    name: "minHold",
    weight: "required",
    consequence: "Do not use minHold here: a duplicate may run, or a retry may be skipped.",
    async run({ locks }) {
      const options = { ttl: LIFETIME, minHold: 2 * LIFETIME };
      await locks.run("done", options, () => {});
      ensure(!(await isFree(locks, "done")), "A key was free within its minHold.");
      // As the adapters do for work that fails when its function is out of time.
      await (await beginRun(locks, "failed", options)).abandon("the doctor is done with it", true);
      const { holders } = await locks.inspect("failed");
      ensure(
        holders.every(({ timeLeft }) => timeLeft <= LIFETIME),
        "Work that failed kept its minHold.",
      );
      return "minHold keeps a key after work that succeeded, and only then.";
    },
  },
  {
    name: "reservation",
    weight: "required",
    consequence: "Do not use locks.reservation here.",
    async run({ locks }) {
      const seat = locks.reservation("seat", "doctor");
      const { token } = await seat.take({ for: LIFETIME });
      ensure((await seat.take({ for: LIFETIME })).token === token, "A repeated take got another token.");
      await seat.extend(2 * LIFETIME);
      const first = await seat.run((lease) => lease.token);
      const second = await seat.run((lease) => lease.token);
      ensure(token < first && first < second, "A step's fencing token did not rise.");
      ensure(!(await isFree(locks, "seat")), "A reservation ended with its step.");
      ensure((await seat.release()) && (await isFree(locks, "seat")), "A reservation was not released.");
      return "A reservation outlasts its steps, until it is released.";
    },
  },
];
