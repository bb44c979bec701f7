import { toSegments } from "../core/base/keys.js";
import type { Path, TicketInfo } from "../index.js";
import { EXIT, type ExitCode } from "./exit.js";
import { showKey, showLabel } from "./format.js";
import { showQueue, showRelatives } from "./inspect.js";
import { findStranded } from "./stranded.js";
import type { Target } from "./target.js";
import type { Terminal } from "./terminal.js";

/** What breaking the lock does to a holder in each state. */
const WARNINGS: Partial<Record<TicketInfo["state"], string>> = {
  running: "A holder's work may still be running. Its commits will be refused, but not its other writes.",
  resting: "The work is done and its minHold keeps the key. Once released, the same work can run again.",
  reserved: "This is a reservation. Once released, its later steps fail and somebody else can take the key.",
};

type Stranded = Awaited<ReturnType<typeof findStranded>>;

function showStranded({ keys, isComplete }: Stranded): string[] {
  const lines = keys.map((key) => `  ${showKey(key)}`);
  const found =
    "It was taken together with other keys. They stay taken until its time is over, or you release each:";
  const unsure =
    "The database is too large to search for all keys that were taken with it. Those stay taken: ls --json shows them with the same token.";
  return [...(keys.length > 0 ? [found, ...lines] : []), ...(isComplete ? [] : [unsure])];
}

export async function release(
  { locks, store, where }: Target,
  { key, yes }: { key: string | Path; yes: boolean },
  terminal: Terminal,
): Promise<ExitCode> {
  const report = (released: TicketInfo[], lines: string[], stranded?: Stranded): ExitCode => {
    const left = stranded && {
      stranded: stranded.keys.map((each) => toSegments(each)),
      allStrandedFound: stranded.isComplete,
    };
    terminal.result({ key: toSegments(key), released, ...left }, lines);
    return released.length > 0 ? EXIT.done : EXIT.no;
  };
  const state = await locks.inspect(key);
  const { holders } = state;
  if (holders.length === 0)
    return report([], [`Nobody holds ${showKey(key)} ${where}.`, ...showRelatives(state)]);

  terminal.tell(`This breaks the lock on ${showKey(key)}, ${where}:`);
  for (const line of showQueue({ holders, waiters: [] })) terminal.tell(`  ${line}`);
  for (const [name, warning] of Object.entries(WARNINGS)) {
    if (holders.some((holder) => holder.state === name)) terminal.tell(warning);
  }
  const tokens = holders.map(({ token }) => token);
  const stranded = await findStranded(store, key, tokens);
  for (const line of showStranded(stranded)) terminal.tell(line);
  if (!yes && !(await terminal.confirm("Break it?"))) {
    return report([], ["Nothing was released. Answer y, or pass --yes."]);
  }

  // Only those shown: the lock may have changed hands while the question stood.
  const released = await locks.forceRelease(key, { tokens });
  if (released.length === 0)
    return report([], ["Nothing was released: the lease shown has ended by itself."]);
  const left = stranded.keys.length > 0 ? [`Still taken: ${stranded.keys.map(showKey).join(", ")}.`] : [];
  return report(
    released,
    [`Released ${showKey(key)} from ${released.map(showLabel).join(", ")}.`, ...left],
    stranded,
  );
}
