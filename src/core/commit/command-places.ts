// Which keys and hash fields a Redis command changes.
import type { Place } from "../base/places.js";
import { type Args, firstOfPairs, has, POSITIVE, splitAtFields } from "./command-arguments.js";
import { keysOf } from "./command-keys.js";

export interface Reach {
  places: Place[];
  /** It replaces or deletes them, whatever they hold. */
  overwrites: boolean;
  /** It writes only those that are missing. */
  onlyFillsGaps: boolean;
  /** It cannot empty a hash, which would lose its expiry with its last field. */
  onlyAddsFields: boolean;
  /** The keys among them that it copies from, and leaves as they are. */
  sources: readonly string[];
  /** It changes only when they expire: "later" if that is sure to be in the future, and otherwise "anyTime". */
  onlyExpiry?: "later" | "anyTime";
}

type FindFields = (args: Args) => Args | undefined;

const afterFields: FindFields = (args) => splitAtFields(args)?.rest;

const FIELD_RULES: [names: string, find: FindFields][] = [
  ["HSET HMSET", firstOfPairs],
  ["HSETNX HINCRBY HINCRBYFLOAT", (args) => args.slice(0, 1)],
  ["HDEL", (args) => args],
  ["HEXPIRE HPEXPIRE HEXPIREAT HPEXPIREAT HPERSIST HGETEX HGETDEL", afterFields],
  ["HSETEX", (args) => firstOfPairs(afterFields(args) ?? [])],
];

const FIND_FIELDS = new Map(
  FIELD_RULES.flatMap(([names, find]) => names.split(" ").map((name) => [name, find] as const)),
);

const OVERWRITES = /^(SET|HSETEX|SETEX|PSETEX|GETSET|MSET|MSETEX|HSET|HMSET|DEL|UNLINK|GETDEL|HDEL|HGETDEL)$/;

function onlyFillsGaps(name: string, args: Args): boolean {
  if (name === "SET") return has(args.slice(1), /^NX$/i);
  if (name === "HSETEX") return has(splitAtFields(args)?.options ?? [], /^FNX$/i);
  return /^[MH]?SETNX$/.test(name);
}

/** Of the commands that take strings or hashes as their sources. */
function sourcesOf(name: string, keys: readonly string[]): readonly string[] {
  if (name === "COPY") return keys.slice(0, 1);
  return /^(BITOP|PFMERGE)$/.test(name) ? keys.filter((key) => key !== keys[0]) : [];
}

function onlyExpiry(name: string, [time = ""]: Args): Pick<Reach, "onlyExpiry"> {
  if (/^H?PERSIST$/.test(name)) return { onlyExpiry: "later" };
  if (/^H?P?EXPIREAT$/.test(name)) return { onlyExpiry: "anyTime" };
  // A time that is not positive deletes.
  return /^H?P?EXPIRE$/.test(name) && POSITIVE.test(time) ? { onlyExpiry: "later" } : {};
}

/** A command that is not known to name fields reaches all of each key that it names. */
export function reachOf(words: readonly string[]): Reach {
  const [given = "", key = "", ...args] = words;
  const name = given.toUpperCase();
  const fields = FIND_FIELDS.get(name)?.(args);
  return {
    places: fields?.length ? fields.map((field) => ({ key, field })) : keysOf(words).map((key) => ({ key })),
    overwrites: OVERWRITES.test(name) && !onlyFillsGaps(name, args),
    onlyFillsGaps: onlyFillsGaps(name, args),
    onlyAddsFields: /^(HM?SET|HSETNX|HINCRBY|HINCRBYFLOAT)$/.test(name),
    sources: sourcesOf(name, keysOf(words)),
    ...onlyExpiry(name, args),
  };
}
