import { isLockError } from "../../core/base/errors.js";
import type { Segments } from "../../core/base/key-types.js";
import { toSegments } from "../../core/base/keys.js";

/** Remembers what records have waited for in vain, so that the rest of their batch does not wait for it again. */
export class Refusals {
  readonly #blocked: { path: Segments; error: unknown }[] = [];

  add(paths: Segments[], error: unknown): void {
    for (const path of pathsInTheWay(paths, error)) this.#blocked.push({ path, error });
  }

  throwIfBlocked(paths: Segments[]): void {
    const refusal = this.#blocked.find((blocked) => paths.some((path) => overlap(path, blocked.path)));
    if (refusal) throw refusal.error;
  }
}

function pathsInTheWay(paths: Segments[], error: unknown): Segments[] {
  // The other keys of a busy record may well be free.
  if (isLockError(error, "LOCK_BUSY")) return error.blockedBy ? [toSegments(error.blockedBy.key)] : paths;
  return isLockError(error, "LOCK_UNAVAILABLE") ? paths : [];
}

/** Whether they are the same path, or one is an ancestor of the other. */
function overlap(one: Segments, other: Segments): boolean {
  return one.every((segment, depth) => depth >= other.length || segment === other[depth]);
}
