// The other callers' side of a batch.
import type { Attempt } from "../attempt.js";
import { LockBatchError } from "../errors.js";
import type { FollowerReply } from "../store/replies.js";
import { PATIENT_TRIES, request } from "../store/retry.js";
import { sleep, stopwatch } from "../time.js";
import { followerPause } from "../wait/pace.js";

/** The last ask leaves this many round trips before the deadline, which is room for one that is slow. */
const ROUND_TRIPS_TO_ANSWER = 3;

/** "forgotten" stands for a reply that can no longer be trusted to know of the input. */
export type News = FollowerReply | { status: "forgotten" };

export const outcomeUnknown = (why: string, cause?: unknown): LockBatchError =>
  new LockBatchError(
    `This call's input may or may not have been served: ${why}`,
    "unknown",
    cause ? { cause } : {},
  );

/**
 * Asks for the answer to an input that was taken, until the holder's lease or the caller's deadline is over.
 * Neither `wait` nor the signal ends this: the input is in use.
 */
export async function follow(
  attempt: Attempt,
  first: { reply: News; roundTrip: number },
  ask: (taker: number) => Promise<News>,
): Promise<string> {
  const { ticket, settings, waited } = attempt;
  const { deadline, timeout, ttl } = settings;
  const policy = { deadline, patience: Math.max(ttl, PATIENT_TRIES * timeout) };
  let { reply, roundTrip } = first;

  while (reply.status === "taken") {
    const { taker } = reply;
    const timeLeft = deadline - Date.now() - ROUND_TRIPS_TO_ANSWER * roundTrip;
    if (timeLeft <= 0) throw outcomeUnknown("its deadline has come");
    await sleep(Math.min(followerPause(waited(), roundTrip), timeLeft));
    const sent = stopwatch();
    reply = await attempt
      .reporting(() => request(ticket.store, () => ask(taker), policy))
      .catch((error: unknown) => {
        throw outcomeUnknown("the lock store is unavailable", error);
      });
    roundTrip = sent();
  }
  if (reply.status === "answered") return reply.answer;
  if (reply.status === "forgotten")
    throw outcomeUnknown("it was silent for so long that its answer may have expired");
  throw new LockBatchError("The caller who took this call's input lost the lock before it answered", 0);
}
