// From a call to its tenure: by waiting for a turn, or by adopting a transfer.
import { Attempt, type Context } from "./attempt.js";
import { LockLostError } from "./errors.js";
import { type Keys, toPaths } from "./keys.js";
import { type Rest, Tenure } from "./lease/tenure.js";
import { decodeTransfer } from "./lease/transfer.js";
import { toValues, type Values } from "./lease/values.js";
import { ADOPT_OPTIONS, resolveSettings, type Settings } from "./options.js";
import type { Busy, Grant } from "./store/replies.js";
import { PATIENT_TRIES } from "./store/retry.js";
import type { AdoptOptions } from "./types.js";
import { type HasStatus, sendWithTerm, type Termed } from "./wait/ask.js";
import { withdraw } from "./wait/leave.js";
import { checkStillWanted, type WaitLimits } from "./wait/limits.js";
import { waitForTurn } from "./wait/turn.js";

export interface Held {
  status: "held";
  tenure: Tenure;
  values: Values;
  extras: Grant["extras"];
}

type Obtained<Other> = Termed<Grant> | Busy | Other;

/**
 * Starts the tenure that `obtain` gets, or passes on its other reply, or rejects with `LockBusyError`.
 * Whatever else goes wrong, the lock is left free.
 */
export async function startTenure<Other extends HasStatus = never>(
  attempt: Attempt,
  obtain: () => Promise<Obtained<Other>>,
  rest: Rest = "minHold",
): Promise<Held | Other> {
  const reply = await attempt.reporting(async (): Promise<Held | Busy | Other> => {
    try {
      const reply = await obtain();
      if (reply.status !== "held") return reply as Busy | Other;
      const grant = reply as Termed<Grant>;
      const values = toValues(attempt.settings.read, grant.values);
      return { status: "held", tenure: new Tenure(attempt, grant, rest), values, extras: grant.extras };
    } catch (error) {
      await withdraw(attempt, { keepsRest: rest === "reservation" });
      throw error;
    }
  });
  if (reply.status === "busy") throw await attempt.reportBusy(reply as Busy);
  return reply as Held | Other;
}

/** For a grant that nobody else relies on, and that can therefore be given back. */
export function unlessCancelled<Reply extends HasStatus>({ settings }: Attempt, reply: Reply): Reply {
  if (reply.status === "held") checkStillWanted(settings);
  return reply;
}

export function acquire(context: Context, key: Keys, settings: Settings, limits?: WaitLimits): Promise<Held> {
  const attempt = new Attempt(context, toPaths(key), settings);
  return startTenure<never>(attempt, async () => {
    const reply = await waitForTurn(attempt, {
      goal: "turn",
      send: (ask) => attempt.ticket.acquire(settings, ask),
      limits,
    });
    return unlessCancelled(attempt, reply);
  });
}

export async function adopt(
  context: Context,
  text: string,
  options: AdoptOptions | undefined,
): Promise<Held> {
  const { owner: giver, token, capacity, ttl, paths } = decodeTransfer(text, context.store.prefix);
  const settings = { ...resolveSettings(options, { ...context.defaults, ttl }, ADOPT_OPTIONS), capacity };
  const attempt = new Attempt(context, paths, settings, { token });
  const { ticket } = attempt;

  const reply = await startTenure<{ status: "lost" }>(attempt, () => {
    checkStillWanted(settings);
    // Once sent it may have spent the transfer, so it is seen through as a commit is, whatever the signal says.
    const policy = { patience: PATIENT_TRIES * settings.timeout, deadline: settings.deadline, urgent: true };
    return ticket.requestTurn(
      () => sendWithTerm(attempt, (ttl) => ticket.adopt(settings, { giver, ttl })),
      policy,
    );
  });
  if (reply.status === "lost") throw new LockLostError("The transfer was already adopted, or has expired");
  return reply;
}
