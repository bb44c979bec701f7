// Which words of a Redis command are keys. A key that is missed would be neither declared nor restored.

type FindKeys = (args: readonly string[]) => readonly string[];

const none: FindKeys = () => [];
const all: FindKeys = (args) => args;
const first =
  (count: number): FindKeys =>
  (args) =>
    args.slice(0, count);
const every =
  (step: number): FindKeys =>
  (args) =>
    args.filter((_, index) => index % step === 0);
const counted: FindKeys = ([count, ...rest]) => rest.slice(0, Number(count));
const firstAndCounted: FindKeys = (args) => [...args.slice(0, 1), ...counted(args.slice(1))];
const firstAndStored: FindKeys = (args) =>
  args.filter((_, index) => index === 0 || (index > 1 && /^STORE(DIST)?$/i.test(args[index - 1] as string)));

function afterStreams(args: readonly string[]): readonly string[] {
  const rest = args.slice(args.findIndex((word) => word.toUpperCase() === "STREAMS") + 1);
  return rest.slice(0, rest.length / 2);
}

const RULES: [names: string, find: FindKeys][] = [
  ["PUBLISH PING ECHO TIME", none],
  ["DEL UNLINK TOUCH EXISTS MGET PFMERGE PFCOUNT SDIFFSTORE SINTERSTORE SUNIONSTORE", all],
  ["RENAME RENAMENX COPY SMOVE LMOVE BLMOVE RPOPLPUSH BRPOPLPUSH ZRANGESTORE GEOSEARCHSTORE", first(2)],
  ["MSET MSETNX", every(2)],
  ["JSON.MSET", every(3)],
  ["MSETEX", ([count, ...rest]) => every(2)(rest.slice(0, 2 * Number(count)))],
  ["LMPOP ZMPOP", counted],
  ["BLMPOP BZMPOP", (args) => counted(args.slice(1))],
  ["BLPOP BRPOP BZPOPMIN BZPOPMAX", (args) => args.slice(0, -1)],
  ["ZDIFFSTORE ZINTERSTORE ZUNIONSTORE", firstAndCounted],
  ["SORT GEORADIUS GEORADIUSBYMEMBER", firstAndStored],
  ["BITOP", (args) => args.slice(1)],
  ["XGROUP", (args) => args.slice(1, 2)],
  ["XREAD XREADGROUP", afterStreams],
];

const BY_NAME = new Map(
  RULES.flatMap(([names, find]) => names.split(" ").map((name) => [name, find] as const)),
);

/** A command that is not listed has one key, right after its name. */
export function keysOf([name = "", ...args]: readonly string[]): readonly string[] {
  return (BY_NAME.get(name.toUpperCase()) ?? first(1))(args);
}
