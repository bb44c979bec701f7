// The calls that look at locks, or break them, without holding one.
import type { Key, Path, Segments } from "../base/key-types.js";
import { nameOf, toKey, toSegments } from "../base/keys.js";
import type { LockState, TicketInfo } from "../base/lock-state.js";
import { check, checkNames, resolveSettings } from "../base/options.js";
import {
  lookAround,
  lookAtLeases,
  lookAtPaths,
  pathsOf,
  type StoredTicket,
  scanPaths,
} from "../lock/look.js";
import { Ticket } from "../lock/ticket.js";
import { request } from "../store/request.js";
import type { Store } from "../store/store.js";
import { SCAN_PAGE } from "../store/transport.js";
import { KINDS } from "../store/wire.js";
import type { ListOptions } from "../types.js";

const isHolder = ({ info }: StoredTicket): boolean => info.state !== "waiting";

export async function inspect(store: Store, key: Key): Promise<LockState> {
  const { tickets, around, hasMore } = await lookAround(store, toSegments(key));
  return {
    holders: tickets.filter(isHolder).map(({ info }) => info),
    waiters: tickets.filter((ticket) => !isHolder(ticket)).map(({ info }) => info),
    blockedBy: around,
    ...(hasMore && { hasMore }),
  };
}

/** The paths that have a record, with their live tickets, one page of the database at a time. */
async function* scanLocks(store: Store) {
  let cursor = "0";
  do {
    const [next, paths] = await scanPaths(store, cursor);
    const tickets = paths.length ? await lookAtPaths(store, paths) : [];
    yield {
      locks: paths.map((path, index) => ({ path, tickets: tickets[index] ?? [] })),
      isLast: next === "0",
    };
    cursor = next;
  } while (cursor !== "0");
}

export async function* list(store: Store, options: ListOptions = {}): AsyncGenerator<string | Path> {
  checkNames(options, ["onProgress"]);
  // SCAN may return a key twice.
  const seen = new Set<string>();
  let scanned = 0;
  for await (const { locks } of scanLocks(store)) {
    for (const { path, tickets } of locks) {
      if (tickets.length && !seen.has(nameOf(path))) yield toKey(path);
      seen.add(nameOf(path));
    }
    scanned += SCAN_PAGE;
    options.onProgress?.({ scanned });
  }
}

/** Bounds the time and the cost of a search that nobody asked for. */
const MOST_PAGES_SEARCHED = 20;

/** A plain lease gives its keys back when its work ends. These keep theirs until their time is over. */
const outlastsWork = ({ owner, info }: StoredTicket): boolean =>
  info.state === "resting" || owner.startsWith(KINDS.reservation);

/** The other keys that would stay taken if the holders with these tokens were to lose this one. */
export async function findStranded(
  store: Store,
  key: Key,
  tokens: readonly number[],
): Promise<{ keys: (string | Path)[]; isComplete: boolean }> {
  const own = toSegments(key);
  const [tickets = []] = await lookAtPaths(store, [own]);
  const holders = tickets.filter((ticket) => tokens.includes(ticket.info.token) && outlastsWork(ticket));
  const found = new Map<string, Segments>();
  const addIfTheirs = (path: Segments, others: readonly StoredTicket[] = []): void => {
    const isTheirs = others.some(({ owner }) => holders.some((holder) => holder.owner === owner));
    if (isTheirs && nameOf(path) !== nameOf(own)) found.set(nameOf(path), path);
  };
  const finish = (isComplete: boolean) => ({
    keys: [...found.keys()].sort().map((name) => toKey(found.get(name) as Segments)),
    isComplete,
  });
  if (!holders.length) return finish(true);

  const stored = await pathsOf(store, own, holders);
  if (stored) {
    for (const [index, others] of (await lookAtPaths(store, stored)).entries())
      addIfTheirs(stored[index] as Segments, others);
    return finish(true);
  }
  let pages = 0;
  for await (const { locks, isLast } of scanLocks(store)) {
    for (const { path, tickets } of locks) addIfTheirs(path, tickets);
    if (!isLast && ++pages === MOST_PAGES_SEARCHED) return finish(false);
  }
  return finish(true);
}

export async function forceRelease(
  store: Store,
  key: Key,
  options: { tokens?: readonly number[] | undefined } = {},
): Promise<TicketInfo[]> {
  checkNames(options, ["tokens"]);
  const { tokens } = options;
  check(tokens === undefined || tokens?.every?.(Number.isInteger), "tokens", "an array of integers");
  const path = toSegments(key);
  const ended: TicketInfo[] = [];
  for (const { owner, info, leaseToken } of (await lookAtLeases(store, path)).filter(isHolder)) {
    // A step's token names that step, and the reservation's names it with all its steps.
    const token = [info.token, leaseToken].find((own) => own && (tokens?.includes(own) ?? true));
    if (!token) continue;
    const ticket = new Ticket({ store }, [path], resolveSettings(), { owner, token: info.token });
    const send = () => ticket.revoke({ onlyThisLease: token !== info.token });
    if ((await request(store, send)) === "done") ended.push({ ...info, token });
  }
  return ended;
}
