const { Redis } = require("@upstash/redis");
const { createLocks } = require("lockstile");
const { withLock } = require("lockstile/lambda");

const locks = createLocks({ redis: Redis.fromEnv() });

exports.handler = withLock({ locks, key: "k" }, async (_, { lease }) => lease.token);
