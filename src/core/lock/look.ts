// Reads tickets without holding one: above all, for the account of who is in the way.

import { type KeyKind, keyOf, tagOf } from "../base/key-names.js";
import type { Segments } from "../base/key-types.js";
import { ancestorsOf, nameOf, toKey } from "../base/keys.js";
import type { Blocker, TicketInfo } from "../base/lock-state.js";
import { stateOf } from "../base/lock-state.js";
import { scripts } from "../lua.generated.js";
import type { Retry } from "../store/request.js";
import { request } from "../store/request.js";
import { type Store, UNCONFIRMED } from "../store/store.js";
import { type Busy, withoutMark } from "./replies.js";
import { SHARED } from "./settings.js";
import type { Ticket } from "./ticket.js";

/** Bounds the time for which a look holds the database. */
export const MOST_DESCENDANTS = 1000;

/** The owner id is kept from users: with it, anybody could act for the holder. */
export interface StoredTicket {
  owner: string;
  info: TicketInfo;
  /** As in lua/lock/include/ticket.lua. */
  commits: number;
}

export function parseLine(line: string, now: number): StoredTicket {
  const [owner = "", token, capacity, state, expiry, restsUntil, commits = 0, label = '""'] =
    line.split("\t");
  const info: TicketInfo = {
    label: JSON.parse(label),
    token: Number(token),
    mode: Number(capacity) === SHARED ? "shared" : "exclusive",
    limit: Number(capacity) || Infinity,
    state: stateOf(owner, state === "h", Number(expiry) > now),
    // A token is the time of its ticket's arrival, in microseconds.
    age: Math.max(0, now - Math.floor(Number(token) / 1000)),
    timeLeft: Math.max(Number(expiry), Number(restsUntil)) - now,
  };
  return { owner, info, commits: Number(commits) };
}

export async function look(store: Store, strings: readonly string[], below?: string) {
  const call = { preloaded: { strings }, declared: { below }, args: { most: MOST_DESCENDANTS + 1 } };
  const [, now, ...marked] = await store.run(scripts.look, call, UNCONFIRMED);
  const words = marked.map(withoutMark);
  return { now: Number(now), strings: words.slice(0, strings.length), members: words.slice(strings.length) };
}

export const keyBeside = ({ layout }: Store, path: Segments, kind: KeyKind, subject = nameOf(path)): string =>
  keyOf(layout.homeOf([path]).prefix, kind, subject);

/** The paths and the line that a ticket stores for its ancestors' sake. One that has no ancestor stores none. */
export async function readAccounts(
  store: Store,
  beside: Segments,
  tickets: readonly StoredTicket[],
  retry?: Retry,
) {
  // A ticket that was extended by its tag outlasts its owner's account, and has another under its tag.
  const subjects = tickets.flatMap(({ owner }) => [owner, tagOf(owner)]);
  const keys = subjects.map((subject) => keyBeside(store, beside, "about", subject));
  const { now, strings } = await request(store, () => look(store, keys), retry);
  const accounts = strings.map((text) => {
    const [paths, line] = text.split("\n");
    return paths && line ? { paths: JSON.parse(paths) as Segments[], ...parseLine(line, now) } : undefined;
  });
  // Its owner may have queued anew since, and an earlier ticket may have left the one under the tag.
  return tickets.map(({ info }, index) =>
    accounts.slice(2 * index, 2 * index + 2).find((account) => account?.info.token === info.token),
  );
}

/** Adds the key, label and state that an ancestor's set has no room for. */
export async function describeBelow(
  store: Store,
  ancestor: Segments,
  tickets: readonly StoredTicket[],
  retry?: Retry,
): Promise<Blocker[]> {
  const accounts = await readAccounts(store, ancestor, tickets, retry);
  return tickets.map(({ info }, index) => {
    const account = accounts[index];
    if (!account) return { ...info, key: toKey(ancestor) };
    const isBelow = (path: Segments): boolean => ancestorsOf(path).map(nameOf).includes(nameOf(ancestor));
    const own = account.paths.find(isBelow) ?? ancestor;
    return { ...account.info, timeLeft: info.timeLeft, key: toKey(own) };
  });
}

/** The ticket that a refusal names. The refusal stands even where the store cannot say more about it. */
export async function describeBlocker(
  { store, lineage }: Ticket,
  { line, now, pathIndex, isBelow }: NonNullable<Busy["blocker"]>,
  retry: Retry,
): Promise<Blocker> {
  const found = parseLine(line, now);
  const path = lineage[pathIndex] as Segments;
  const [described] = isBelow ? await describeBelow(store, path, [found], retry).catch(() => []) : [];
  return described ?? { ...found.info, key: toKey(path) };
}
