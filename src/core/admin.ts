// The calls that look at locks, or break them, without holding one.
import { type Key, nameOf, type Path, toKey, toSegments } from "./keys.js";
import { check, checkNames } from "./options.js";
import { lookAround, lookAtPaths, type StoredTicket, scanPaths } from "./store/look.js";
import { request } from "./store/request.js";
import type { Store } from "./store/store.js";
import { Ticket } from "./store/ticket.js";
import { SCAN_PAGE } from "./store/transport.js";
import type { ListOptions, LockState, TicketInfo } from "./types.js";

const isHolder = ({ info }: StoredTicket): boolean => info.state !== "waiting";

export async function inspect(store: Store, key: Key): Promise<LockState> {
  const { tickets, around } = await lookAround(store, toSegments(key));
  return {
    holders: tickets.filter(isHolder).map(({ info }) => info),
    waiters: tickets.filter((ticket) => !isHolder(ticket)).map(({ info }) => info),
    blockedBy: around,
  };
}

export async function* list(store: Store, options: ListOptions = {}): AsyncGenerator<string | Path> {
  checkNames(options, ["onProgress"]);
  // SCAN may return a key twice.
  const seen = new Set<string>();
  let cursor = "0";
  let scanned = 0;
  do {
    const [next, paths] = await scanPaths(store, cursor);
    const tickets = paths.length ? await lookAtPaths(store, paths) : [];
    for (const [index, segments] of paths.entries()) {
      if (tickets[index]?.length && !seen.has(nameOf(segments))) yield toKey(segments);
      seen.add(nameOf(segments));
    }
    scanned += SCAN_PAGE;
    options.onProgress?.({ scanned });
    cursor = next;
  } while (cursor !== "0");
}

export async function forceRelease(
  store: Store,
  key: Key,
  options: { tokens?: readonly number[] | undefined } = {},
): Promise<TicketInfo[]> {
  checkNames(options, ["tokens"]);
  const { tokens } = options;
  check(tokens === undefined || tokens?.every?.(Number.isInteger), "tokens", "an array of integers");
  const paths = [toSegments(key)];
  const [tickets = []] = await lookAtPaths(store, paths);
  const ended: TicketInfo[] = [];
  for (const { owner, info } of tickets.filter(isHolder)) {
    if (tokens && !tokens.includes(info.token)) continue;
    const ticket = new Ticket(store, paths, { owner, token: info.token });
    if ((await request(store, () => ticket.revoke())) === "done") ended.push(info);
  }
  return ended;
}
