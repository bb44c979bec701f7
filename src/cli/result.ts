import { toSegments } from "../core/base/keys.js";
import type { ForgetOptions, Path } from "../index.js";
import { EXIT, type ExitCode } from "./exit.js";
import { showDuration, showKey } from "./format.js";
import { lookAtRequest, type RequestState } from "./request-state.js";
import type { Target } from "./target.js";
import type { Terminal } from "./terminal.js";

export interface ResultRequest extends ForgetOptions {
  key: string | Path;
  forget: boolean;
}

const MEANINGS: Record<RequestState["state"], string> = {
  begun: "has begun, and has no result. Its work is running, or has failed and runs again for a repeat.",
  committed: "has committed, and has no result. Unless its work still ends with one, repeats get an error.",
  answered: "has a result, which repeats get.",
  unstorable: "has run, and its result could not be stored. Repeats get an error.",
};

/** Never prints the result itself, which may hold a customer's data. */
export async function result(
  { locks, store, where }: Target,
  { key, name, caller, forget }: ResultRequest,
  terminal: Terminal,
): Promise<ExitCode> {
  const found = await lookAtRequest(store, key, { name, caller });
  const forgotten = forget && found !== undefined && (await locks.forget(key, { name, caller }));
  const lines = found
    ? [
        `The request ${showKey(key)} ${MEANINGS[found.state]}`,
        `Attempt ${found.attempt}, remembered for another ${showDuration(found.timeLeft)}.`,
      ]
    : [
        `No request ${showKey(key)} is known ${where}.`,
        "One that was made with a name or a caller is found only with the same --name and --caller.",
      ];
  if (forgotten) lines.push(`It is now forgotten ${where}. A repeat runs its work again.`);
  terminal.result({ id: toSegments(key), ...(found ?? { state: "unknown" }), forgotten }, lines);
  return found ? EXIT.done : EXIT.no;
}
