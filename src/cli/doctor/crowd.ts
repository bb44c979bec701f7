import { setTimeout as sleep } from "node:timers/promises";
import { within } from "../../core/base/time.js";
import type { Key, Lease, LockOptions, Locks, TicketInfo } from "../../index.js";
import { ensure, LIFETIME } from "./check.js";

/** How long a caller may take to show in the queue, or to get a lock that is free for it. */
const LONGEST_WAIT = 10_000;

export interface Caller extends Pick<LockOptions, "mode" | "limit"> {
  label: string;
  key: Key;
}

interface Request {
  label: string;
  granted: Promise<Lease>;
  isSettled: boolean;
  /** The token that it had in the queue. */
  place?: number | undefined;
}

/** Resolves to the key's waiters once `isEnough` says so, or after the longest wait. */
export async function waitersOf(
  locks: Locks,
  key: Key,
  isEnough: (waiters: TicketInfo[]) => boolean,
): Promise<TicketInfo[]> {
  for (const end = performance.now() + LONGEST_WAIT; ; await sleep(10)) {
    const { waiters } = await locks.inspect(key);
    if (isEnough(waiters) || performance.now() > end) return waiters;
  }
}

/**
 * The first group takes its locks, and the others queue behind it one by one. Then each group in turn must hold its
 * locks all at once, while the later ones still wait.
 */
export async function serveInTurn(locks: Locks, groups: Caller[][]): Promise<void> {
  const giveUp = new AbortController();
  const requests: Request[][] = groups.map(() => []);

  function ask({ key, ...options }: Caller): Request {
    const granted = locks.acquire(key, { ...options, ttl: LIFETIME, wait: LIFETIME, signal: giveUp.signal });
    const request = { label: options.label, granted, isSettled: false };
    void Promise.allSettled([granted]).then(() => {
      request.isSettled = true;
    });
    return request;
  }

  async function leaseOf({ label, granted }: Request): Promise<Lease> {
    const lease = await within(LONGEST_WAIT, granted);
    ensure(lease, `The ${label} did not get the lock in its turn.`);
    return lease;
  }

  async function ensureWaiting(request: Request): Promise<void> {
    if (request.isSettled) await request.granted;
    ensure(!request.isSettled, `The ${request.label} got the lock before its turn.`);
  }

  async function findPlace(request: Request, key: Key): Promise<void> {
    const isOwn = ({ label }: TicketInfo): boolean => label === request.label;
    const waiters = await waitersOf(locks, key, (seen) => request.isSettled || seen.some(isOwn));
    await ensureWaiting(request);
    request.place = waiters.find(isOwn)?.token;
    ensure(request.place, `The ${request.label} got no place in the queue.`);
  }

  try {
    for (const [turn, group] of groups.entries()) {
      for (const caller of group) {
        const request = ask(caller);
        requests[turn]?.push(request);
        await (turn === 0 ? leaseOf(request) : findPlace(request, caller.key));
      }
    }
    for (const [turn, group] of requests.entries()) {
      const leases: Lease[] = [];
      for (const request of group) {
        const lease = await leaseOf(request);
        ensure(
          turn === 0 || lease.token === request.place,
          `The ${request.label} lost its place in the queue.`,
        );
        leases.push(lease);
      }
      for (const later of requests.slice(turn + 1).flat()) await ensureWaiting(later);
      for (const lease of leases) await lease.release();
    }
  } finally {
    // None may outlive the check, or it could write after the clean-up.
    giveUp.abort();
    await Promise.allSettled(requests.flat().map(async ({ granted }) => (await granted).release()));
  }
}
