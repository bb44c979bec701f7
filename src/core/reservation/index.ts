// A lock that outlives an invocation. It is named by its keys and the caller's id, so every call is safe to repeat.

import { ReservationOverError } from "../base/errors.js";
import { KINDS } from "../base/key-names.js";
import type { Keys } from "../base/key-types.js";
import { namesOf, toKey, toPaths, toSegment } from "../base/keys.js";
import type { Duration } from "../base/options.js";
import { duration, SHORTEST_HOLD } from "../base/options.js";
import { beginWithWork, Report } from "../base/report.js";
import { digest } from "../base/text.js";
import { startHolding } from "../lock/acquire.js";
import type { Context } from "../lock/context.js";
import type { Holder } from "../lock/lease/holder.js";
import { releasableLease } from "../lock/lease/lease.js";
import type { Other } from "../lock/replies.js";
import { toRun, workAndEnd } from "../lock/run.js";
import { ADOPT_OPTIONS, resolveSettings, type Settings } from "../lock/settings.js";
import { type Ask, Ticket } from "../lock/ticket.js";
import type { Work } from "../lock/types.js";
import { explainBusy } from "../lock/wait/busy.js";
import { waitForLock } from "../lock/wait/wait.js";
import { withdrawUnlessServed } from "../lock/wait/withdraw.js";
import { beginStep, endReservation, extendReservation, reserve, toReserved } from "./calls.js";
import type { Reservation, Reserved, StepLease, StepOptions, TakeOptions } from "./types.js";

const TAKE_OPTIONS = ["for", "wait", "mode", "limit", "maxWaiters", "label", "deadline", "signal"];
const STEP_OPTIONS = [...ADOPT_OPTIONS, "wait"];

/** A reservation that was granted stays, whatever becomes of this call: a repeat may already rely on it. */
function waitToReserve(context: Context, ticket: Ticket): Promise<Other<"reserved">> {
  const send = (ask: Ask) => reserve(ticket, ask);
  return waitForLock(context, ticket, {
    goal: "turn",
    send,
    async withdraw(error) {
      const last = await withdrawUnlessServed(ticket, send);
      if (last?.status === "reserved") return last;
      throw error;
    },
  });
}

export function createReservation(context: Context, key: Keys, id: string | number): Reservation {
  const { defaults } = context;
  const paths = toPaths(key);
  const name = [toSegment(id, "A reservation's id"), namesOf(paths)];
  const notThere = (): Error =>
    new ReservationOverError("There is no such reservation: it is over, or was never taken", {
      keys: paths.map(toKey),
    });

  async function newTicket(settings: Settings = resolveSettings({}, defaults)): Promise<Ticket> {
    // Its minimum hold is the time that it is reserved for.
    return new Ticket(context, paths, settings, {
      tag: KINDS.reservation + (await digest(name)),
      keepsMinHold: true,
    });
  }

  async function take(options: TakeOptions): Promise<Reserved> {
    const settings = resolveSettings(options, { ...defaults, wait: 0 }, TAKE_OPTIONS);
    const ticket = await newTicket({ ...settings, minHold: duration("for", options?.for, SHORTEST_HOLD) });
    return toReserved(await waitToReserve(context, ticket));
  }

  async function holdForStep(options: StepOptions | undefined): Promise<Holder> {
    const ticket = await newTicket(resolveSettings(options, defaults, STEP_OPTIONS));
    const send = (ask: Ask) => beginStep(ticket, ask);
    const reply = await waitForLock(context, ticket, { goal: "turn", send, getsNoHints: true });
    if (reply.status === "lost") throw notThere();
    return startHolding(ticket, reply);
  }

  async function extend(given: Duration): Promise<Reserved> {
    const ms = duration("duration", given, SHORTEST_HOLD);
    const ticket = await newTicket();
    const send = () => extendReservation(ticket, ms);
    const reply = await ticket.request(send, ticket.urgently);
    if (reply.status === "lost") throw notThere();
    return toReserved(reply);
  }

  async function release(): Promise<boolean> {
    const ticket = await newTicket();
    const send = () => endReservation(ticket);
    const reply = await ticket.request(send, ticket.urgently);
    if (reply.status === "busy") throw await explainBusy(ticket, reply);
    return reply.status === "done";
  }

  return {
    take: (options) => new Report(context, "reservation.take", key, options).whole(() => take(options)),
    async run<Result>(
      ...args: [Work<Result, StepLease>] | [StepOptions | undefined, Work<Result, StepLease>]
    ) {
      const { report, options, work } = beginWithWork(context, "reservation.run", key, args);
      const holder = await report.part(() => holdForStep(options));
      return workAndEnd(toRun(holder, releasableLease(holder), report), work);
    },
    extend: (given) => new Report(context, "reservation.extend", key).whole(() => extend(given)),
    release: () => new Report(context, "reservation.release", key).whole(release),
  };
}
