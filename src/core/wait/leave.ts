// How a call that has failed takes back whatever it may have stored.
import { type Attempt, LAST_WORD } from "../attempt.js";
import { request, retryInBackground } from "../store/retry.js";
import { stopwatch } from "../time.js";
import { type HasStatus, type SendAsk, sendWithTerm, type Termed } from "./ask.js";

/** Goes on giving up the ticket for as long as it may hold the lock. */
export function withdrawInBackground({ ticket, settings }: Attempt, dropMinHold = true): void {
  const since = stopwatch();
  const mayHold = (): boolean => since() < Math.max(settings.ttl, settings.minHold);
  retryInBackground(() => ticket.release({ dropMinHold, hadNoEffect: true }), mayHold);
}

/** Gives up the ticket, granted or not. Never rejects. */
export async function withdraw(attempt: Attempt, { keepsRest = false } = {}): Promise<void> {
  const { ticket } = attempt;
  if (!ticket.requests) return;
  const policy = attempt.lastWord();
  await request(
    ticket.store,
    () => ticket.release({ dropMinHold: !keepsRest, hadNoEffect: true }),
    policy,
  ).catch(() => {
    withdrawInBackground(attempt, !keepsRest);
  });
}

/**
 * Leaves the queue unless it is too late for that: others rely on a batch or a reservation from the moment of its
 * grant. Resolves to "busy" if it has left, to what it got otherwise, or to nothing if the store did not say.
 */
export async function leaveUnlessServed<Reply extends HasStatus>(
  attempt: Attempt,
  send: SendAsk<Reply>,
): Promise<Termed<Reply> | undefined> {
  const { ticket, settings } = attempt;
  const ask = (ttl: number): Promise<Reply> => send({ intent: "leave", ttl, echo: false, isFirst: false });
  // A caller who has cancelled may have some of its wait left, in which a slow store can still answer.
  const budget = settings.signal?.aborted ? settings.timeout + LAST_WORD.budget : LAST_WORD.budget;
  const policy = attempt.lastWord({ budget, patience: budget });
  return ticket.requestTurn(() => sendWithTerm(attempt, ask), policy).catch(() => undefined);
}
