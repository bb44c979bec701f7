// Keys of every type, and write commands for them with sound and unsound arguments.
import fc from "fast-check";

export const words = (text) => text.split(" ");
export const commands = (text) => text.split("; ").map(words);

export const KEYS = words("text number huge hash list set ranks missing other");
export const SETUP = commands(
  "SET text tea EX 900; SET number 7; SET huge 9223372036854775806; HSET hash number 1 text tea; EXPIRE hash 900; " +
    "RPUSH list one; SADD set one; ZADD ranks 1 one",
);

/** A single letter is a choice. The key `K` mostly has the type that the command is for, and `k` has any. */
export const TEMPLATES = {
  text:
    "SET k v; SET k v EX v; SET k v NX; SET K v GET; SET k v XX GET; SET k v EXAT 1; SETNX k v; MSET k v k v; MSETNX k v k v; " +
    "APPEND K v; GETDEL K; GETSET K v; GETEX K EX v; GETEX K PERSIST; SETBIT K v 1; SETRANGE K v x",
  number: "INCR K; INCRBY K v; INCRBYFLOAT K v",
  missing:
    "DEL k k; EXPIRE k 900; EXPIRE k v e; EXPIREAT k 1; PERSIST k; RENAME k k; RENAMENX k k; COPY k k; COPY k k REPLACE; NO-SUCH k",
  hash: "HSET K f v; HSET K f; HSETNX K f v; HDEL K f; HINCRBY K f v; HINCRBYFLOAT K f v",
  list:
    "RPUSH K v; LPUSHX K v; LPOP K; RPOP K v; LTRIM K v v; LREM K v one; LSET K i one; LINSERT K BEFORE one v; " +
    "LMOVE K k LEFT RIGHT; RPOPLPUSH K k",
  set: "SADD K one; SREM K one; SMOVE K k one; SUNIONSTORE k K k; SINTERSTORE k k K",
  ranks:
    "ZADD K s one; ZADD K z s one; ZADD K z z s one; ZADD K z s one s two; ZINCRBY K s one; ZREM K one; ZPOPMIN K; ZPOPMAX K v; " +
    "ZREMRANGEBYSCORE K s s; ZREMRANGEBYRANK K v v; ZREMRANGEBYLEX K l l; ZUNIONSTORE k 2 K k; ZINTERSTORE k n K k AGGREGATE MAX",
};

const CHOICES = {
  v: "900 900 900 -900 0 1.5 tea 007 +5 99999999999999999999",
  f: "number text new",
  i: "0 0 -1 1",
  n: "2 2 1 3",
  e: "NX XX GT LT nx EX",
  z: "NX XX GT LT CH INCR",
  s: "1 2.5 -inf +inf (1 1e-7 1e999 nan tea",
  l: "- + [a (z a +a",
  g: "13.4 13.4 -85 86 181 tea",
  t: "MAXLEN MINID",
  d: "1-1 5 9-x -",
};

/** Two to `most` commands. They mostly keep to a few keys, where they get in each other's way. */
export function anyCommit(templates, keys, most) {
  const all = Object.entries(templates).flatMap(([own, text]) =>
    commands(text).map((command) => [own, command]),
  );
  return fc.shuffledSubarray(keys, { minLength: 2, maxLength: 3 }).chain((few) => {
    const choiceFor = (own) => (word) => {
      const options = { k: few, K: [own, own, ...few] }[word] ?? words(CHOICES[word] ?? word);
      return fc.constantFrom(...options);
    };
    const command = fc
      .constantFrom(...all)
      .chain(([own, template]) => fc.tuple(...template.map(choiceFor(own))));
    return fc.array(command, { minLength: 2, maxLength: most });
  });
}

/** Where what a check finds before the first command is not what a later one meets. */
export const TRICKY = [
  "RPUSH other x; INCR huge; INCR huge",
  "RPUSH other x; RENAME missing text",
  "SET other 1; LPOP list; RENAME list text",
  "SET other 1; EXPIREAT text 1; RPUSH text x",
  "SET other 1; HDEL hash text; HINCRBY hash text 1",
  "SET other 1; HDEL hash text; HINCRBY hash text 1; INCR huge; SET number 1; INCRBY huge 5",
  "SET other 1; LMOVE missing text LEFT RIGHT",
  "LMOVE missing text LEFT RIGHT; SET other 1; RPUSH text x",
  "RENAME hash other; HSET other new 1; SET number 1; HINCRBY other text 1",
  "SET other 1; RPUSH missing x; LSET missing 0 y",
  "SET number text; INCR number",
].map(commands);
