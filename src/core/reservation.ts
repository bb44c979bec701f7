// A lock that outlives an invocation. It is named by its keys and the caller's id, so every call is safe to repeat.
import { type Held, startTenure } from "./acquire.js";
import { Attempt, type Context } from "./attempt.js";
import { ReservationOverError } from "./errors.js";
import { runHeld, toHold } from "./hold.js";
import { type Keys, namesOf, toKey, toPaths, toSegment } from "./keys.js";
import { stepLease } from "./lease/lease.js";
import { ADOPT_OPTIONS, duration, resolveSettings, type Settings, SHORTEST_HOLD } from "./options.js";
import { beginWithWork, Report } from "./report.js";
import { POLICIES } from "./store/policies.js";
import type { ReservedReply } from "./store/replies.js";
import { request } from "./store/request.js";
import type { Ask } from "./store/ticket.js";
import { KINDS } from "./store/wire.js";
import { digest } from "./text.js";
import type { Duration, Reservation, Reserved, StepLease, StepOptions, TakeOptions, Work } from "./types.js";
import { waitForLock } from "./wait/wait.js";
import { withdrawUnlessServed } from "./wait/withdraw.js";

const TAKE_OPTIONS = ["for", "wait", "mode", "limit", "maxWaiters", "label", "deadline", "signal"];
const STEP_OPTIONS = [...ADOPT_OPTIONS, "wait"];

const toReserved = ({ token, timeLeft }: ReservedReply): Reserved => ({ token, timeLeft });

/** A reservation that was granted stays, whatever becomes of this call: a repeat may already rely on it. */
function waitToReserve(attempt: Attempt): Promise<ReservedReply> {
  const send = (ask: Ask) => attempt.ticket.reserve(attempt.settings, ask);
  return waitForLock(attempt, {
    goal: "turn",
    send,
    async withdraw(error) {
      const last = await withdrawUnlessServed(attempt, send);
      if (last?.status === "reserved") return last;
      throw error;
    },
  });
}

export function createReservation(context: Context, key: Keys, id: string | number): Reservation {
  const { store, defaults } = context;
  const paths = toPaths(key);
  const name = [toSegment(id, "A reservation's id"), namesOf(paths)];
  const notThere = (): Error =>
    new ReservationOverError("There is no such reservation: it is over, or was never taken", {
      keys: paths.map(toKey),
    });

  async function begin(settings: Settings = resolveSettings({}, defaults)): Promise<Attempt> {
    return new Attempt(context, paths, settings, { tag: KINDS.reservation + (await digest(name)) });
  }

  async function take(options: TakeOptions): Promise<Reserved> {
    const settings = resolveSettings(options, { ...defaults, wait: 0 }, TAKE_OPTIONS);
    const attempt = await begin({ ...settings, minHold: duration("for", options?.for, SHORTEST_HOLD) });
    return toReserved(await waitToReserve(attempt));
  }

  async function beginStep(options: StepOptions | undefined): Promise<Held> {
    const attempt = await begin(resolveSettings(options, defaults, STEP_OPTIONS));
    const send = (ask: Ask) => attempt.ticket.beginStep(attempt.settings, ask);
    const reply = await waitForLock(attempt, { goal: "turn", send, getsNoHints: true });
    if (reply.status === "lost") throw notThere();
    return startTenure(attempt, reply);
  }

  async function extend(given: Duration): Promise<Reserved> {
    const ms = duration("duration", given, SHORTEST_HOLD);
    const attempt = await begin();
    const send = () => attempt.ticket.extendReservation(ms);
    const reply = await attempt.reporting(() => request(store, send, POLICIES.holder(store)));
    if (reply.status === "lost") throw notThere();
    return toReserved(reply);
  }

  async function release(): Promise<boolean> {
    const attempt = await begin();
    const send = () => attempt.ticket.endReservation();
    const reply = await attempt.reporting(() => request(store, send, POLICIES.holder(store)));
    if (reply.status === "busy") throw await attempt.reportBusy(reply);
    return reply.status === "done";
  }

  return {
    take: (options) => new Report(context, "reservation.take", key, options).whole(() => take(options)),
    async run<Result>(
      ...args: [Work<Result, StepLease>] | [StepOptions | undefined, Work<Result, StepLease>]
    ) {
      const { report, options, work } = beginWithWork(context, "reservation.run", key, args);
      const { tenure, values } = await report.part(() => beginStep(options));
      return runHeld(toHold(tenure, stepLease(tenure, values), report), work);
    },
    extend: (given) => new Report(context, "reservation.extend", key).whole(() => extend(given)),
    release: () => new Report(context, "reservation.release", key).whole(release),
  };
}
