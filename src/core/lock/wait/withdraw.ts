// How a call that has failed takes back whatever it may have stored.

import { stopwatch } from "../../base/time.js";
import { request } from "../../store/request.js";
import { sendWithTerm, type Termed } from "../lease/term.js";
import type { HasStatus } from "../replies.js";
import type { Ask, Ticket } from "../ticket.js";
import { LAST_WORD, lastWord } from "./limits.js";

const release = (ticket: Ticket): Promise<unknown> =>
  ticket.release({ dropMinHold: !ticket.kind.keepsMinHold, hadNoEffect: true });

/** Goes on giving up the ticket for as long as it may hold the lock. */
function withdrawInBackground(ticket: Ticket): void {
  const { settings } = ticket;
  const since = stopwatch();
  const mayHold = (): boolean => since() < Math.max(settings.ttl, settings.minHold);
  ticket.store.outage.whenBack(() => release(ticket), mayHold);
}

/** Gives up the ticket, granted or not, and rejects with the call's error. */
export async function withdraw(ticket: Ticket, error: unknown): Promise<never> {
  await request(ticket.store, () => release(ticket), lastWord(ticket)).catch(() =>
    withdrawInBackground(ticket),
  );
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
  const { settings } = ticket;
  // A call that was cancelled may have time left for a slow store.
  const ms = LAST_WORD + (settings.signal?.aborted ? settings.timeout : 0);
  const makeTry = (): Promise<Termed<Reply>> =>
    sendWithTerm(settings, (ttl) => send({ intent: "withdraw", ttl }));
  return request(ticket.store, makeTry, { ...lastWord(ticket, ms), lastTryBy: ms }, ticket.onDoubt).catch(
    () => undefined,
  );
}
