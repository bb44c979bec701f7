/** Redis Cluster places a key by the text between its first `{` and the next `}`, unless that is empty. */
const hashTagOf = (key: string): string | undefined => /^[^{]*\{([^}]+)\}/.exec(key)?.[1];

/** A script runs on one node, so all its keys must be in one slot. */
export function checkOneSlot(prefix: string, keys: readonly string[]): void {
  const tag = hashTagOf(prefix);
  if (tag === undefined) {
    throw new TypeError('On Redis Cluster the prefix needs a hash tag, such as prefix: "{lockstile}"');
  }
  const stray = keys.find((key) => (hashTagOf(key) ?? key) !== tag);
  if (stray !== undefined) {
    throw new TypeError(
      `On Redis Cluster the key ${JSON.stringify(stray)} needs the prefix's hash tag, ${JSON.stringify(`{${tag}}`)}`,
    );
  }
}

/** SCAN has no key, so it could go to any node. A script can be sent to the one that has the locks. */
export const scanOnNodeOf = (key: string, args: string[]): [string, ...string[]] => [
  "EVAL",
  'return redis.call("SCAN", unpack(ARGV))',
  "1",
  key,
  ...args,
];
