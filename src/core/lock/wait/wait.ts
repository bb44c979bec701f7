// How every kind of call takes a lock: it asks, pauses and asks again, until it is granted or withdraws.

import { LockUnavailableError } from "../../base/errors.js";
import type { Retry } from "../../store/request.js";
import { request } from "../../store/request.js";
import type { Context } from "../context.js";
import { lockLost, RELEASED_BY_FORCE } from "../lease/keeper.js";
import { sendWithTerm, type Termed } from "../lease/term.js";
import type { Busy, HasStatus, Queued, TooLate } from "../replies.js";
import type { Ask, Ticket } from "../ticket.js";
import { explainBusy } from "./busy.js";
import type { Pace } from "./hand-off.js";
import { checkStillWanted, GRACE } from "./limits.js";
import { type AskOptions, Pacer, type Pacing } from "./pacer.js";
import { withdraw } from "./withdraw.js";

/** After the longest pause, a waiter's second try still arrives before its ticket ends. */
const RESEND_TO_KEEP_PLACE = 750;
/** At the end of a short wait, the try that is out gets this long before the last one follows it. */
const LEAST_TIME_FOR_A_TRY = 300;

export interface Waiting<Reply> extends Pacing {
  /** Makes one try of the script that asks for this kind of call. */
  send(ask: Ask): Promise<Reply>;
  /**
   * For a call that others rely on from the moment of its grant, and that therefore cannot just release.
   * Resolves to what the call got after all, or rejects with the error to report.
   */
  withdraw?(error: unknown): Promise<Termed<Reply>>;
}

/** A reply that ends a wait well. */
export type Final<Reply> = Termed<Exclude<Reply, Queued | Busy | TooLate>> & { pace?: Pace };

/** Resolves to the grant, or to what serves the call in its place. When it rejects, the call holds nothing. */
export async function waitForLock<Reply extends HasStatus>(
  { lines }: Context,
  ticket: Ticket,
  waiting: Waiting<Reply>,
): Promise<Final<Reply>> {
  const { settings } = ticket;
  const pacer = new Pacer(ticket, waiting);

  // Only the first few of this process's calls for these keys go on to the store's queue.
  return lines.pass(ticket, pacer, async (onQueued) => {
    let reply: Termed<Reply>;
    try {
      checkStillWanted(settings);
      // Each ask takes a place in the queue or keeps it, and the one that finds the way clear is granted.
      for (;;) {
        reply = await pacer.ask((how) => ask(ticket, waiting, how));
        if (reply.status !== "queued") break;
        const queued = reply as Termed<Reply> & Queued;
        onQueued(queued.ahead);
        await pacer.pause(queued);
      }
      pacer.stop();

      // An earlier copy of the ask was granted, and its reply was lost.
      if (reply.status === "revoked") throw lockLost(ticket.paths, RELEASED_BY_FORCE);
      if (reply.status === "ended")
        throw new LockUnavailableError("The lease ended before its grant arrived");
      if (reply.status === "held" && !waiting.withdraw) checkStillWanted(settings);
    } catch (error) {
      pacer.stop();
      ticket.emitIfUnavailable(error);
      const hasSentNothing = ticket.requests === 0;
      if (hasSentNothing) throw error;
      // An ask without a reply may have been granted, so whatever the store has is given back.
      reply = await (waiting.withdraw?.(error) ?? withdraw(ticket, error));
    }

    // The store has withdrawn the ticket with the last ask of the wait.
    if (reply.status === "busy") throw await explainBusy(ticket, reply as Busy);
    return { ...reply, pace: pacer.pace } as Final<Reply>;
  });
}

/** Repeats one ask until it has a reply: through an outage for as long as the wait lasts, and for one `timeout` more. */
function ask<Reply extends HasStatus>(
  ticket: Ticket,
  { send }: Waiting<Reply>,
  { waitLeft, lastAskTook, echo, ...how }: AskOptions,
): Promise<Termed<Reply>> {
  const { settings } = ticket;
  const { timeout, deadline, signal } = settings;
  let isLast = false;
  async function makeTry(): Promise<Termed<Reply> | undefined> {
    isLast ||= waitLeft() <= 0;
    const intent = isLast ? "try" : "queue";
    const reply = await sendWithTerm(settings, (ttl) => send({ intent, ttl, echo: echo && !isLast, ...how }));
    // Once the last try is out, an earlier one's place in the queue is no longer true.
    return isLast && reply.status === "queued" ? undefined : reply;
  }
  // A store that was slow last time is given longer, or the resends would slow it further.
  const toKeepPlace = Math.max(RESEND_TO_KEEP_PLACE, 2 * (lastAskTook ?? Infinity));
  const retry: Retry = {
    within: Math.max(waitLeft() + timeout, 0) + GRACE,
    lastTryBy: Math.max(waitLeft() + LEAST_TIME_FOR_A_TRY + GRACE, 1.25 * timeout),
    resendAfter: () =>
      Math.min(timeout, toKeepPlace, isLast ? Infinity : Math.max(waitLeft(), LEAST_TIME_FOR_A_TRY)),
    deadline,
    signal,
  };
  return request(ticket.store, makeTry, retry, ticket.onDoubt);
}
