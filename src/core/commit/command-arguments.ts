// Which arguments Redis is sure to accept. Whatever is in doubt counts as unsound, which costs only a copy.

export type Args = readonly string[];
export type IsSound = (args: Args) => boolean;

export const ANY = /^/;
// These three are short enough that no commit can add its way to an overflow.
export const INTEGER = /^(0|-?[1-9]\d{0,11})$/;
export const POSITIVE = /^[1-9]\d{0,12}$/;
export const FLOAT = /^-?\d{1,16}(\.\d{1,20})?$/;
/** It cannot make a string longer than Upstash stores. */
export const OFFSET = /^(0|[1-9]\d{0,6})$/;
export const STREAM_ID = /^\d{1,18}(-\d{1,18})?$/;
export const LEX_BOUND = /^([-+]$|[[(])/;

const SCORE_TEXT = String.raw`[+-]?(inf|\d{1,21}(\.\d{1,24})?(e[+-]?\d{1,2})?)`;
const SCORE = new RegExp(`^${SCORE_TEXT}$`, "i");
export const SCORE_BOUND = new RegExp(`^\\(?${SCORE_TEXT}$`, "i");

const EXPIRY = String.raw`(EX|PX|EXAT|PXAT) [1-9]\d{0,12}`;
const SET_EXPIRY = `(${EXPIRY}|KEEPTTL)`;
const TRIM = String.raw`(MAXLEN ([~=] )?(0|[1-9]\d{0,12})|MINID ([~=] )?\d{1,18}(-\d{1,18})?)`;

export const are =
  (...patterns: RegExp[]): IsSound =>
  (args) =>
    args.length === patterns.length && patterns.every((pattern, at) => pattern.test(args[at] as string));

/** For options: the words, joined by spaces, match the pattern. */
function spell(pattern: string): IsSound {
  const whole = new RegExp(`^(${pattern})$`, "i");
  return (args) => args.every((word) => /^\S+$/.test(word)) && whole.test(args.join(" "));
}

export const areSome: IsSound = (args) => args.length > 0;
export const arePairs: IsSound = (args) => args.length > 0 && args.length % 2 === 0;
export const firstOfPairs = (args: Args): Args => args.filter((_, index) => index % 2 === 0);
export const areStreamIds: IsSound = (args) => areSome(args) && args.every((id) => STREAM_ID.test(id));
export const isCountIfAny: IsSound = (args) => !args.length || are(POSITIVE)(args);
export const has = (args: Args, pattern: RegExp): boolean => args.some((word) => pattern.test(word));

/** Redis 6.2 refuses GET together with NX. */
export const areSetOptions = spell(`|(NX|XX|GET)( ${SET_EXPIRY})?|${SET_EXPIRY}( (NX|XX|GET))?`);
export const areGetExOptions = spell(`|${EXPIRY}|PERSIST`);
export const areTrimOptions = spell(TRIM);
export const areExpireFlags = spell("NX|XX|GT|LT|XX (GT|LT)|(GT|LT) XX");
export const areCombineOptions = spell("|AGGREGATE (SUM|MIN|MAX)");

export const areFieldSetOptions = spell(`|(FNX|FXX)( ${SET_EXPIRY})?|${SET_EXPIRY}( (FNX|FXX))?`);

/** For the commands that end in `FIELDS <count> ...`. */
export function splitAtFields(args: Args): { options: Args; count: string; rest: Args } | undefined {
  const at = args.findIndex((word) => word.toUpperCase() === "FIELDS");
  return at < 0
    ? undefined
    : { options: args.slice(0, at), count: args[at + 1] ?? "", rest: args.slice(at + 2) };
}

/** A field's expiry must stay below 2^46 ms, where a key's may be far later. */
export function isFieldTime(time: string, isInSeconds: boolean): boolean {
  return /^(0|[1-9]\d*)$/.test(time) && time.length <= (isInSeconds ? 10 : 13);
}

const areAddOptions = spell(`|NOMKSTREAM|(NOMKSTREAM )?${TRIM}`);

export function isNewStreamEntry(args: Args): boolean {
  const idAt = args.indexOf("*");
  return idAt >= 0 && areAddOptions(args.slice(0, idAt)) && arePairs(args.slice(idAt + 1));
}

function splitFlags(args: Args, flag: RegExp): { flags: Set<string>; rest: Args } {
  const count = args.findIndex((word) => !flag.test(word));
  const flags = new Set(args.slice(0, count).map((word) => word.toUpperCase()));
  return { flags, rest: count < 0 ? [] : args.slice(count) };
}

const atMostOneOf = (flags: Set<string>, ...names: string[]): boolean =>
  names.filter((name) => flags.has(name)).length < 2;

export function areScoredMembers(args: Args): boolean {
  const { flags, rest } = splitFlags(args, /^(NX|XX|GT|LT|CH|INCR)$/i);
  if (!atMostOneOf(flags, "NX", "XX") || !atMostOneOf(flags, "NX", "GT", "LT")) return false;
  // Infinities can add up to no number.
  if (flags.has("INCR")) return are(FLOAT, ANY)(rest);
  return arePairs(rest) && firstOfPairs(rest).every((score) => SCORE.test(score));
}

/** Of longitude and latitude, in degrees. */
const MOST_DEGREES = [180, 85.05];

export function arePlaces(args: Args): boolean {
  const { flags, rest } = splitFlags(args, /^(NX|XX|CH)$/i);
  const isOnMap = (word: string, index: number): boolean => {
    const most = MOST_DEGREES[index % 3];
    return most === undefined || (FLOAT.test(word) && Math.abs(Number(word)) <= most);
  };
  return atMostOneOf(flags, "NX", "XX") && areSome(rest) && rest.length % 3 === 0 && rest.every(isOnMap);
}
