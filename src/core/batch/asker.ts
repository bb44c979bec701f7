// The requests of one offer of an input, which lua/combine.lua answers.
import { scripts } from "../lua.generated.js";
import { MOST_WAITERS } from "../options.js";
import type { Answered, AskReply } from "../store/replies.js";
import type { Ask, Ticket } from "../store/ticket.js";
import { REMEMBERED_FOR } from "../store/wire.js";
import { isLongerThan } from "../text.js";
import { type Stopwatch, stopwatch } from "../time.js";
import { allowedWait } from "../wait/limits.js";
import { encodeOffer } from "./messages.js";
import type { Batch } from "./service.js";

/** Of the inputs and keys to read of one batch. Escaped, they still fit Upstash's 10 MB. */
const MOST_OFFER_BYTES = 3_000_000;
/** After this much silence the store may have forgotten that it took an input. The rest is room for the request. */
const LONGEST_SILENCE = REMEMBERED_FOR / 2;
/** Stands for no limit, and still leaves the script's times 13 digits long. */
const FOR_EVER = 1e12;

export type Reply = AskReply | Answered | { status: "missing" | "taken" | "orphaned" | "forgotten" };
export type Send = (ask: Ask) => Promise<Reply>;

const toDigits = (ms: number): number => Math.floor(Math.min(Math.max(0, ms), FOR_EVER));

/** Returns the function that makes one try. It sends the input until the store has told it a role. */
export function asker(ticket: Ticket, { group, own }: Batch, maxSize: number): Send {
  const { settings } = ticket;
  const wait = allowedWait(settings, {});
  const offer = encodeOffer(own);
  // One that no other holder would take leads, with its input in hand.
  const input = maxSize > 1 && !isLongerThan(MOST_OFFER_BYTES, offer) ? offer : undefined;
  let number: string | undefined;
  let heard: "queued" | "taken" | undefined;
  let sinceHeard: Stopwatch | undefined;
  // A resend may collect the answer after its request has ended, and the store does not keep a large one for long.
  let answered: Reply | undefined;

  const combine = (ask: Ask): Promise<Reply> =>
    ticket.ask(scripts.combine, ask, {
      // The client acts on its first role and on being taken, so a failover must not take those back.
      countsUnconfirmed: heard ? [heard] : [],
      preloaded: {
        answer: ticket.key("answer", ticket.owner),
        state: ticket.key("inbox-state", group),
        result: own.once?.key,
      },
      declared: { entries: ticket.key("inbox", group) },
      args: {
        input: heard ? undefined : input,
        number,
        waitLeft: toDigits(wait - ticket.waited()),
        timeLeft: toDigits(settings.deadline - Date.now()),
        maxHold: toDigits(settings.maxHold),
        maxSize,
        maxBytes: MOST_OFFER_BYTES,
        mostWaiting: settings.maxWaiters,
        maxWaiters: Math.min(settings.maxWaiters, MOST_WAITERS),
      },
    });

  return async (ask) => {
    if (answered) return answered;
    const sent = stopwatch();
    sinceHeard ??= sent;
    const silence = sinceHeard;
    const reply = await combine(silence() > LONGEST_SILENCE ? { ...ask, intent: "withdraw" } : ask);
    if (reply.status === "answered") answered = reply;
    if (answered) return answered;
    const isGone = reply.status === "busy" || reply.status === "orphaned";
    if (isGone && silence() > LONGEST_SILENCE) return { status: "forgotten" };
    if (reply.status === "queued" || reply.status === "taken") {
      heard = reply.status;
      sinceHeard = sent;
    }
    if (reply.status === "queued") number = reply.extras[0] ?? number;
    return reply;
  };
}
