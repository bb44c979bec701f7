// For the first of two deploys. The old lock goes outside, so that `read` runs while both are held.
import { Lock, type LockConfig } from "@upstash/lock";
import type { Lease, Locks } from "lockstile";

declare const locks: Locks;
declare const redis: LockConfig["redis"];

export async function withBothLocks<Result>(id: string, work: (lease: Lease) => Promise<Result>) {
  // This lock does not renew itself. Its lease must cover Lockstile's wait and the work.
  const old = new Lock({ id, redis, lease: 30_000 });
  if (!(await old.acquire())) throw new Error(`${id} is busy`);
  try {
    return await locks.run(id, work);
  } finally {
    await old.release();
  }
}
