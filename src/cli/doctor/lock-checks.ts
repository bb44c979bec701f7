// The lock itself, through its public calls. Together these run every script.
import { setTimeout as sleep } from "node:timers/promises";
import { takeHold } from "../../core/hold.js";
import { isLockError, type Key, type LockOptions, type Locks, path, type TicketInfo } from "../../index.js";
import { type Check, ensure, LIFETIME } from "./check.js";

async function isFree(locks: Locks, key: Key, options?: LockOptions): Promise<boolean> {
  const lease = await locks.tryAcquire(key, options);
  await lease?.release();
  return lease !== null;
}

/** Resolves once the key has this many waiters, or after five seconds to those that it has. */
async function waitersOf(locks: Locks, key: string, count: number): Promise<TicketInfo[]> {
  for (let triesLeft = 50; ; triesLeft--) {
    const { waiters } = await locks.inspect(key);
    if (waiters.length >= count || triesLeft === 0) return waiters;
    await sleep(100);
  }
}

const isRefused = (attempt: Promise<unknown>, code: "LOCK_LOST" | "LOCK_COMMIT_FAILED"): Promise<boolean> =>
  attempt.then(
    () => false,
    (error: unknown) => isLockError(error, code) || Promise.reject(error),
  );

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
    name: "queue",
    weight: "required",
    consequence: "Callers that wait for a busy lock may fail or lose their turn.",
    async run({ locks }) {
      await using holder = await locks.acquire("queue");
      const waiter = locks.run("queue", { wait: "10s" }, (lease) => lease.token);
      const place = waitersOf(locks, "queue", 1).finally(holder.release);
      // Neither may outlive the check, or it could write after the clean-up.
      await Promise.allSettled([waiter, place]);
      ensure((await waiter) === (await place)[0]?.token, "A waiter did not keep its place in the queue.");
      return "A waiter keeps its place and gets the lock next.";
    },
  },
  {
    name: "read and commit",
    weight: "required",
    consequence: "Do not use the read option or lease.commit here.",
    async run({ locks, prefix }) {
      const [key, value] = [`${prefix}:value`, '{"thé": 1.0}\r\n🍵'];
      await locks.run("commit", (lease) =>
        lease.commit([["SET", key, value, "PX", LIFETIME]], { release: true }),
      );
      await using lease = await locks.tryAcquire("commit", { read: [key] });
      ensure(lease, "A commit did not release its lock.");
      ensure(lease.value(key) === value, "The next holder did not read what was committed.");
      return "The next holder reads what was committed, byte for byte.";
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
      await (await takeHold(locks, "failed", options)).abandon("the doctor is done with it", true);
      const { holders } = await locks.inspect("failed");
      ensure(
        holders.every(({ timeLeft }) => timeLeft <= LIFETIME),
        "Work that failed kept its minHold.",
      );
      return "minHold keeps a key after work that succeeded, and only then.";
    },
  },
  {
    name: "failed commit",
    weight: "required",
    consequence: "Do not commit several commands here: one that fails may leave the others applied.",
    async run({ locks, prefix }) {
      const [text, list] = [`${prefix}:text`, `${prefix}:list`];
      await using lease = await locks.acquire("undo");
      await lease.commit([["SET", text, "before", "PX", LIFETIME]]);
      // No check can foresee that LSET fails, so this commit needs its backup.
      const failing = lease.commit([
        ["APPEND", text, " and after"],
        ["LSET", list, 0, "item"],
      ]);
      ensure(await isRefused(failing, "LOCK_COMMIT_FAILED"), "A commit with a failing command passed.");
      await lease.release();
      const left = await locks.run("undo", { read: [text] }, (next) => next.value(text));
      ensure(left === "before", "A failed commit left its first command applied.");
      return "A commit that fails changes nothing.";
    },
  },
  {
    name: "batch",
    weight: "required",
    consequence: "Do not use locks.batch here.",
    async run({ locks, prefix }) {
      // With a key for each, the holder has to fetch the other call's.
      const read = (number: number) => [`${prefix}:number-${number}`];
      const double = locks.batch({ name: "double", key: "batch", read, wait: "10s" }, (numbers) =>
        numbers.map((number) => `${2 * number} in a batch of ${numbers.length}`),
      );
      await using holder = await locks.acquire("batch");
      const calls = [double(1), double(2)];
      await Promise.allSettled([...calls, waitersOf(locks, "batch", 2).finally(holder.release)]);
      const results = (await Promise.all(calls)).join(", ");
      ensure(results === "2 in a batch of 2, 4 in a batch of 2", `Two waiting calls got ${results}.`);
      return "One holder serves two waiting calls, each with its own result.";
    },
  },
  {
    name: "once",
    weight: "required",
    consequence: "Do not use locks.once or the once option here: work may run twice.",
    async run({ locks }) {
      const once = (result: string) => locks.once("once", { keep: LIFETIME }, () => result);
      await once("first");
      ensure((await once("second")) === "first", "The work ran a second time.");
      await locks.forget("once");
      ensure((await once("third")) === "third", "A result that was forgotten came back.");
      return "A result is kept until it is forgotten.";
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
      ensure((await seat.run((lease) => lease.token)) === token, "A step got another token.");
      ensure(!(await isFree(locks, "seat")), "A reservation ended with its step.");
      ensure((await seat.release()) && (await isFree(locks, "seat")), "A reservation was not released.");
      return "A reservation outlasts its steps, until it is released.";
    },
  },
];
