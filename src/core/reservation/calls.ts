// One try of each script in lua/reservation/. A reservation's owner ids all start with its tag.
import type { AskReply, Busy, Grant, Lost, Other } from "../lock/replies.js";
import { toOutcome } from "../lock/replies.js";
import type { Ask } from "../lock/ticket.js";
import { newLabel, type Ticket } from "../lock/ticket.js";
import { scripts } from "../lua.generated.js";
import type { Reserved } from "./types.js";

export type ReserveReply = Exclude<AskReply, Grant> | Other<"reserved">;

export const toReserved = ({ extras: [token, timeLeft] }: Other<"reserved">): Reserved => ({
  token: Number(token),
  timeLeft: Number(timeLeft),
});

/** A reservation has no lease, and rests for its `minHold`. */
export const reserve = (ticket: Ticket, ask: Ask): Promise<ReserveReply> =>
  ticket.ask(scripts.reserve, { ...ask, ttl: 0 }, { args: { tag: ticket.kind.tag } });

export const beginStep = (ticket: Ticket, ask: Ask): Promise<AskReply | Lost> =>
  ticket.ask(scripts.beginStep, ask, {
    drawsFence: true,
    args: { tag: ticket.kind.tag, label: newLabel(ticket.settings) },
  });

export async function extendReservation(ticket: Ticket, duration: number): Promise<Other<"reserved"> | Lost> {
  const { tag } = ticket.kind;
  // The ticket's owner is not known here, so the account that must last to the new end goes under the tag.
  const declared = { about: ticket.key("about", tag) };
  return toOutcome(await ticket.run(scripts.extendReservation, { declared, args: { tag, duration } }));
}

export const endReservation = async (ticket: Ticket): Promise<{ status: "done" } | Busy | Lost> =>
  toOutcome(await ticket.run(scripts.endReservation, { args: { tag: ticket.kind.tag } }));
