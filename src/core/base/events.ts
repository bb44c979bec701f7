import type { LockEventDetail, LocksOptions } from "../lock/types.js";
import type { Segments } from "./key-types.js";
import { showKeys, toKey } from "./keys.js";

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
export function emitter(onEvent: LocksOptions["onEvent"], paths: readonly Segments[], label: string): Emit {
  if (!onEvent) return (detail) => logFailure(paths, detail);
  // Async, so that a listener that throws and one that rejects are both caught.
  const notify = async (detail: LockEventDetail): Promise<unknown> =>
    onEvent({ ...detail, keys: paths.map(toKey), label });
  return (detail) => void notify(detail).catch(() => {});
}
