// Reads tickets without holding one: for `inspect`, `list`, and the account of who is in the way.
import type { Segments } from "../base/key-types.js";
import { ancestorsOf, nameOf, toKey } from "../base/keys.js";
import type { Blocker, TicketInfo } from "../base/lock-state.js";
import { SHARED } from "../base/options.js";
import { scripts } from "../lua.generated.js";
import type { Policy } from "../store/policies.js";
import { request } from "../store/request.js";
import { type Store, StoreError, UNCONFIRMED } from "../store/store.js";
import { type KeyKind, KINDS, keyOf, tagOf } from "../store/wire.js";
import { type Busy, withoutMark } from "./replies.js";
import type { Ticket } from "./ticket.js";

/** Bounds the time for which a look holds the database. */
const MOST_DESCENDANTS = 1000;

/** The owner id is kept from users: with it, anybody could act for the holder. */
export interface StoredTicket {
  owner: string;
  info: TicketInfo;
  /** As in lua/lock/include/ticket.lua. */
  commits: number;
}

function stateOf(owner: string, isHeld: boolean, hasLease: boolean): TicketInfo["state"] {
  if (!isHeld) return "waiting";
  if (hasLease) return "running";
  return owner.startsWith(KINDS.reservation) ? "reserved" : "resting";
}

function parseLine(line: string, now: number): StoredTicket {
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

function parseRecord(record: string, now: number): StoredTicket[] {
  if (!/^$|\n1\t\d{13}$/.test(record))
    throw new StoreError({ reason: "unknown lock record format", final: true });
  const tickets = record.split("\n").slice(1, -1);
  return tickets.map((line) => parseLine(line, now)).filter(({ info }) => info.timeLeft > 0);
}

async function look(store: Store, strings: readonly string[], below?: string) {
  const call = { preloaded: { strings }, declared: { below }, args: { most: MOST_DESCENDANTS + 1 } };
  const [, now, ...marked] = await store.run(scripts.look, call, UNCONFIRMED);
  const words = marked.map(withoutMark);
  return { now: Number(now), strings: words.slice(0, strings.length), members: words.slice(strings.length) };
}

const keyBeside = ({ layout }: Store, path: Segments, kind: KeyKind, subject = nameOf(path)): string =>
  keyOf(layout.homeOf([path]).prefix, kind, subject);

const recordKeys = (store: Store, paths: readonly Segments[]): string[] =>
  paths.map((path) => keyBeside(store, path, "lock"));

/** The live tickets of each path. */
export async function lookAtPaths(store: Store, paths: readonly Segments[]): Promise<StoredTicket[][]> {
  const groups = store.layout.isSpread ? paths.map((path) => [path]) : [paths];
  const lookAt = async (group: readonly Segments[]): Promise<StoredTicket[][]> => {
    const { now, strings } = await look(store, recordKeys(store, group));
    return strings.map((record) => parseRecord(record, now));
  };
  return (await Promise.all(groups.map((group) => request(store, () => lookAt(group))))).flat();
}

/** The live tickets of a path. One whose lease is running has the token that its work got. */
export async function lookAtLeases(
  store: Store,
  path: Segments,
): Promise<(StoredTicket & { leaseToken: number | undefined })[]> {
  return request(store, async () => {
    const { now, strings } = await look(store, [
      keyBeside(store, path, "lock"),
      keyBeside(store, path, "fence"),
    ]);
    const [record = "", fence = ""] = strings;
    return parseRecord(record, now).map((ticket) => {
      const { token, limit, state } = ticket.info;
      // Only an exclusive holder commits, and while it holds, nobody else draws a token on its path.
      const drawn = (limit === 1 && Number.parseInt(fence, 10)) || ticket.commits;
      return { ...ticket, leaseToken: state === "running" ? Math.max(token, drawn) : undefined };
    });
  });
}

/** The paths and the line that a ticket stores for its ancestors' sake. One that has no ancestor stores none. */
async function readAccounts(
  store: Store,
  beside: Segments,
  tickets: readonly StoredTicket[],
  policy?: Policy,
) {
  // A reservation that was extended outlasts its owner's account, and has another under its tag.
  const subjects = tickets.flatMap(({ owner }) => [owner, tagOf(owner)]);
  const keys = subjects.map((subject) => keyBeside(store, beside, "about", subject));
  const { now, strings } = await request(store, () => look(store, keys), policy);
  const accounts = strings.map((text) => {
    const [paths, line] = text.split("\n");
    return paths && line ? { paths: JSON.parse(paths) as Segments[], ...parseLine(line, now) } : undefined;
  });
  // Its owner may have queued anew since, and an earlier reservation with the same id may have left the one under the tag.
  return tickets.map(({ info }, index) =>
    accounts.slice(2 * index, 2 * index + 2).find((account) => account?.info.token === info.token),
  );
}

/** All paths of these tickets, or nothing if one of them has not stored its own. */
export async function pathsOf(
  store: Store,
  beside: Segments,
  tickets: readonly StoredTicket[],
): Promise<Segments[] | undefined> {
  const accounts = await readAccounts(store, beside, tickets);
  return accounts.every((account) => account !== undefined)
    ? accounts.flatMap(({ paths }) => paths)
    : undefined;
}

/** Adds the key, label and state that an ancestor's set has no room for. Format 1 does not have them. */
async function describeBelow(
  store: Store,
  ancestor: Segments,
  tickets: readonly StoredTicket[],
  policy?: Policy,
): Promise<Blocker[]> {
  const accounts = await readAccounts(store, ancestor, tickets, policy);
  return tickets.map(({ info }, index) => {
    const account = accounts[index];
    if (!account) return { ...info, key: toKey(ancestor) };
    const isBelow = (path: Segments): boolean => ancestorsOf(path).map(nameOf).includes(nameOf(ancestor));
    const own = account.paths.find(isBelow) ?? ancestor;
    return { ...account.info, timeLeft: info.timeLeft, key: toKey(own) };
  });
}

/** A set's members and scores in turn. A fraction in a score tells a waiter. */
function parseHoldersBelow(members: readonly string[], now: number): StoredTicket[] {
  return members.flatMap((name, at) => {
    const score = Number(members[at + 1]);
    return at % 2 === 0 && Number.isInteger(score) ? [parseLine(`${name}\th\t${score}\t0`, now)] : [];
  });
}

/** The tickets of a path, and the holders of its ancestors and descendants. */
export async function lookAround(
  store: Store,
  path: Segments,
): Promise<{ tickets: StoredTicket[]; around: Blocker[]; hasMore: boolean }> {
  const ancestors = ancestorsOf(path);
  const { records, below, hasMore } = await request(store, async () => {
    const belowKey = keyBeside(store, path, "below");
    const { now, strings, members } = await look(store, recordKeys(store, [path, ...ancestors]), belowKey);
    return {
      records: strings.map((record) => parseRecord(record, now)),
      below: parseHoldersBelow(members.slice(0, 2 * MOST_DESCENDANTS), now),
      hasMore: members.length > 2 * MOST_DESCENDANTS,
    };
  });
  const [tickets = [], ...above] = records;
  const holdersAbove = above.flatMap((found, depth) =>
    found
      .filter(({ info }) => info.state !== "waiting")
      .map(({ info }) => ({ ...info, key: toKey(ancestors[depth] as Segments) })),
  );
  const holdersBelow = below.length ? await describeBelow(store, path, below) : [];
  return {
    tickets,
    around: [...holdersAbove, ...holdersBelow].sort((one, other) => one.token - other.token),
    hasMore,
  };
}

/** The ticket that a refusal names. The refusal stands even where the store cannot say more about it. */
export async function describeBlocker(
  { store, lineage }: Ticket,
  { line, now, pathIndex, isBelow }: NonNullable<Busy["blocker"]>,
  policy: Policy,
): Promise<Blocker> {
  const found = parseLine(line, now);
  const path = lineage[pathIndex] as Segments;
  const [described] = isBelow ? await describeBelow(store, path, [found], policy).catch(() => []) : [];
  return described ?? { ...found.info, key: toKey(path) };
}

/** One page of the paths that have a record. The scan is over when the cursor is "0". */
export async function scanPaths(store: Store, cursor: string): Promise<[cursor: string, paths: Segments[]]> {
  const start = store.layout.isSpread ? `${store.prefix}:{` : keyOf(store.prefix, "lock", '["');
  const [next, keys] = await request(store, () => store.scan(start, cursor));
  const paths = keys.flatMap((key): Segments[] => {
    try {
      const path: Segments = JSON.parse(key.slice(store.prefix.length).replace(/^(:\{[^}]+\})?:lock:/, ""));
      return keyBeside(store, path, "lock") === key ? [path] : [];
    } catch {
      // It is no record, or belongs to a longer prefix that only looks like the start of one.
      return [];
    }
  });
  return [next, paths];
}
