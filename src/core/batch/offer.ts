// One offer of an input: it queues, and then serves a batch or follows the holder who took it along.

import type { Context } from "../context.js";
import { isLockError, LockBatchError } from "../errors.js";
import type { Segments } from "../key-types.js";
import type { Termed } from "../lease/term.js";
import type { Settings } from "../options.js";
import { POLICIES } from "../store/policies.js";
import type { FollowerReply } from "../store/replies.js";
import { type Ask, Ticket } from "../store/ticket.js";
import { groupTag, REMEMBERED_FOR } from "../store/wire.js";
import { sleep, stopwatch } from "../time.js";
import { followerPause } from "../wait/plan.js";
import { waitForLock } from "../wait/wait.js";
import { withdraw, withdrawInBackground, withdrawUnlessServed } from "../wait/withdraw.js";
import { batchError, encodeOffer, resultMissing } from "./messages.js";
import { type Batch, Service } from "./service.js";

/** Of the inputs and keys to read of one batch. Escaped, they still fit Upstash's 10 MB. */
const MOST_OFFER_BYTES = 3_000_000;
/** After this much silence the store may have forgotten that it took an input. The rest is room for the request. */
const LONGEST_SILENCE = REMEMBERED_FOR / 2;
/** The last ask is sent this many round trips before the deadline, which is room for one that is slow. */
const ROUND_TRIPS_TO_ANSWER = 3;
/** A holder takes along nobody who has more than this many times its own time left. */
const MOST_TIME_FACTOR = 2;

/** One call, checked and ready to be offered. */
export interface Request extends Batch {
  paths: readonly Segments[];
  settings: Settings;
  /** With 1 it serves nobody else, and nobody else serves it. */
  maxSize: number;
}

/** A reply that can no longer be trusted to know of the input. */
type Forgotten = { status: "forgotten" };
type Reply = Awaited<ReturnType<Ticket["combine"]>> | Forgotten;
type Send = (ask: Ask, taker?: number) => Promise<Reply>;

function outcomeUnknown(why: string, cause?: unknown): LockBatchError {
  // Lambda logs no `cause`, and a wrong token must be named. No HTTP caller sees this message.
  const reason = isLockError(cause, "LOCK_UNAVAILABLE") ? ` (${cause.reason})` : "";
  const message = `This call's input may or may not have been served: ${why}${reason}`;
  return new LockBatchError(message, "unknown", cause ? { cause } : {});
}

/** Returns the function that asks for one input, which it offers until the store has it, and never after a long silence. */
function asker(ticket: Ticket, { group, own }: Batch, maxSize: number): Send {
  const { settings } = ticket;
  const offer = encodeOffer(own);
  let isStored = maxSize === 1;
  let sinceHeard: (() => number) | undefined;
  // A resend may collect the answer after its request has ended, and the store does not keep a large one for long.
  let answered: Reply | undefined;

  async function send(ask: Ask, taker?: number): Promise<Reply> {
    if (answered) return answered;
    const sent = stopwatch();
    sinceHeard ??= sent;
    const silence = sinceHeard;
    const timeLeft = Math.max(0, Math.floor(settings.deadline - Date.now()));
    const reply = await ticket.combine(
      { ...ask, intent: silence() > LONGEST_SILENCE ? "withdraw" : ask.intent },
      {
        group,
        maxSize,
        maxBytes: MOST_OFFER_BYTES,
        taker,
        result: own.once?.key,
        waitLeft: Math.ceil(Math.min(Math.max(0, settings.wait - ticket.waited()), REMEMBERED_FOR)),
        input: isStored ? undefined : offer,
        timeLeft: timeLeft < Infinity ? timeLeft : undefined,
        // No holder has more time than `maxHold`.
        mostTimeLeft:
          MOST_TIME_FACTOR * timeLeft < settings.maxHold ? MOST_TIME_FACTOR * timeLeft : undefined,
      },
    );
    if (reply.status === "answered") answered = reply;
    if (answered) return answered;
    const isGone = reply.status === "busy" || reply.status === "orphaned";
    if (isGone && silence() > LONGEST_SILENCE) return { status: "forgotten" };
    if (reply.status === "queued" || reply.status === "taken") {
      sinceHeard = sent;
      isStored = maxSize === 1 || reply.status === "taken" || !reply.extras.length;
    }
    return reply;
  }

  // A waiter that had lost its place offers its input again at once, or it would miss the next batch.
  return async (ask, taker) => {
    const reply = await send(ask, taker);
    return reply.status === "queued" && !isStored ? send(ask, taker) : reply;
  };
}

/** Rejects with the signal's reason or `LockUnavailableError` only where the input will never reach the work. */
async function withdrawInput(ticket: Ticket, send: Send, error: unknown): Promise<Termed<Reply>> {
  const last = await withdrawUnlessServed(ticket, send);
  if (last?.status === "busy" || last?.status === "ended") throw error;
  // A forced release takes one key, and the ticket may have others.
  if (last?.status === "revoked") return withdraw(ticket, batchError(0, error));
  if (last) return last;
  withdrawInBackground(ticket);
  // Even a refusal proves nothing: it may answer the client's own resend of a request that did arrive.
  throw outcomeUnknown("the lock store did not confirm that it left the queue", error);
}

/** Asks for the answer to an input that was taken, until the holder's lease ends. `wait` no longer counts. */
async function follow(
  ticket: Ticket,
  first: Termed<FollowerReply | Forgotten>,
  send: Send,
): Promise<Exclude<FollowerReply | Forgotten, { status: "taken" }>> {
  const { settings, waited } = ticket;
  const { deadline, signal } = settings;
  const ask: Ask = { intent: "withdraw", ttl: 0 };
  let reply: FollowerReply | Forgotten = first;
  let roundTrip = first.term.age();

  while (reply.status === "taken") {
    const { taker } = reply;
    const timeLeft = deadline - Date.now() - ROUND_TRIPS_TO_ANSWER * roundTrip;
    if (timeLeft <= 0) throw outcomeUnknown("its deadline has come");
    try {
      await sleep(Math.min(followerPause(waited(), roundTrip), timeLeft), { signal });
      const sent = stopwatch();
      const policy = POLICIES.follower(settings, roundTrip);
      const news = ticket.request(() => send(ask, taker), policy);
      reply = (await news) as FollowerReply | Forgotten;
      roundTrip = sent();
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
    goal: "batch",
    servedTogether: maxSize,
    send,
    withdraw: (error) => withdrawInput(ticket, send, error),
  });
  if (reply.status === "held") return new Service(ticket, reply, batch).run();

  const news = await follow(ticket, reply, send);
  switch (news.status) {
    case "answered":
      return news.answer;
    case "missing":
      throw resultMissing("The reply that brought it was lost");
    case "forgotten":
      throw outcomeUnknown("it was silent for so long that its answer may have expired");
    case "orphaned":
      throw batchError(
        batch.server.isRepeatable ? 0 : "unknown",
        new Error("The caller who took the input lost the lock before it answered"),
      );
  }
}
