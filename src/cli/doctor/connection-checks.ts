// The connection to the database.
import { type Check, ensure, LIFETIME, timeOf } from "./check.js";

/** A quarter of the default timeout. */
const SLOW_ROUND_TRIP = 500;

export const CONNECTION_CHECKS: Check[] = [
  {
    name: "credentials",
    weight: "basic",
    consequence: "No lock can be taken until the database accepts writes with these credentials.",
    async run({ database, prefix }) {
      await database.send(["SET", `${prefix}:probe`, 1, "PX", LIFETIME]);
      return "The credentials allow writes.";
    },
  },
  {
    name: "variables",
    weight: "advice",
    consequence: "This command ignores them, but your Redis client does not. Remove them.",
    async run({ database: { untidy } }) {
      ensure(untidy.length === 0, `Quotes or white space surround ${untidy.join(" and ")}.`);
      return "The variables are usable as they stand.";
    },
  },
  {
    name: "round trip",
    weight: "advice",
    consequence:
      "Each lock costs two round trips. If your functions are as far away, raise the timeout option.",
    async run({ database }) {
      const times: number[] = [];
      for (let count = 0; count < 5; count++) times.push(await timeOf(() => database.send(["PING"])));
      const [fastest = 0, , median = 0, , slowest = 0] = times.sort((a, b) => a - b);
      const seen = `${median.toFixed(1)} ms from here (median of 5, from ${fastest.toFixed(1)} to ${slowest.toFixed(1)}).`;
      ensure(median < SLOW_ROUND_TRIP, seen);
      return seen;
    },
  },
];
