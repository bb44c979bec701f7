import type { LockCommitError, LockError, LockLostError, LockUnavailableError } from "./errors.js";
import type { Path, Segments } from "./key-types.js";
import { showKeys, toKey } from "./keys.js";
import type { Blocker } from "./lock-state.js";

/** An adapter's call is a `"run"` or a `"once"`. */
export type CallName =
  | ("run" | "acquire" | "tryAcquire" | "adopt" | "once" | "forget" | "batch" | "transaction")
  | `reservation.${"take" | "run" | "extend" | "release"}`
  | ("inspect" | "list" | "forceRelease");

/** `"failed"` is a throw of the work or an answer of 500 or more, and `"declined"` a 4xx under `once` or in a batch. */
export type CallOutcome =
  | ("ok" | "replayed" | "declined" | "cancelled" | "busy" | "expired" | "mismatch" | "badKey")
  | ("failed" | "unavailable" | "lost" | "commitFailed" | "batchFailed" | "resultMissing");

/** `waited`, `held` and `duration` are milliseconds. */
export type LockEventDetail =
  | { type: "ended"; call: CallName; outcome: CallOutcome; duration: number; error?: unknown; size?: number }
  | { type: "commitFailed"; token: number; error: LockCommitError }
  | { type: "replicas"; status: ReplicaStatus }
  | { type: "acquired"; token: number; waited: number; requests: number }
  | { type: "busy"; waited: number; requests: number; blockedBy: Blocker | undefined }
  | { type: "unavailable"; error: LockUnavailableError }
  | { type: "renewed"; token: number }
  | { type: "renewFailed"; token: number; error: LockUnavailableError }
  | { type: "lost"; token: number; error: LockLostError }
  | { type: "released"; token: number; held: number }
  | { type: "releaseFailed"; token: number; error: LockError };

export type LockEvent = LockEventDetail & { keys: readonly (string | Path)[]; label: string };

/**
 * "confirming": a reply counts once a replica has it. "none": the database has no replica. "stalled": its replica has
 * stopped confirming, and calls are held back. "gone": they go on without it.
 */
export type ReplicaStatus = "confirming" | "none" | "stalled" | "gone";

export type OnEvent = ((event: LockEvent) => unknown) | undefined;

export type Emit = (detail: LockEventDetail) => void;

/** These reach no caller, so without a listener they would go unseen. */
function logFailure(paths: readonly Segments[], detail: LockEventDetail): void {
  if (detail.type === "replicas" && detail.status === "gone") {
    console.error(
      "Lockstile goes on without a replica. Until one is back, a failover can lose locks and commits",
    );
  }
  if (detail.type !== "releaseFailed" && detail.type !== "renewFailed") return;
  const verb = detail.type === "releaseFailed" ? "release" : "renew";
  console.error("Lockstile could not %s the lock %s:", verb, showKeys(paths), detail.error);
}

/** Returns the function that reports one call's events. It never throws. */
export function emitter(onEvent: OnEvent, paths: readonly Segments[], label: string): Emit {
  if (!onEvent) return (detail) => logFailure(paths, detail);
  // Async, so that a listener that throws and one that rejects are both caught.
  const notify = async (detail: LockEventDetail): Promise<unknown> =>
    onEvent({ ...detail, keys: paths.map(toKey), label });
  return (detail) => void notify(detail).catch(() => {});
}
