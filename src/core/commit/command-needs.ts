// What the usual write commands need of their keys in order to succeed, and what they leave there.
import {
  ANY,
  type Args,
  are,
  areCombineOptions,
  areExpireFlags,
  areFieldSetOptions,
  areGetExOptions,
  arePairs,
  arePlaces,
  areScoredMembers,
  areSetOptions,
  areSome,
  areStreamIds,
  areTrimOptions,
  FLOAT,
  firstOfPairs,
  has,
  INTEGER,
  type IsSound,
  isCountIfAny,
  isFieldTime,
  isNewStreamEntry,
  LEX_BOUND,
  OFFSET,
  POSITIVE,
  SCORE_BOUND,
  splitAtFields,
} from "./command-arguments.js";

/** What a string or a hash's field must hold for a command to add to it. */
export type Content = "integer" | "float" | "hyperloglog";

/** One command's use of one key. */
export interface Need {
  key: string;
  /** The key must be missing or of this type. */
  type?: string;
  /** Except that the command may never look, as when it has nothing to move there. */
  mayIgnoreType?: boolean;
  addsTo?: { field: string; content: Content };
  /** The key must exist, and a list must have an item at `index`. */
  finds?: { index?: string };
  /** Redis 6.2 does not know its options. */
  hasExpireFlags?: boolean;
  /** Older servers lack the command. With a missing key after the name, these words try it and change nothing. */
  trial?: readonly string[];

  /** "fills" leaves a key that exists. Only "shrinks" may take anything away. */
  effect: "fills" | "keeps" | "shrinks";
  /** The fields that get any text. */
  sets?: readonly string[];
  /** What was there is gone. The key is now missing or of this type, which may be "nothing" or "any". */
  becomes?: string;
}

/** The field that stands for the whole of a string. */
const WHOLE = "";
const SIDE = /^(LEFT|RIGHT)$/i;
const NEW_TEXT = { becomes: "string", sets: [WHOLE] };

/** Gets the words after the command's name. Returns false if they may be at fault themselves. */
type Rule = (key: string, args: Args) => Need[] | false;

const oneKey =
  (isSound: IsSound, need: Omit<Need, "key">): Rule =>
  (key, args) =>
    isSound(args) && [{ key, ...need }];
const typed = (type: string, effect: Need["effect"], isSound: IsSound): Rule =>
  oneKey(isSound, { type, effect });
const editsText = (effect: Need["effect"], isSound: IsSound): Rule =>
  oneKey(isSound, { type: "string", effect, sets: [WHOLE] });
const adds = (content: Content, isSound: IsSound): Rule =>
  oneKey(isSound, { type: "string", effect: "fills", addsTo: { field: WHOLE, content } });
const addsToField =
  (content: Content, amount: RegExp): Rule =>
  (key, args) =>
    are(ANY, amount)(args) && [
      { key, type: "hash", effect: "fills", addsTo: { field: args[0] as string, content } },
    ];
const setsFields =
  (isSound: IsSound): Rule =>
  (key, args) =>
    isSound(args) && [{ key, type: "hash", effect: "fills", sets: firstOfPairs(args) }];
const setsAll =
  (need: Omit<Need, "key">): Rule =>
  (key, args) =>
    arePairs([key, ...args]) && firstOfPairs([key, ...args]).map((key) => ({ key, ...need }));
const moves =
  (type: string, isSound: IsSound): Rule =>
  (key, args) =>
    isSound(args) && [
      { key, type, effect: "shrinks" },
      { key: args[0] as string, type, mayIgnoreType: true, effect: "keeps" },
    ];
const renames =
  (sourceBecomes: string): Rule =>
  (key, args) =>
    are(ANY)(args) && [
      { key, finds: {}, effect: "shrinks", becomes: sourceBecomes },
      { key: args[0] as string, effect: "fills", becomes: "any" },
    ];

const combines = (type: string, target: string, sources: Args): Need[] => [
  ...sources.map((key): Need => ({ key, type, mayIgnoreType: true, effect: "keeps" })),
  // Redis replaces a target of another type, but the embedded engine refuses it.
  { key: target, type, mayIgnoreType: true, effect: "shrinks", becomes: type },
];

const set: Rule = (key, [value, ...options]) =>
  value !== undefined &&
  areSetOptions(options) && [
    {
      key,
      ...NEW_TEXT,
      ...(has(options, /^(NX|XX)$/i) && { becomes: "any" }),
      ...(has(options, /^GET$/i) && { type: "string" }),
      effect: has(options, /^(XX|EXAT|PXAT)$/i) ? "shrinks" : "fills",
    },
  ];

const expires =
  (isRelative: boolean): Rule =>
  (key, [time = "", ...flags]) =>
    (POSITIVE.test(time) || INTEGER.test(time)) &&
    (!flags.length || areExpireFlags(flags)) && [
      {
        key,
        hasExpireFlags: flags.length > 0,
        effect: isRelative && POSITIVE.test(time) ? "keeps" : "shrinks",
      },
    ];

const ONE_FIELD = ["FIELDS", "1", "f"];

/** For a command that ends in `FIELDS <count>` and then `step` words for each field. */
const namesFields = (
  name: string,
  areOptions: IsSound,
  trial: readonly string[],
  step = 1,
): [string, Rule] => [
  name,
  (key, args) => {
    const { options = [], count = "", rest = [] } = splitAtFields(args) ?? {};
    const isSound = POSITIVE.test(count) && rest.length === step * Number(count) && areOptions(options);
    const sets = step === 2 ? firstOfPairs(rest) : [];
    return isSound && [{ key, type: "hash", effect: "shrinks", sets, trial: [name, ...trial] }];
  },
];

const isTimeAndFlag =
  (isInSeconds: boolean): IsSound =>
  ([time = "", ...flags]) =>
    isFieldTime(time, isInSeconds) && (!flags.length || are(/^(NX|XX|GT|LT)$/i)(flags));

const withFieldTimes =
  (areOptions: IsSound): IsSound =>
  (options) =>
    areOptions(options) &&
    options.every(
      (word, at) => !/^[EP]X(AT)?$/i.test(word) || isFieldTime(options[at + 1] ?? "", /^E/i.test(word)),
    );

const RULES: [names: string, rule: Rule][] = [
  [
    "DEL UNLINK",
    (key, args) => [key, ...args].map((key) => ({ key, effect: "shrinks", becomes: "nothing" })),
  ],
  ["EXPIRE PEXPIRE", expires(true)],
  ["EXPIREAT PEXPIREAT", expires(false)],
  ["PERSIST", oneKey(are(), { effect: "keeps" })],
  ["RENAME", renames("nothing")],
  ["RENAMENX", renames("any")],
  [
    "COPY",
    (key, [target, ...options]) =>
      target !== undefined &&
      target !== key &&
      (!options.length || are(/^REPLACE$/i)(options)) && [
        { key, effect: "keeps" },
        { key: target, effect: "keeps", becomes: "any" },
      ],
  ],
  ["PUBLISH", (_, args) => are(ANY)(args) && []],

  ["SET", set],
  ["SETNX", oneKey(are(ANY), { effect: "fills", becomes: "any" })],
  ["SETEX PSETEX", oneKey(are(POSITIVE, ANY), { effect: "fills", ...NEW_TEXT })],
  ["MSET", setsAll({ effect: "fills", ...NEW_TEXT })],
  ["MSETNX", setsAll({ effect: "keeps", becomes: "any" })],
  ["GETSET", editsText("fills", are(ANY))],
  ["GETDEL", oneKey(are(), { type: "string", effect: "shrinks", becomes: "nothing" })],
  ["GETEX", typed("string", "shrinks", areGetExOptions)],
  ["APPEND", editsText("fills", are(ANY))],
  ["SETRANGE", editsText("keeps", are(OFFSET, ANY))],
  ["SETBIT", editsText("fills", are(/^(0|[1-9]\d{0,7})$/, /^[01]$/))],
  ["INCR DECR", adds("integer", are())],
  ["INCRBY DECRBY", adds("integer", are(INTEGER))],
  ["INCRBYFLOAT", adds("float", are(FLOAT))],
  ["PFADD", adds("hyperloglog", () => true)],

  ["HSET HMSET", setsFields(arePairs)],
  ["HSETNX", setsFields(are(ANY, ANY))],
  ["HDEL", typed("hash", "shrinks", areSome)],
  ["HINCRBY", addsToField("integer", INTEGER)],
  ["HINCRBYFLOAT", addsToField("float", FLOAT)],
  namesFields("HEXPIRE", isTimeAndFlag(true), ["1", ...ONE_FIELD]),
  namesFields("HPEXPIRE", isTimeAndFlag(false), ["1", ...ONE_FIELD]),
  namesFields("HEXPIREAT", isTimeAndFlag(true), ["1", ...ONE_FIELD]),
  namesFields("HPEXPIREAT", isTimeAndFlag(false), ["1", ...ONE_FIELD]),
  namesFields("HPERSIST", are(), ONE_FIELD),
  namesFields("HGETDEL", are(), ONE_FIELD),
  namesFields("HGETEX", withFieldTimes(areGetExOptions), ONE_FIELD),
  namesFields("HSETEX", withFieldTimes(areFieldSetOptions), ["FXX", ...ONE_FIELD, "v"], 2),

  ["LPUSH RPUSH", typed("list", "fills", areSome)],
  ["LPUSHX RPUSHX", typed("list", "keeps", areSome)],
  ["LINSERT", typed("list", "keeps", are(/^(BEFORE|AFTER)$/i, ANY, ANY))],
  [
    "LSET",
    (key, args) =>
      are(INTEGER, ANY)(args) && [
        { key, type: "list", finds: { index: args[0] as string }, effect: "fills" },
      ],
  ],
  ["LPOP RPOP", typed("list", "shrinks", isCountIfAny)],
  ["LTRIM", typed("list", "shrinks", are(INTEGER, INTEGER))],
  ["LREM", typed("list", "shrinks", are(INTEGER, ANY))],
  ["LMOVE", moves("list", are(ANY, SIDE, SIDE))],
  ["RPOPLPUSH", moves("list", are(ANY))],

  ["SADD", typed("set", "fills", areSome)],
  ["SREM", typed("set", "shrinks", areSome)],
  ["SPOP", typed("set", "shrinks", isCountIfAny)],
  ["SMOVE", moves("set", are(ANY, ANY))],
  ["SUNIONSTORE SINTERSTORE SDIFFSTORE", (key, args) => areSome(args) && combines("set", key, args)],

  [
    "ZADD",
    (key, args) =>
      areScoredMembers(args) && [{ key, type: "zset", effect: has(args, /^XX$/i) ? "keeps" : "fills" }],
  ],
  ["GEOADD", typed("zset", "keeps", arePlaces)],
  ["ZINCRBY", typed("zset", "fills", are(FLOAT, ANY))],
  ["ZREM", typed("zset", "shrinks", areSome)],
  ["ZPOPMIN ZPOPMAX", typed("zset", "shrinks", isCountIfAny)],
  ["ZREMRANGEBYRANK", typed("zset", "shrinks", are(INTEGER, INTEGER))],
  ["ZREMRANGEBYSCORE", typed("zset", "shrinks", are(SCORE_BOUND, SCORE_BOUND))],
  ["ZREMRANGEBYLEX", typed("zset", "shrinks", are(LEX_BOUND, LEX_BOUND))],
  [
    "ZUNIONSTORE ZINTERSTORE",
    (key, [count = "", ...rest]) =>
      POSITIVE.test(count) &&
      Number(count) <= rest.length &&
      areCombineOptions(rest.slice(Number(count))) &&
      combines("zset", key, rest.slice(0, Number(count))),
  ],

  ["XADD", typed("stream", "keeps", isNewStreamEntry)],
  ["XTRIM", typed("stream", "keeps", areTrimOptions)],
  ["XDEL", typed("stream", "keeps", areStreamIds)],
  ["XACK", typed("stream", "keeps", ([_group, ...ids]) => areStreamIds(ids))],
];

const BY_NAME = new Map(
  RULES.flatMap(([names, rule]) => names.split(" ").map((name) => [name, rule] as const)),
);

/** Returns nothing for a command that could fail in some other way. */
export function needsOf([name = "", key, ...args]: readonly string[]): Need[] | undefined {
  return (key !== undefined && BY_NAME.get(name.toUpperCase())?.(key, args)) || undefined;
}
