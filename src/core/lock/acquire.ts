// The two ways to become a holder: by waiting for the lock, or by adopting a transfer.

import { LockLostError } from "../base/errors.js";
import type { Keys } from "../base/key-types.js";
import { toKey, toPaths } from "../base/keys.js";
import type { Report } from "../base/report.js";
import { request } from "../store/request.js";
import type { Context } from "./context.js";
import { Holder, type TimedGrant } from "./lease/holder.js";
import { sendWithTerm } from "./lease/term.js";
import { decodeTransfer } from "./lease/transfer.js";
import { firstUnreadable } from "./lease/values.js";
import { ADOPT_OPTIONS, resolveSettings, type Settings } from "./settings.js";
import { Ticket } from "./ticket.js";
import type { AdoptOptions } from "./types.js";
import { checkStillWanted, type WaitLimits } from "./wait/limits.js";
import { waitForLock } from "./wait/wait.js";
import { withdraw } from "./wait/withdraw.js";

/** Gives the lock back if a key to read cannot be read. */
export async function startHolding(ticket: Ticket, grant: TimedGrant): Promise<Holder> {
  const error = firstUnreadable(ticket.settings.read, grant.values);
  return error ? withdraw(ticket, error) : new Holder(ticket, grant);
}

export async function acquire(
  context: Context,
  key: Keys,
  settings: Settings,
  limits?: WaitLimits,
): Promise<Holder> {
  const ticket = new Ticket(context, toPaths(key), settings);
  const grant = await waitForLock(context, ticket, {
    goal: "turn",
    send: (ask) => ticket.acquire(ask),
    limits,
  });
  return startHolding(ticket, grant);
}

export async function adopt(
  context: Context,
  text: string,
  options: AdoptOptions | undefined,
  report: Report,
): Promise<Holder> {
  const { owner: giver, token, capacity, ttl, paths, fence } = decodeTransfer(text, context.store.prefix);
  report.keys = paths.map(toKey);
  const settings = { ...resolveSettings(options, { ...context.defaults, ttl }, ADOPT_OPTIONS), capacity };
  const ticket = new Ticket(context, paths, settings, undefined, { token });

  async function send() {
    checkStillWanted(settings);
    const makeTry = () => sendWithTerm(settings, (ttl) => ticket.adopt({ giver, ttl }));
    // Once sent it may have spent the transfer, so it is seen through as a commit is, whatever the signal says.
    const adoption = request(ticket.store, makeTry, ticket.irrevocably(), ticket.onDoubt);
    return adoption.catch((error: unknown) => withdraw(ticket, error));
  }

  const reply = await send().catch((error: unknown) => {
    ticket.emitIfUnavailable(error);
    throw error;
  });
  if (reply.status === "lost")
    throw new LockLostError("The transfer was already adopted, or has expired", { keys: paths.map(toKey) });
  return startHolding(ticket, fence === token ? reply : { ...reply, commits: fence });
}
