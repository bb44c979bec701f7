// The calls that look at locks, or break them, without holding one.

import type { Key, Path } from "../base/key-types.js";
import { nameOf, toKey, toSegments } from "../base/keys.js";
import type { LockState, TicketInfo } from "../base/lock-state.js";
import { check, checkNames } from "../base/options.js";
import type { StoredTicket } from "../lock/look.js";
import { resolveSettings } from "../lock/settings.js";
import { doneOrLost, Ticket } from "../lock/ticket.js";
import { scripts } from "../lua.generated.js";
import { request } from "../store/request.js";
import type { Store } from "../store/store.js";
import { SCAN_PAGE } from "../store/transport.js";
import { lookAround, lookAtLeases, lookAtPaths, scanPaths } from "./look.js";

export interface ListOptions {
  /** Called after each page, with about how many Redis keys have been looked at. */
  onProgress?: ((progress: { scanned: number }) => void) | undefined;
}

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
export async function* scanLocks(store: Store) {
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

/** Ends the ticket with this token, whoever owns it, or only under this owner's lease. "lost" if there was none. */
async function revoke(ticket: Ticket, args: { onlyThisLease: boolean }): Promise<"done" | "lost"> {
  const preloaded = { revoked: ticket.key("revoked", ticket.token) };
  return doneOrLost(await ticket.run(scripts.revoke, { preloaded, args }));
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
    const ticket = new Ticket({ store }, [path], resolveSettings(), undefined, { owner, token: info.token });
    const send = () => revoke(ticket, { onlyThisLease: token !== info.token });
    if ((await request(store, send)) === "done") ended.push({ ...info, token });
  }
  return ended;
}
