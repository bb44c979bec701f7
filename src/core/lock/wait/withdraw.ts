// How a call that has failed takes back whatever it may have stored.

import { stopwatch } from "../../base/time.js";
import { POLICIES } from "../../store/policies.js";
import { request } from "../../store/request.js";
import { sendWithTerm, type Termed } from "../lease/term.js";
import type { HasStatus } from "../replies.js";
import type { Ask, Ticket } from "../ticket.js";

const release = (ticket: Ticket): Promise<unknown> =>
  ticket.release({ dropMinHold: !ticket.isReservation, hadNoEffect: true });

/** Goes on giving up the ticket for as long as it may hold the lock. */
function withdrawInBackground(ticket: Ticket): void {
  const { settings } = ticket;
  const since = stopwatch();
  const mayHold = (): boolean => since() < Math.max(settings.ttl, settings.minHold);
  ticket.store.cleanUp.add(() => release(ticket), mayHold);
}

/** Gives up the ticket, granted or not, and rejects with the call's error. */
export async function withdraw(ticket: Ticket, error: unknown): Promise<never> {
  const policy = POLICIES.lastWord(ticket.settings, ticket.waited());
  await request(ticket.store, () => release(ticket), policy).catch(() => withdrawInBackground(ticket));
  throw error;
}

/**
 * Withdraws unless it is too late for that. Resolves to "busy" if it has withdrawn, to what it got otherwise, or to
 * nothing if the store did not say.
 */
export function withdrawUnlessServed<Reply extends HasStatus>(
  ticket: Ticket,
  send: (ask: Ask) => Promise<Reply>,
): Promise<Termed<Reply> | undefined> {
  const { settings, waited } = ticket;
  const makeTry = (): Promise<Termed<Reply>> =>
    sendWithTerm(settings, (ttl) => send({ intent: "withdraw", ttl }));
  return request(ticket.store, makeTry, POLICIES.lastAsk(settings, waited()), ticket.onDoubt).catch(
    () => undefined,
  );
}
