// The requests of one offer of an input, which lua/batch/combine.lua and lua/batch/poll.lua answer.

import { REMEMBERED_FOR } from "../base/key-names.js";
import type { Segments } from "../base/key-types.js";
import { nameOf } from "../base/keys.js";
import { isLongerThan } from "../base/text.js";
import { type Stopwatch, stopwatch } from "../base/time.js";
import type { Other, Queued } from "../lock/replies.js";
import { type AskReply, toOutcome } from "../lock/replies.js";
import { MOST_WAITERS } from "../lock/settings.js";
import type { Ask, Ticket } from "../lock/ticket.js";
import { allowedWait } from "../lock/wait/limits.js";
import { scripts } from "../lua.generated.js";
import { encodeOffer } from "./messages.js";
import type { Batch } from "./service.js";

/** Of the inputs and keys to read of one batch. Escaped, they still fit Upstash's 10 MB. */
const MOST_OFFER_BYTES = 3_000_000;
/** After this much silence the store may have forgotten that it took an input. The rest is room for the request. */
const LONGEST_SILENCE = REMEMBERED_FOR / 2;
/** Stands for no limit, and still leaves the script's times 13 digits long. */
const FOR_EVER = 1e12;

export type Reply = AskReply | Other<"answered" | "missing" | "taken" | "orphaned" | "forgotten">;
export type Send = (ask: Ask) => Promise<Reply>;

/** A follower is told the number of its entry in the inbox, and a leader none. */
export const entryNumberOf = ({ extras: [number] }: Queued): string | undefined => number;

const toDigits = (ms: number): number => Math.floor(Math.min(Math.max(0, ms), FOR_EVER));

/** Returns the function that makes one try. It sends the input until the store has told it a role. */
export function asker(ticket: Ticket, { group, own }: Batch, maxSize: number): Send {
  const { settings } = ticket;
  const wait = allowedWait(settings, {});
  const offer = encodeOffer(own);
  // One that no other holder would take leads, with its input in hand.
  const input = maxSize > 1 && !isLongerThan(MOST_OFFER_BYTES, offer) ? offer : undefined;
  let number: string | undefined;
  let follows = false;
  let heard: "queued" | "taken" | undefined;
  let sinceHeard: Stopwatch | undefined;
  // A resend may collect the answer after its request has ended, and the store does not keep a large one for long.
  let answered: Reply | undefined;

  const keys = { answer: ticket.key("answer", ticket.owner), state: ticket.key("inbox-state", group) };
  const declared = { entries: ticket.key("inbox", group) };
  const limits = () => ({
    waitLeft: toDigits(wait - ticket.waited()),
    timeLeft: toDigits(settings.deadline - Date.now()),
    maxHold: toDigits(settings.maxHold),
    maxSize,
  });
  // The client acts on its first role and on being taken, so a failover must not take those back.
  const countsUnconfirmed = (): string[] => (heard ? [heard, "unknown"] : []);

  const combine = (ask: Ask): Promise<Reply> =>
    ticket.ask(scripts.combine, ask, {
      countsUnconfirmed: countsUnconfirmed(),
      preloaded: { ...keys, result: own.once?.key },
      declared,
      args: {
        ...limits(),
        input: heard ? undefined : input,
        number,
        maxBytes: MOST_OFFER_BYTES,
        mostWaiting: settings.maxWaiters,
        maxWaiters: Math.min(settings.maxWaiters, MOST_WAITERS),
      },
    });

  async function poll(): Promise<Reply | undefined> {
    const record = ticket.key("lock", nameOf(ticket.paths[0] as Segments));
    const call = {
      preloaded: { ...keys, record, tombstone: ticket.key("cancelled", ticket.owner) },
      declared,
      args: { ...limits(), token: 0, tombstoneLasts: REMEMBERED_FOR },
    };
    const how = { countsUnconfirmed: countsUnconfirmed(), onSend: () => ticket.requests++ };
    const reply = await ticket.store.run(scripts.poll, call, how);
    return reply[0] === "unknown" ? undefined : toOutcome<Reply>(reply);
  }

  return async (ask) => {
    if (answered) return answered;
    const sent = stopwatch();
    sinceHeard ??= sent;
    const silence = sinceHeard;
    const intent = silence() > LONGEST_SILENCE ? "withdraw" : ask.intent;
    const mayPoll = heard === "taken" || (follows && intent === "queue");
    const reply = (mayPoll && (await poll())) || (await combine({ ...ask, intent }));
    if (reply.status === "answered") answered = reply;
    if (answered) return answered;
    const isGone = reply.status === "busy" || reply.status === "orphaned";
    if (isGone && silence() > LONGEST_SILENCE) return { status: "forgotten", extras: [] };
    if (reply.status === "queued" || reply.status === "taken") {
      heard = reply.status;
      sinceHeard = sent;
    }
    if (reply.status === "queued") {
      follows = entryNumberOf(reply) !== undefined;
      number = entryNumberOf(reply) ?? number;
    }
    return reply;
  };
}
