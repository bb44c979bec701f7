// How a call that has failed takes back whatever it may have stored.
import type { Attempt } from "../attempt.js";
import { sendWithTerm, type Termed } from "../lease/term.js";
import { POLICIES } from "../store/policies.js";
import type { HasStatus } from "../store/replies.js";
import { request } from "../store/request.js";
import type { Ask } from "../store/ticket.js";
import { stopwatch } from "../time.js";

const release = ({ ticket }: Attempt): Promise<unknown> =>
  ticket.release({ dropMinHold: !ticket.isReservation, hadNoEffect: true });

/** Goes on giving up the ticket for as long as it may hold the lock. */
export function withdrawInBackground(attempt: Attempt): void {
  const { ticket, settings } = attempt;
  const since = stopwatch();
  const mayHold = (): boolean => since() < Math.max(settings.ttl, settings.minHold);
  ticket.store.cleanUp.add(() => release(attempt), mayHold);
}

/** Gives up the ticket, granted or not, and rejects with the call's error. */
export async function withdraw(attempt: Attempt, error: unknown): Promise<never> {
  const policy = POLICIES.lastWord(attempt.settings, attempt.waited());
  await request(attempt.ticket.store, () => release(attempt), policy).catch(() =>
    withdrawInBackground(attempt),
  );
  throw error;
}

/**
 * Leaves the queue unless it is too late for that. Resolves to "busy" if it has left, to what it got otherwise, or to
 * nothing if the store did not say.
 */
export function withdrawUnlessServed<Reply extends HasStatus>(
  { ticket, settings, waited }: Attempt,
  send: (ask: Ask) => Promise<Reply>,
): Promise<Termed<Reply> | undefined> {
  const makeTry = (): Promise<Termed<Reply>> =>
    sendWithTerm(settings, (ttl) => send({ intent: "leave", ttl }));
  return request(ticket.store, makeTry, POLICIES.lastAsk(settings, waited()), ticket.noteDoubt).catch(
    () => undefined,
  );
}
