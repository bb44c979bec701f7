// One offer of an input: it waits, and then serves a batch or follows the holder who took it along.

import { isLockError, LockBatchError } from "../base/errors.js";
import { groupTag, REMEMBERED_FOR } from "../base/key-names.js";
import type { Segments } from "../base/key-types.js";
import { sleep, stopwatch } from "../base/time.js";
import type { Context } from "../lock/context.js";
import type { Termed } from "../lock/lease/term.js";
import { withoutMark } from "../lock/replies.js";
import type { Settings } from "../lock/settings.js";
import { Ticket } from "../lock/ticket.js";
import { followerPause, NO_PROGRESS, withAsk } from "../lock/wait/plan.js";
import { waitForLock } from "../lock/wait/wait.js";
import { withdraw, withdrawUnlessServed } from "../lock/wait/withdraw.js";
import { asker, entryNumberOf, type Reply, type Send } from "./asker.js";
import { batchError, resultMissing } from "./messages.js";
import { type Batch, Service } from "./service.js";

/** The last ask is sent this many round trips before the deadline, which is room for one that is slow. */
const ROUND_TRIPS_TO_ANSWER = 3;

/** One call, checked and ready to be offered. */
export interface Request extends Batch {
  paths: readonly Segments[];
  settings: Settings;
  /** With 1 it serves nobody else, and nobody else serves it. */
  maxSize: number;
}

function outcomeUnknown(why: string, cause?: unknown): LockBatchError {
  // Lambda logs no `cause`, and a wrong token must be named. No HTTP caller sees this message.
  const reason = isLockError(cause, "LOCK_UNAVAILABLE") ? ` (${cause.reason})` : "";
  const message = `This call's input may or may not have been served: ${why}${reason}`;
  return new LockBatchError(message, "unknown", cause ? { cause } : {});
}

/** Goes on trying to leave the inbox or the queue, for as long as the store may have the caller. */
function leaveInBackground(ticket: Ticket, send: Send): void {
  const since = stopwatch();
  async function leave(): Promise<void> {
    const { status } = await send({ intent: "withdraw", ttl: 0 });
    if (status === "held") await ticket.release({ dropMinHold: true });
  }
  ticket.store.outage.whenBack(leave, () => since() < Math.max(ticket.settings.ttl, REMEMBERED_FOR / 2));
}

/** Rejects with the signal's reason or `LockUnavailableError` only where the input will never reach the work. */
async function withdrawInput(ticket: Ticket, send: Send, error: unknown): Promise<Termed<Reply>> {
  const last = await withdrawUnlessServed(ticket, send);
  if (last?.status === "busy" || last?.status === "ended") throw error;
  // A forced release takes one key, and the ticket may have others.
  if (last?.status === "revoked") return withdraw(ticket, batchError(0, error));
  if (last) return last;
  leaveInBackground(ticket, send);
  // Even a refusal proves nothing: it may answer the client's own resend of a request that did arrive.
  throw outcomeUnknown("the lock store did not confirm that it left the queue", error);
}

/** Asks for the answer to an input that was taken, until the holder's lease ends. `wait` no longer counts. */
async function follow(ticket: Ticket, first: Termed<Reply>, send: Send): Promise<Reply> {
  const { settings, waited } = ticket;
  const { ttl, timeout, deadline, signal } = settings;
  const retry = { within: Math.max(ttl, 4 * timeout) + timeout, deadline, signal };
  let reply: Reply = first;
  let progress = NO_PROGRESS;
  let took = first.term.age();

  while (reply.status === "taken") {
    progress = withAsk(progress, { roundTrip: took, inAll: took });
    const timeLeft = deadline - Date.now() - ROUND_TRIPS_TO_ANSWER * took;
    if (timeLeft <= 0) throw outcomeUnknown("its deadline has come");
    try {
      await sleep(Math.min(followerPause(progress, waited()), timeLeft), { signal });
      const sent = stopwatch();
      // A taken input cannot be withdrawn. This intent only keeps the caller from queueing again.
      reply = await ticket.request(() => send({ intent: "withdraw", ttl: 0 }), retry);
      took = sent();
    } catch (error) {
      throw outcomeUnknown(signal?.aborted ? "it was cancelled" : "the lock store is unavailable", error);
    }
  }
  return reply;
}

/** Resolves to the input's answer. */
export async function offer(
  context: Context,
  { paths, settings, maxSize, ...batch }: Request,
): Promise<string> {
  const ticket = new Ticket(context, paths, settings, { tag: groupTag("batch", batch.group) });
  const send = asker(ticket, batch, maxSize);
  const reply = await waitForLock(context, ticket, {
    goal: "answer",
    goalAfter: (queued) => (entryNumberOf(queued) ? "answer" : "turn"),
    servedTogether: maxSize,
    send,
    withdraw: (error) => withdrawInput(ticket, send, error),
  });
  if (reply.status === "held") return new Service(ticket, reply, batch).run();

  const news = await follow(ticket, reply, send);
  switch (news.status) {
    case "answered":
      return withoutMark(news.extras[0]);
    case "missing":
      throw resultMissing("The reply that brought it was lost");
    case "orphaned":
      throw batchError(
        batch.server.isRepeatable ? 0 : "unknown",
        new Error("The caller who took the input lost the lock before it answered"),
      );
    default:
      throw outcomeUnknown("the lock store no longer knows what became of it");
  }
}
