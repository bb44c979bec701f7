import { isRefusal, withoutSecrets } from "../core/store/refusals.js";
import type { Failure } from "../core/store/transport.js";
import type { Driver } from "./driver.js";

export const CLOSED = "the Redis client is closed, or was never connected";

const CLUSTER_ERROR = /^(CROSSSLOT|MOVED)\b/;
/** A script names keys that do not exist yet, and neither node runs it until the whole slot has moved. */
const SLOT_IS_MOVING = /^(TRYAGAIN|ASK)\b/;

export function explain(error: unknown, driver: Driver): Failure {
  // A socket's error has the server's address in its message, but not in its code.
  const { code, message = error, constructor: kind } = Object(error) as NodeJS.ErrnoException;
  // Some errors of node-redis 5 have no message, and only their class says what happened.
  const reason = withoutSecrets(String(code ?? message)) || kind.name;
  if (isRefusal(reason)) return { reason, final: true };
  if (driver.isClosed()) return { reason: CLOSED, final: true };
  if (!driver.cluster && CLUSTER_ERROR.test(reason)) {
    return {
      reason: "this is a Redis Cluster: use a cluster client",
      final: true,
    };
  }
  if (SLOT_IS_MOVING.test(reason)) {
    return { reason: "the lock's slot is being moved to another node of the cluster", final: false };
  }
  return { reason, final: false };
}
