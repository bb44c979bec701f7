// Reads what is stored of one request, without changing it.

import type { Key } from "../core/base/key-types.js";
import { toPaths } from "../core/base/keys.js";
import { withoutMark } from "../core/lock/replies.js";
import { digestId } from "../core/once/identity.js";
import { keysOfRequest } from "../core/once/request.js";
import { openResult } from "../core/once/result.js";
import { request } from "../core/store/request.js";
import { type Store, UNCONFIRMED } from "../core/store/store.js";
import type { ForgetOptions } from "../core/types.js";
import { scripts } from "./lua.generated.js";

export interface RequestState {
  /**
   * `begun`: its work is running, or has failed. `committed`: it has no result, and never runs again.
   * `answered`: it has a result. `unstorable`: it had one that could not be stored.
   */
  state: "begun" | "committed" | "answered" | "unstorable";
  attempt: number;
  /** Milliseconds until it is forgotten. */
  timeLeft: number;
}

function stateOf(progress: string | undefined, result: string | undefined): RequestState["state"] {
  if (result === undefined) return progress === "committed" ? "committed" : "begun";
  try {
    openResult(withoutMark(result));
    return "answered";
  } catch {
    return "unstorable";
  }
}

export async function lookAtRequest(
  store: Store,
  id: Key,
  options: ForgetOptions,
): Promise<RequestState | undefined> {
  const paths = toPaths(id);
  const digest = await digestId(paths, options);
  const preloaded = keysOfRequest(store.layout.homeOf(paths), digest);
  const [status, timeLeft, progress, attempt, result] = await request(store, () =>
    store.run(scripts.lookAtRequest, { preloaded }, UNCONFIRMED),
  );
  if (status === "lost") return undefined;
  return { state: stateOf(progress, result), attempt: Number(attempt), timeLeft: Number(timeLeft) };
}
