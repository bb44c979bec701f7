import { type Stopwatch, stopwatch } from "../../base/time.js";
import { StoreError } from "../../store/store.js";
import type { HasStatus } from "../replies.js";
import type { Settings } from "../settings.js";

/** A stretch of a lease, counted from when the request for it was sent: the server's starts later. */
export interface Term {
  ttl: number;
  age: Stopwatch;
  /** The option that it reaches, after which a renewal would add nothing. */
  endedBy: "deadline" | "maxHold" | undefined;
}

/** A platform may stop the work a little after its deadline. */
export const PAST_DEADLINE = 1000;
/** The holder's count ends early by this share of the term, so that it hears of a loss first even when its timer is late. */
const MARGIN = 1 / 10;
const LONGEST_MARGIN = 500;

export function startTerm({
  ttl,
  deadline,
  maxHold,
}: {
  ttl: number;
  deadline: number;
  maxHold: number;
}): Term {
  const untilDeadline = deadline + PAST_DEADLINE - Date.now();
  const allowed = Math.max(1, Math.floor(Math.min(untilDeadline, maxHold)));
  const limit = maxHold < untilDeadline ? "maxHold" : "deadline";
  return { ttl: Math.min(ttl, allowed), age: stopwatch(), endedBy: allowed <= ttl ? limit : undefined };
}

export const timeLeft = ({ ttl, age }: Term): number => ttl - Math.min(MARGIN * ttl, LONGEST_MARGIN) - age();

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
