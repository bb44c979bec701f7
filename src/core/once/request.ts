// A request of `once` in the store: the scripts in lua/once/, and the record that follows its lease.

import { groupTag, keyOf } from "../base/key-names.js";
import type { AskReply, Other } from "../lock/replies.js";
import type { Ask, Kind } from "../lock/ticket.js";
import { doneOrLost, type Ticket } from "../lock/ticket.js";
import { scripts } from "../lua.generated.js";
import type { Home } from "../store/home.js";

export interface OnceRequest {
  /** The digest that names its result and its record. */
  id: string;
  /** What its repeats must have in common with it. lua/once/include/request.lua has the form. */
  description: string;
  /** The description that the id alone gives a result. */
  implied: string;
  keep: number;
  /** While the work runs, so that the record outlasts a holder who dies. */
  recordLasts: number;
  /** 0 until it is granted. */
  attempt: number;
}

export type OnceReply = AskReply | Other<"answered" | "mismatch" | "missing">;

export const keysOfRequest = ({ prefix }: Home, id: string): { result: string; begun: string } => ({
  result: keyOf(prefix, "result", id),
  begun: keyOf(prefix, "begun", id),
});

export function kindOfRequest(home: Home, request: OnceRequest): Kind {
  const { id, description, keep, recordLasts } = request;
  const tag = groupTag("once", id);
  return {
    tag,
    line: `${id} ${description}`,
    hook: {
      scripts: { renew: scripts.onceRenew, commit: scripts.onceCommit, release: scripts.onceRelease },
      keys: { begun: keysOfRequest(home, id).begun },
      args: () => ({ tag, description, keep, recordLasts, attempt: request.attempt }),
    },
  };
}

export function askOnce(ticket: Ticket, ask: Ask, request: OnceRequest): Promise<OnceReply> {
  const { id, description, implied, keep, recordLasts } = request;
  return ticket.ask(scripts.once, ask, {
    preloaded: keysOfRequest(ticket.home, id),
    args: { description, implied, keep, recordLasts },
  });
}

export const forgetRequest = async (ticket: Ticket, id: string): Promise<"done" | "lost"> =>
  doneOrLost(await ticket.run(scripts.forget, { declared: keysOfRequest(ticket.home, id) }));
