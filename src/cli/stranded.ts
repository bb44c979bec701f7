// For `lockstile release`: finds the keys that a forced release leaves taken.

import { KINDS } from "../core/base/key-names.js";
import type { Key, Path, Segments } from "../core/base/key-types.js";
import { nameOf, toKey, toSegments } from "../core/base/keys.js";
import { scanLocks } from "../core/inspect/index.js";
import { lookAtPaths } from "../core/inspect/look.js";
import type { StoredTicket } from "../core/lock/look.js";
import { readAccounts } from "../core/lock/look.js";
import type { Store } from "../core/store/store.js";

/** Bounds the time and the cost of a search that nobody asked for. */
const MOST_PAGES_SEARCHED = 20;

/** A plain lease gives its keys back when its work ends. These keep theirs until their time is over. */
const outlastsWork = ({ owner, info }: StoredTicket): boolean =>
  info.state === "resting" || owner.startsWith(KINDS.reservation);

/** All paths of these tickets, or nothing if one of them has not stored its own. */
async function pathsOf(
  store: Store,
  beside: Segments,
  tickets: readonly StoredTicket[],
): Promise<Segments[] | undefined> {
  const accounts = await readAccounts(store, beside, tickets);
  return accounts.every((account) => account !== undefined)
    ? accounts.flatMap(({ paths }) => paths)
    : undefined;
}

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
