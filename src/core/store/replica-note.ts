// A key that says that a replica has confirmed here. A process that has just started cannot tell a slow replica from
// none in the time that it may spend, and a flash sale starts after a quiet hour.
import { randomId } from "../base/text.js";
import type { Words } from "./transport.js";

const DAY = 86_400_000;
const LASTS = 28 * DAY;
/** Longer than a process that can hear the replica needs to write the note again. */
const LASTS_IN_DOUBT = 6000;

/** Returns the time that is left. It writes in either case, since a WAIT that follows no write proves nothing. */
const SHORTEN = `local left = math.min(redis.call("PTTL", KEYS[1]), tonumber(ARGV[1]))
if left <= 0 then redis.call("DEL", KEYS[1]) redis.call("SET", KEYS[1], "") end
redis.call("PEXPIRE", KEYS[1], string.format("%.0f", left))
return left`;

const shorten = (key: string, ms: number): Words => ["EVAL", SHORTEN, "1", key, String(ms), randomId()];

export const noteName = (prefix: string): string => `${prefix}:replicated`;

/** The commands on its key. Each has a nonce, so that a caching `fetch` cannot answer it. */
export const NOTE = {
  write: (key: string): Words => ["SET", key, randomId(), "PX", String(LASTS)],
  remove: (key: string): Words => shorten(key, 0),
  /** A write that changes nothing. */
  touch: (key: string): Words => shorten(key, LASTS),
  /** Lets it lapse unless the replica confirms again, even if no process lives long enough to give the replica up. */
  doubt: (key: string): Words => shorten(key, LASTS_IN_DOUBT),
};

/** These take its PTTL, if that is known. */
export const isThere = (left: number | undefined): boolean => left !== undefined && left > 0;
export const isMissing = (left: number | undefined): boolean => left !== undefined && left <= 0;
export const isInDoubt = (left: unknown): boolean => typeof left === "number" && left <= LASTS_IN_DOUBT;
export const needsWriting = (left: number | undefined): boolean => left !== undefined && left < LASTS - DAY;
