// The commands that show and break locks: ls, inspect and release.
import type { LockState, Locks, Path, TicketInfo } from "../index.js";
import { EXIT, type ExitCode } from "./exit.js";
import { segmentsOf, showDuration, showKey, showLabel, showMode } from "./format.js";
import { table } from "./table.js";
import type { Terminal } from "./terminal.js";

type Key = string | Path;

const REQUESTS_AT_ONCE = 16;
const RELATIVES = "A lock on a path above or below it would show in ls.";

export async function ls(locks: Locks, prefix: string, terminal: Terminal): Promise<ExitCode> {
  const keys: Key[] = [];
  for await (const key of locks.list()) keys.push(key);
  const { compare } = new Intl.Collator("en", { numeric: true });
  keys.sort((a, b) => compare(segmentsOf(a).join(" "), segmentsOf(b).join(" ")));

  const found: (LockState & { key: Key })[] = [];
  for (let from = 0; from < keys.length; from += REQUESTS_AT_ONCE) {
    const batch = keys.slice(from, from + REQUESTS_AT_ONCE);
    const states = await Promise.all(batch.map(async (key) => ({ key, ...(await locks.inspect(key)) })));
    found.push(...states.filter(({ holders, waiters }) => holders.length + waiters.length > 0));
  }

  const rows = found.flatMap(({ key, holders, waiters }) => {
    const start = [showKey(key), String(waiters.length)];
    if (holders.length === 0) return [[...start, "-", "-", "-"]];
    return holders.map((holder) => [
      ...start,
      showMode(holder),
      showDuration(holder.timeLeft),
      showLabel(holder),
    ]);
  });
  terminal.result(
    found.map(({ key, ...state }) => ({ key: segmentsOf(key), ...state })),
    rows.length > 0
      ? table([["KEY", "WAITING", "MODE", "LEFT", "HOLDER"], ...rows])
      : [`No lock is held or waited for under the prefix "${prefix}".`],
  );
  return EXIT.done;
}

function ticketTable({ holders, waiters }: LockState): string[] {
  const row = (place: string, ticket: TicketInfo) => [
    place,
    showMode(ticket),
    showDuration(ticket.timeLeft),
    String(ticket.token),
    showLabel(ticket),
  ];
  return table([
    ["PLACE", "MODE", "LEFT", "TOKEN", "LABEL"],
    ...holders.map((holder) => row("holder", holder)),
    ...waiters.map((waiter, index) => row(`waiter ${index + 1}`, waiter)),
  ]);
}

export async function inspect(locks: Locks, key: Key, terminal: Terminal): Promise<ExitCode> {
  const state = await locks.inspect(key);
  const isFree = state.holders.length + state.waiters.length === 0;
  terminal.result(
    { key: segmentsOf(key), ...state },
    isFree ? [`Nobody holds or waits for ${showKey(key)}. ${RELATIVES}`] : ticketTable(state),
  );
  return EXIT.done;
}

export async function release(
  locks: Locks,
  { key, yes }: { key: Key; yes: boolean },
  terminal: Terminal,
): Promise<ExitCode> {
  const report = (released: TicketInfo[], line: string): ExitCode => {
    terminal.result({ key: segmentsOf(key), released }, [line]);
    return released.length > 0 ? EXIT.done : EXIT.no;
  };
  const { holders } = await locks.inspect(key);
  if (holders.length === 0) return report([], `Nobody holds ${showKey(key)}. ${RELATIVES}`);

  terminal.tell(`This breaks the lock on ${showKey(key)}:`);
  for (const line of ticketTable({ holders, waiters: [], blockedBy: [] })) terminal.tell(`  ${line}`);
  terminal.tell(
    "A holder's work may still be running. Its commits will be refused, but not its other writes.",
  );
  if (!yes && !(await terminal.confirm("Break it?"))) {
    return report([], "Nothing was released. Answer y, or pass --yes.");
  }

  // Only those shown: the lock may have changed hands while the question stood.
  const released = await locks.forceRelease(key, { tokens: holders.map(({ token }) => token) });
  return report(
    released,
    released.length > 0
      ? `Released ${showKey(key)} from ${released.map(showLabel).join(", ")}.`
      : "Nothing was released: the lease shown has ended by itself.",
  );
}
