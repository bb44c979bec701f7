import type { ReplicaStatus } from "../base/events.js";
import { emitter } from "../base/events.js";
import { check, checkNames, duration } from "../base/options.js";
import { isText } from "../base/text.js";
import { Store } from "../store/store.js";
import { TRANSPORT, type Transport } from "../store/transport.js";
import { overRest } from "../store/upstash.js";
import { DEFAULTS, type Defaults, resolveSettings } from "./settings.js";
import type { LocksOptions } from "./types.js";
import { Lines } from "./wait/lines.js";

/** What all calls of one `locks` share. */
export interface Context {
  store: Store;
  lines: Lines;
  defaults: Defaults;
  onEvent: LocksOptions["onEvent"];
}

function toTransport(redis: LocksOptions["redis"]): Transport {
  const expected =
    "an @upstash/redis client, or overTcp(client) from lockstile/tcp for ioredis and node-redis";
  check(redis && typeof redis === "object", "redis", expected);
  if (TRANSPORT in redis) return redis;
  // TCP clients have an `exec` too, which means something else.
  check(typeof redis.exec === "function" && !("sendCommand" in redis), "redis", expected);
  return overRest(redis);
}

/** Checks the options of `createLocks`. */
export function createContext(options: LocksOptions): Context {
  checkNames(options, ["redis", "prefix", "ttl", "wait", "timeout", "replicas", "allowEviction", "onEvent"]);
  const { redis, prefix = "lockstile", replicas, allowEviction, onEvent } = options;
  const transport = toTransport(redis);
  check(prefix && isText(prefix), "prefix", "a non-empty string");
  check(!onEvent || typeof onEvent === "function", "onEvent", "a function");
  check(
    replicas === undefined || (Number.isSafeInteger(replicas) && replicas >= 0),
    "replicas",
    "a whole number from 0",
  );
  check(allowEviction === undefined || typeof allowEviction === "boolean", "allowEviction", "true or false");
  const { ttl, wait } = resolveSettings({ ttl: options.ttl, wait: options.wait });
  const timeout = duration("timeout", options.timeout ?? DEFAULTS.timeout, 1);

  const emit = emitter(onEvent, [], "");
  const onReplicas = (status: ReplicaStatus): void => emit({ type: "replicas", status });
  const store = new Store(transport, { prefix, timeout, replicas, allowEviction, onReplicas });
  return { store, lines: new Lines(), defaults: { ttl, wait, timeout }, onEvent };
}
