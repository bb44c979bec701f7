// From a call to its tenure: by waiting for the lock, or by adopting a transfer.
import { Attempt, type Context } from "./attempt.js";
import { LockLostError } from "./errors.js";
import { type Keys, toKey, toPaths } from "./keys.js";
import { Tenure } from "./lease/tenure.js";
import { sendWithTerm, type Termed } from "./lease/term.js";
import { decodeTransfer } from "./lease/transfer.js";
import { toValues, type Values } from "./lease/values.js";
import { ADOPT_OPTIONS, resolveSettings, type Settings } from "./options.js";
import type { Report } from "./report.js";
import { POLICIES } from "./store/policies.js";
import type { Grant } from "./store/replies.js";
import { request } from "./store/request.js";
import type { AdoptOptions } from "./types.js";
import { checkStillWanted, type WaitLimits } from "./wait/limits.js";
import { waitForLock } from "./wait/wait.js";
import { withdraw } from "./wait/withdraw.js";

export interface Held {
  tenure: Tenure;
  values: Values;
}

/** Gives the lock back if a key to read cannot be read. */
export async function startTenure(attempt: Attempt, grant: Termed<Grant>): Promise<Held> {
  try {
    const values = toValues(attempt.settings.read, grant.values);
    return { tenure: new Tenure(attempt, grant), values };
  } catch (error) {
    return withdraw(attempt, error);
  }
}

export async function acquire(
  context: Context,
  key: Keys,
  settings: Settings,
  limits?: WaitLimits,
): Promise<Held> {
  const attempt = new Attempt(context, toPaths(key), settings);
  const grant = await waitForLock(attempt, {
    goal: "turn",
    send: (ask) => attempt.ticket.acquire(settings, ask),
    limits,
  });
  return startTenure(attempt, grant);
}

export async function adopt(
  context: Context,
  text: string,
  options: AdoptOptions | undefined,
  report: Report,
): Promise<Held> {
  const { owner: giver, token, capacity, ttl, paths, fence } = decodeTransfer(text, context.store.prefix);
  report.keys = paths.map(toKey);
  const settings = { ...resolveSettings(options, { ...context.defaults, ttl }, ADOPT_OPTIONS), capacity };
  const attempt = new Attempt(context, paths, settings, { token });
  const { ticket } = attempt;
  const makeTry = () => sendWithTerm(settings, (ttl) => ticket.adopt(settings, { giver, ttl }));

  const reply = await attempt.reporting(async () => {
    checkStillWanted(settings);
    // Once sent it may have spent the transfer, so it is seen through as a commit is, whatever the signal says.
    const adoption = request(ticket.store, makeTry, POLICIES.irrevocable(settings), ticket.noteDoubt);
    return adoption.catch((error: unknown) => withdraw(attempt, error));
  });
  if (reply.status === "lost")
    throw new LockLostError("The transfer was already adopted, or has expired", { keys: paths.map(toKey) });
  return startTenure(attempt, fence === token ? reply : { ...reply, commits: fence });
}
