// For the first of two deploys. Lockstile can use your ioredis client, through `lockstile/tcp`. It keeps its
// locks in one Redis, not in a majority of several.
import type { Lease, Locks } from "lockstile";

declare const locks: Locks;
/** Your instance of redlock 5. */
declare const redlock: {
  using<Result>(keys: string[], ms: number, work: () => Promise<Result>): Promise<Result>;
};

export const withBothLocks = <Result>(keys: string[], work: (lease: Lease) => Promise<Result>) =>
  redlock.using(keys, 30_000, () => locks.run(keys, work));
