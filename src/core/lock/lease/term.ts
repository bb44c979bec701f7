import { type Stopwatch, stopwatch } from "../../base/time.js";
import { StoreError } from "../../store/store.js";
import type { HasStatus } from "../replies.js";
import type { Settings } from "../settings.js";

/** A stretch of a lease, counted from when the request for it was sent: the server's starts later. */
export interface Term {
  ttl: number;
  /** The holder's count ends this much early, so that it hears of a loss first even when its timer is late. */
  margin: number;
  age: Stopwatch;
  /** The option that it reaches, after which a renewal would add nothing. */
  endedBy: "deadline" | "maxHold" | undefined;
}

/** A platform may stop the work a little after its deadline. */
export const PAST_DEADLINE = 1000;
const MARGIN_SHARE = 1 / 10;
const LONGEST_MARGIN = 500;

export type TermLimits = Pick<Settings, "ttl" | "deadline" | "maxHold">;

/** A renewal keeps the margin of the term `before` it: a limit may leave it too little time for one of its own. */
export function startTerm(limits: TermLimits, before?: Term): Term {
  const untilDeadline = limits.deadline + PAST_DEADLINE - Date.now();
  const allowed = Math.max(1, Math.floor(Math.min(untilDeadline, limits.maxHold)));
  const limit = limits.maxHold < untilDeadline ? "maxHold" : "deadline";
  const ttl = Math.min(limits.ttl, allowed);
  return {
    ttl,
    margin: Math.max(before?.margin ?? 0, Math.min(MARGIN_SHARE * ttl, LONGEST_MARGIN)),
    age: stopwatch(),
    endedBy: allowed <= limits.ttl ? limit : undefined,
  };
}

export const timeLeft = ({ ttl, margin, age }: Term): number => ttl - margin - age();

/** A reply with the term of the request that it answers, which counts if it grants. */
export type Termed<Reply> = Reply & { term: Term };

/** Makes one try that may be granted. A grant that took longer than its own term is a failed try. */
export async function sendWithTerm<Reply extends HasStatus>(
  settings: Settings,
  send: (ttl: number) => Promise<Reply>,
): Promise<Termed<Reply>> {
  const term = startTerm(settings);
  const reply = await send(term.ttl);
  if (reply.status === "held" && timeLeft(term) <= 0) {
    throw new StoreError({ reason: "the reply took longer than the ttl", final: false });
  }
  return { ...reply, term };
}
