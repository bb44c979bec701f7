/** SCAN has no key, so it could go to any node. A script can be sent to the one that has the locks. */
export const scanOnNodeOf = (key: string, args: string[]): [string, ...string[]] => [
  "EVAL",
  'return redis.call("SCAN", unpack(ARGV))',
  "1",
  key,
  ...args,
];
