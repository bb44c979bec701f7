// Reads whole records, and the tickets around a path.

import { keyOf } from "../base/key-names.js";
import type { Segments } from "../base/key-types.js";
import { ancestorsOf, toKey } from "../base/keys.js";
import type { Blocker } from "../base/lock-state.js";
import type { StoredTicket } from "../lock/look.js";
import { describeBelow, keyBeside, look, MOST_DESCENDANTS, parseLine } from "../lock/look.js";
import { request } from "../store/request.js";
import { type Store, StoreError } from "../store/store.js";

function parseRecord(record: string, now: number): StoredTicket[] {
  if (!/^$|\n1\t\d{13}$/.test(record))
    throw new StoreError({ reason: "unknown lock record format", final: true });
  const tickets = record.split("\n").slice(1, -1);
  return tickets.map((line) => parseLine(line, now)).filter(({ info }) => info.timeLeft > 0);
}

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
