import type { LockState, Locks, Path, TicketInfo } from "../index.js";
import { EXIT, type ExitCode } from "./exit.js";
import { lockAsJson, showKey, showLabel, TICKET_HEADINGS, ticketCells } from "./format.js";
import { table } from "./table.js";
import type { Terminal } from "./terminal.js";

function ticketTable(heading: string, tickets: [title: string, ticket: TicketInfo][]): string[] {
  return table([
    [heading, ...TICKET_HEADINGS, "TOKEN", "LABEL"],
    ...tickets.map(([title, ticket]) => [
      title,
      ...ticketCells(ticket),
      `${ticket.token}`,
      showLabel(ticket),
    ]),
  ]);
}

export function showQueue({ holders, waiters }: Pick<LockState, "holders" | "waiters">): string[] {
  return ticketTable("PLACE", [
    ...holders.map((holder): [string, TicketInfo] => ["holder", holder]),
    ...waiters.map((waiter, index): [string, TicketInfo] => [`waiter ${index + 1}`, waiter]),
  ]);
}

export function showRelatives({ blockedBy, hasMore }: LockState): string[] {
  const more = hasMore
    ? ["There are more holders or waiters below it than are shown. ls lists them all."]
    : [];
  if (blockedBy.length === 0) return more;
  const holders = blockedBy.map((holder): [string, TicketInfo] => [showKey(holder.key), holder]);
  return ["", "In the way, on paths above or below it:", ...ticketTable("KEY", holders), ...more];
}

export async function inspect(locks: Locks, key: string | Path, terminal: Terminal): Promise<ExitCode> {
  const state = await locks.inspect(key);
  const isEmpty = state.holders.length + state.waiters.length === 0;
  terminal.result(lockAsJson(key, state), [
    ...(isEmpty ? [`Nobody holds or waits for ${showKey(key)}.`] : showQueue(state)),
    ...showRelatives(state),
  ]);
  return EXIT.done;
}
