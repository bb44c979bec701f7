import { isRefusal, withoutSecrets } from "../core/store/refusals.js";
import type { Failure } from "../core/store/transport.js";
import type { Driver } from "./driver.js";

const CLUSTER_ERROR = /^(CROSSSLOT|MOVED)\b/;

export function explain(error: unknown, driver: Driver): Failure {
  // A socket's error has the server's address in its message, but not in its code.
  const { code, message = error, constructor: kind } = Object(error) as NodeJS.ErrnoException;
  // Some errors of node-redis 5 have no message, and only their class says what happened.
  const reason = withoutSecrets(String(code ?? message)) || kind.name;
  if (isRefusal(reason)) return { reason, final: true };
  if (driver.isClosed()) return { reason: "the Redis client is closed, or was never connected", final: true };
  if (!driver.isCluster && CLUSTER_ERROR.test(reason)) {
    return {
      reason: "this is a Redis Cluster: use a cluster client, and a hash tag in the prefix",
      final: true,
    };
  }
  return { reason, final: false };
}
