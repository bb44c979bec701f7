import type { Attempt } from "../attempt.js";
import { startTerm, type Term, timeLeft } from "../lease/term.js";
import { type RequestPolicy, USUAL_PATIENCE } from "../store/retry.js";
import { StoreError } from "../store/store.js";
import type { Ask } from "../store/ticket.js";

export interface HasStatus {
  status: string;
}

export type SendAsk<Reply> = (ask: Ask) => Promise<Reply>;

/** A reply with the term of the request that it answers, which counts if it grants. */
export type Termed<Reply> = Reply & { term: Term };

/** After `wait` and one `timeout`, the part of the last second in which a reply still counts. */
const GRACE = 400;
/** After the longest pause, a waiter's second try still arrives before its ticket ends. */
export const RESEND_TO_KEEP_PLACE = 750;
/** At the end of a short wait, the try that is out gets this long before the last one follows it. */
const LEAST_TIME_FOR_A_TRY = 300;

/** Makes one try that may be granted. A grant that took longer than its own term is a failed try. */
export async function sendWithTerm<Reply extends HasStatus>(
  { settings }: Attempt,
  send: (ttl: number) => Promise<Reply>,
): Promise<Termed<Reply>> {
  const term = startTerm(settings);
  const reply = await send(term.ttl);
  if (reply.status === "held" && timeLeft(term) <= 0) {
    throw new StoreError({ reason: "the reply took longer than the ttl", final: false });
  }
  return { ...reply, term };
}

export interface AskOptions {
  /** Negative once the wait is over. */
  waitLeft: () => number;
  mayQueue: boolean;
  echo: boolean;
  isFirst: boolean;
}

/** Asks until there is a reply: through an outage for as long as the wait lasts, and then for one `timeout` more. */
export function askOnce<Reply extends HasStatus>(
  attempt: Attempt,
  send: SendAsk<Reply>,
  { waitLeft, mayQueue, echo, isFirst }: AskOptions,
): Promise<Termed<Reply>> {
  const { timeout, deadline, signal } = attempt.settings;
  let isLeaving = false;

  async function sendTry(): Promise<Termed<Reply> | undefined> {
    isLeaving ||= !mayQueue || waitLeft() <= 0;
    const intent = isLeaving ? "try" : "queue";
    const reply = await sendWithTerm(attempt, (ttl) =>
      send({ intent, ttl, echo: echo && !isLeaving, isFirst }),
    );
    // Once the last try is out, an earlier one's place in the queue is no longer true.
    return isLeaving && reply.status === "queued" ? undefined : reply;
  }

  function resendAfter(): number {
    const untilLastTry = isLeaving ? Infinity : Math.max(waitLeft(), LEAST_TIME_FOR_A_TRY);
    return Math.min(timeout, untilLastTry, isFirst ? Infinity : RESEND_TO_KEEP_PLACE);
  }

  const budget = Math.max(waitLeft() + timeout + GRACE, GRACE);
  const patience = Math.max(waitLeft() + LEAST_TIME_FOR_A_TRY + GRACE, USUAL_PATIENCE * timeout);
  const policy: RequestPolicy = { budget, patience, resendAfter, deadline, signal };
  return attempt.ticket.requestTurn(sendTry, policy);
}
