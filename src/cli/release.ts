import { toSegments } from "../core/keys.js";
import type { Locks, Path, TicketInfo } from "../index.js";
import { EXIT, type ExitCode } from "./exit.js";
import { showKey, showLabel } from "./format.js";
import { showQueue, showRelatives } from "./inspect.js";
import type { Terminal } from "./terminal.js";

/** What breaking the lock does to a holder in each state. */
const WARNINGS: Partial<Record<TicketInfo["state"], string>> = {
  running: "A holder's work may still be running. Its commits will be refused, but not its other writes.",
  resting: "The work is done and its minHold keeps the key. Once released, the same work can run again.",
  reserved: "This is a reservation. Once released, its later steps fail and somebody else can take the key.",
};

export async function release(
  locks: Locks,
  { key, yes }: { key: string | Path; yes: boolean },
  terminal: Terminal,
): Promise<ExitCode> {
  const report = (released: TicketInfo[], ...lines: string[]): ExitCode => {
    terminal.result({ key: toSegments(key), released }, lines);
    return released.length > 0 ? EXIT.done : EXIT.no;
  };
  const state = await locks.inspect(key);
  const { holders } = state;
  if (holders.length === 0) return report([], `Nobody holds ${showKey(key)}.`, ...showRelatives(state));

  terminal.tell(`This breaks the lock on ${showKey(key)}:`);
  for (const line of showQueue({ holders, waiters: [] })) terminal.tell(`  ${line}`);
  for (const [name, warning] of Object.entries(WARNINGS)) {
    if (holders.some((holder) => holder.state === name)) terminal.tell(warning);
  }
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
