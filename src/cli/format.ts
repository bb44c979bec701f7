import { toSegments } from "../core/base/keys.js";
import type { LockState, Path, TicketInfo } from "../index.js";
import { printable } from "./terminal.js";

function shellWord(text: string): string {
  if (/^[\p{L}\p{N}_][\p{L}\p{N}_@%+=:,./-]*$/u.test(text)) return text;
  if (printable(text) === text && !text.includes("'")) return `'${text}'`;
  return `$'${printable(text.replace(/['\\]/g, "\\$&"))}'`;
}

/** A key as the arguments that name it, safe to paste into bash or zsh. */
export function showKey(key: string | Path): string {
  const segments = toSegments(key);
  // A shell would cut a word at a NUL and mangle half a surrogate pair. A leading dash reads as an option.
  const passes = !segments.some((segment) => segment.includes("\0") || /^-|\p{Cs}/u.test(segment));
  return passes ? segments.map(shellWord).join(" ") : `--segments ${shellWord(JSON.stringify(segments))}`;
}

export const showLabel = ({ label }: TicketInfo): string => (label ? JSON.stringify(label) : "(no label)");

const showMode = ({ mode, limit }: TicketInfo): string =>
  mode === "exclusive" && limit > 1 ? `limit ${limit}` : mode;

export function showDuration(ms: number): string {
  if (ms < 1000) return `${ms}ms`;
  const seconds = Math.floor(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m${seconds % 60}s` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

export const TICKET_HEADINGS = ["STATE", "MODE", "AGE", "LEFT"];

export const ticketCells = (ticket: TicketInfo): string[] => [
  ticket.state,
  showMode(ticket),
  showDuration(ticket.age),
  showDuration(ticket.timeLeft),
];

/** For --json, where every key is an array of segments. */
export const lockAsJson = (
  key: string | Path,
  { holders, waiters, blockedBy, hasMore }: LockState,
): object => ({
  key: toSegments(key),
  holders,
  waiters,
  blockedBy: blockedBy.map((holder) => ({ ...holder, key: toSegments(holder.key) })),
  hasMore,
});
