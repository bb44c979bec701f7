import { toSegments } from "../core/base/keys.js";
import type { LockState, Locks, Path, TicketInfo } from "../index.js";
import { EXIT, type ExitCode } from "./exit.js";
import { lockAsJson, showKey, showLabel, TICKET_HEADINGS, ticketCells } from "./format.js";
import { table } from "./table.js";
import type { Terminal } from "./terminal.js";

type Key = string | Path;
type Lock = LockState & { key: Key };

const REQUESTS_AT_ONCE = 16;
/** Each of these takes about ten round trips, so a small database shows no progress at all. */
const KEYS_PER_REPORT = 5000;
const LOCKS_PER_REPORT = 10 * REQUESTS_AT_ONCE;
/** A path may have thousands of held descendants. */
const BLOCKERS_NAMED = 3;

async function findKeys(locks: Locks, terminal: Terminal): Promise<Key[]> {
  const keys: Key[] = [];
  let reported = 0;
  const onProgress = ({ scanned }: { scanned: number }): void => {
    if (scanned - reported < KEYS_PER_REPORT) return;
    reported = scanned;
    terminal.status(`Scanned about ${scanned} Redis keys. Locks so far: ${keys.length}`);
  };
  for await (const key of locks.list({ onProgress })) keys.push(key);
  const { compare } = new Intl.Collator("en", { numeric: true });
  return keys.sort((a, b) => compare(toSegments(a).join(" "), toSegments(b).join(" ")));
}

async function readLocks(locks: Locks, keys: Key[], terminal: Terminal): Promise<Lock[]> {
  const found: Lock[] = [];
  for (let from = 0; from < keys.length; from += REQUESTS_AT_ONCE) {
    if (from > 0 && from % LOCKS_PER_REPORT === 0) terminal.status(`Read ${from} of ${keys.length} locks`);
    const some = keys.slice(from, from + REQUESTS_AT_ONCE);
    found.push(...(await Promise.all(some.map(async (key) => ({ key, ...(await locks.inspect(key)) })))));
  }
  return found.filter(({ holders, waiters }) => holders.length + waiters.length > 0);
}

/** By a waiter's token, the held keys in its way. A waiter for several keys has the same token on each. */
function heldKeysByWaiter(found: Lock[]): Map<number, Set<string>> {
  const held = new Map<number, Set<string>>();
  for (const { waiters } of found) if (waiters[0]) held.set(waiters[0].token, new Set());
  for (const { key, holders, waiters, blockedBy } of found) {
    const others = [...holders.map((holder) => ({ ...holder, key })), ...blockedBy];
    for (const waiter of waiters.filter(({ token }) => held.has(token))) {
      for (const other of others)
        if (conflict(waiter, other)) held.get(waiter.token)?.add(showKey(other.key));
    }
  }
  return held;
}

const conflict = (one: TicketInfo, other: TicketInfo): boolean =>
  one.mode !== "shared" || other.mode !== "shared";

function showBlockers(keys: string[], hasMore = false): string {
  const more =
    keys.length > BLOCKERS_NAMED
      ? ` and ${hasMore ? "at least " : ""}${keys.length - BLOCKERS_NAMED} more`
      : "";
  return keys.length > 0 ? `(blocked by ${keys.slice(0, BLOCKERS_NAMED).join(", ")}${more})` : "-";
}

/** A row for each holder. A key that nobody holds shows its first waiter, and what keeps that one waiting. */
function rowsOf(found: Lock[]): string[][] {
  const heldKeys = heldKeysByWaiter(found);
  return found.flatMap(({ key, holders, waiters, hasMore }) => {
    const row = (ticket: TicketInfo, holder: string) => [
      showKey(key),
      String(waiters.length),
      ...ticketCells(ticket),
      holder,
    ];
    if (holders.length > 0) return holders.map((holder) => row(holder, showLabel(holder)));
    return waiters
      .slice(0, 1)
      .map((first) => row(first, showBlockers([...(heldKeys.get(first.token) ?? [])], hasMore)));
  });
}

export async function ls(locks: Locks, prefix: string, terminal: Terminal): Promise<ExitCode> {
  const found = await readLocks(locks, await findKeys(locks, terminal), terminal);
  terminal.result(
    found.map((lock) => lockAsJson(lock.key, lock)),
    found.length > 0
      ? table([["KEY", "WAITING", ...TICKET_HEADINGS, "HOLDER"], ...rowsOf(found)])
      : [`No lock is held or waited for under the prefix "${prefix}".`],
  );
  return EXIT.done;
}
