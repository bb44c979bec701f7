// The last commit of `once`. The work is done by then, and an error would invite a second run.
import type { Holder } from "../lock/lease/holder.js";
import { type PreparedCommit, prepareCommit } from "../lock/lease/prepare-commit.js";
import type { OnceRequest } from "../lock/ticket.js";
import type { Command } from "../lock/types.js";

const TOO_LARGE_TO_SEND = "!It is larger than the store takes in one request";

/** Stores the result and releases, or goes on trying in the background. Rejects only where the lease was lost. */
export async function storeResult(
  holder: Holder,
  { id, keep }: OnceRequest,
  fingerprint: string,
  text: string,
): Promise<void> {
  const key = holder.ticket.key("result", id);
  const prepare = (text: string, writes: Command[]): PreparedCommit =>
    prepareCommit(holder.ticket, {
      writes,
      answers: [{ key, text: fingerprint + text, keep }],
      release: true,
    });

  const first = await holder.deliver(prepare(text, []));
  if (first.status === "applied") return;

  // A full Redis refuses only a script's first write, and never a DEL. Where the result is refused all the same,
  // the DEL counts as the request's commit, and so keeps the work from running again.
  const isTooLarge = first.status === "failed" && first.fault === "size";
  const retry = prepare(isTooLarge ? TOO_LARGE_TO_SEND : text, [["DEL", key]]);
  // A store that answers is asked again at once, since the process may be frozen as soon as it has answered.
  const last = first.status === "unknown" ? first : await holder.deliver(retry);
  if (last.status !== "applied") holder.insistOn(retry, last.error);
}
