// A lock that outlives an invocation. It is named by its keys and the caller's id, so every call is safe to repeat.
import { startTenure } from "./acquire.js";
import { Attempt, type Context } from "./attempt.js";
import { LockLostError } from "./errors.js";
import { runHeld, toHold } from "./hold.js";
import { type Keys, namesOf, showKeys, toPaths, toSegment } from "./keys.js";
import { stepLease } from "./lease/lease.js";
import {
  ADOPT_OPTIONS,
  duration,
  resolveSettings,
  type Settings,
  SHORTEST_HOLD,
  splitWork,
} from "./options.js";
import { POLICIES } from "./store/policies.js";
import type { ReservedReply } from "./store/replies.js";
import { request } from "./store/request.js";
import type { Ask } from "./store/ticket.js";
import { KINDS } from "./store/wire.js";
import { digest } from "./text.js";
import type { Reservation, Reserved, StepLease, StepOptions, Work } from "./types.js";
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
  const notThere = (): LockLostError =>
    new LockLostError(`There is no such reservation of ${showKeys(paths)}: it is over, or was never taken`);

  async function begin(settings: Settings = resolveSettings({}, defaults)): Promise<Attempt> {
    return new Attempt(context, paths, settings, { tag: KINDS.reservation + (await digest(name)) });
  }

  return {
    async take(options) {
      const settings = resolveSettings(options, { ...defaults, wait: 0 }, TAKE_OPTIONS);
      const attempt = await begin({ ...settings, minHold: duration("for", options?.for, SHORTEST_HOLD) });
      return toReserved(await waitToReserve(attempt));
    },

    async run<Result>(
      ...args: [Work<Result, StepLease>] | [StepOptions | undefined, Work<Result, StepLease>]
    ) {
      const [options, work] = splitWork(args);
      const attempt = await begin(resolveSettings(options, defaults, STEP_OPTIONS));
      const send = (ask: Ask) => attempt.ticket.beginStep(attempt.settings, ask);
      const reply = await waitForLock(attempt, { goal: "turn", send, getsNoHints: true });
      if (reply.status === "lost") throw notThere();
      const { tenure, values } = await startTenure(attempt, reply);
      return runHeld(toHold(tenure, stepLease(tenure, values)), work);
    },

    async extend(given) {
      const ms = duration("duration", given, SHORTEST_HOLD);
      const attempt = await begin();
      const reply = await attempt.reporting(() =>
        request(store, () => attempt.ticket.extendReservation(ms), POLICIES.holder(store)),
      );
      if (reply.status === "lost") throw notThere();
      return toReserved(reply);
    },

    async release() {
      const attempt = await begin();
      const outcome = await attempt.reporting(() =>
        request(store, () => attempt.ticket.endReservation(), POLICIES.holder(store)),
      );
      return outcome === "done";
    },
  };
}
