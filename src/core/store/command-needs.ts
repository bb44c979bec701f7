// What the usual write commands need of their key in order to succeed, given sound arguments.

export type Need =
  /** It succeeds whatever the key holds, and `leaves` the key gone, as a string, or of the type that it had. */
  | { leaves: "nothing" | "string" | "same" }
  /** The key must be missing or of this type. It `sets` these fields, or adds to the `number` in one. */
  | { type: string; sets?: readonly string[]; number?: { kind: "integer" | "float"; field: string } };

/** The field that stands for the whole of a string. */
const WHOLE_STRING = "";

// All are short enough that no commit can add its way to an overflow.
const INTEGER = /^(0|-?[1-9]\d{0,11})$/;
const POSITIVE = /^[1-9]\d{0,12}$/;
const FLOAT = /^-?\d{1,16}(\.\d{1,20})?$/;
const SET_OPTIONS =
  /^((NX|XX)( |$))?((EX|PX|EXAT|PXAT) [1-9]\d{0,12}|KEEPTTL)?$|^(EX|PX|EXAT|PXAT) [1-9]\d{0,12} (NX|XX)$/i;
const ANY = /^/;

type Args = readonly string[];
/** Gets the words after the key. Returns nothing if they may be at fault themselves. */
type Rule = (args: Args) => Need | false;

const are = (args: Args, ...patterns: RegExp[]): boolean =>
  args.length === patterns.length && patterns.every((pattern, index) => pattern.test(args[index] as string));
const arePairs = (args: Args): boolean => args.length > 0 && args.length % 2 === 0;
const firstOfPairs = (args: Args): Args => args.filter((_, index) => index % 2 === 0);
const areWords = (args: Args): boolean => args.every((word) => /^\w+$/.test(word));

function areScoredMembers(args: Args): boolean {
  const pairs = /^(NX|XX|GT|LT|CH)$/i.test(args[0] ?? "") ? args.slice(1) : args;
  return arePairs(pairs) && firstOfPairs(pairs).every((score) => FLOAT.test(score));
}

function isNewStreamEntry(args: Args): boolean {
  const idAt = args.indexOf("*");
  const options = args.slice(0, idAt);
  const isCapped = are(options, /^MAXLEN$/i, POSITIVE) || are(options, /^MAXLEN$/i, /^[~=]$/, POSITIVE);
  return (idAt === 0 || (idAt > 0 && isCapped)) && arePairs(args.slice(idAt + 1));
}

const typed =
  (type: string, isSound: (args: Args) => boolean): Rule =>
  (args) =>
    isSound(args) && { type };
const adds =
  (kind: "integer" | "float", ...patterns: RegExp[]): Rule =>
  (args) =>
    are(args, ...patterns) && { type: "string", number: { kind, field: WHOLE_STRING } };
const addsToField =
  (kind: "integer" | "float", amount: RegExp): Rule =>
  (args) =>
    are(args, ANY, amount) && { type: "hash", number: { kind, field: args[0] as string } };
const some = (args: Args): boolean => args.length > 0;

const RULES: [names: string, rule: Rule][] = [
  [
    "SET",
    ([value, ...rest]) =>
      value !== undefined && areWords(rest) && SET_OPTIONS.test(rest.join(" ")) && { leaves: "string" },
  ],
  ["SETNX", (args) => are(args, ANY) && { leaves: "string" }],
  ["SETEX PSETEX", (args) => are(args, POSITIVE, ANY) && { leaves: "string" }],
  ["MSET", (args) => args.length % 2 === 1 && { leaves: "string" }],
  ["DEL UNLINK", () => ({ leaves: "nothing" })],
  ["EXPIRE PEXPIRE EXPIREAT PEXPIREAT", (args) => are(args, POSITIVE) && { leaves: "same" }],
  ["PERSIST", (args) => are(args) && { leaves: "same" }],
  ["PUBLISH", (args) => are(args, ANY) && { leaves: "same" }],
  ["APPEND", (args) => are(args, ANY) && { type: "string", sets: [WHOLE_STRING] }],
  ["INCR DECR", adds("integer")],
  ["INCRBY DECRBY", adds("integer", INTEGER)],
  ["INCRBYFLOAT", adds("float", FLOAT)],
  ["HSET HMSET", (args) => arePairs(args) && { type: "hash", sets: firstOfPairs(args) }],
  ["HSETNX", (args) => are(args, ANY, ANY) && { type: "hash", sets: firstOfPairs(args) }],
  ["HDEL", typed("hash", some)],
  ["HINCRBY", addsToField("integer", INTEGER)],
  ["HINCRBYFLOAT", addsToField("float", FLOAT)],
  ["LPUSH RPUSH LPUSHX RPUSHX", typed("list", some)],
  ["LPOP RPOP", typed("list", (args) => are(args) || are(args, POSITIVE))],
  ["LTRIM", typed("list", (args) => are(args, INTEGER, INTEGER))],
  ["LREM", typed("list", (args) => are(args, INTEGER, ANY))],
  ["SADD SREM", typed("set", some)],
  ["ZADD", typed("zset", areScoredMembers)],
  ["ZINCRBY", typed("zset", (args) => are(args, FLOAT, ANY))],
  ["ZREM", typed("zset", some)],
  ["ZREMRANGEBYRANK", typed("zset", (args) => are(args, INTEGER, INTEGER))],
  ["XADD", typed("stream", isNewStreamEntry)],
];

const BY_NAME = new Map(
  RULES.flatMap(([names, rule]) => names.split(" ").map((name) => [name, rule] as const)),
);

/** Returns nothing for a command that could fail in some other way. */
export function needOf([name = "", key, ...args]: readonly string[]): Need | undefined {
  return (key !== undefined && BY_NAME.get(name.toUpperCase())?.(args)) || undefined;
}
