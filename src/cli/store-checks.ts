// What the lock assumes about the database, tried one assumption at a time.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { scripts as lua } from "../core/lua.generated.js";
import { within } from "../core/time.js";
import { type Check, ensure, type Scratch } from "./check.js";

const SLOW_ROUND_TRIP = 500;
const PUSH_PATIENCE = 5000;
/** Allowed for coarse clocks, on top of the time that requests were seen to take. */
const CLOCK_SLACK = 50;

async function probe({ redis, prefix }: Scratch, ...args: (string | number)[]): Promise<string> {
  const reply = await redis.exec(["EVAL", lua.probe.text, 1, `${prefix}:probe`, ...args]);
  return String(reply).slice(1);
}

/** The server's time in ms, with our own just before and after. The probe's key lives for `lifetime` by it. */
async function readClock(
  scratch: Scratch,
  lifetime: number,
): Promise<{ before: number; time: number; after: number }> {
  const before = performance.now();
  const time = Number(await probe(scratch, "clock", lifetime));
  return { before, time, after: performance.now() };
}

export const STORE_CHECKS: Check[] = [
  {
    name: "credentials",
    weight: "basic",
    consequence: "No lock can be taken until the database accepts writes with this token.",
    async run({ redis, prefix }) {
      await redis.exec(["SET", `${prefix}:probe`, 1, "PX", 60_000]);
      return "The token may write.";
    },
  },
  {
    name: "variables",
    weight: "advice",
    consequence: "This command ignores them, but Redis.fromEnv() does not. Remove them.",
    async run({ database: { untidy } }) {
      ensure(untidy.length === 0, `Quotes or white space surround ${untidy.join(" and ")}.`);
      return "The URL and the token are usable as they stand.";
    },
  },
  {
    name: "round trip",
    weight: "advice",
    consequence:
      "Each lock costs two round trips. If your functions are as far away, raise the timeout option.",
    async run({ redis }) {
      const times: number[] = [];
      for (let count = 0; count < 5; count++) {
        const start = performance.now();
        await redis.exec(["PING"]);
        times.push(performance.now() - start);
      }
      const [fastest = 0, , median = 0, , slowest = 0] = times.sort((a, b) => a - b);
      const seen = `${median.toFixed(1)} ms from here (median of 5, from ${fastest.toFixed(1)} to ${slowest.toFixed(1)}).`;
      ensure(median < SLOW_ROUND_TRIP, seen);
      return seen;
    },
  },
  {
    name: "eviction",
    weight: "advice",
    consequence:
      "If eviction is on, a full database may drop a held lock. Keep it off in the Upstash console.",
    async run({ redis }) {
      const [, policy] = /^maxmemory_policy:(\S+)/m.exec(await redis.exec<string>(["INFO"])) ?? [];
      ensure(policy, "The database does not report its eviction policy.");
      ensure(policy === "noeviction", `The eviction policy is ${policy}.`);
      return "The database reports that it evicts no keys.";
    },
  },
  {
    name: "scripts",
    weight: "basic",
    consequence: "Every lock call is a script, so calls will fail with LockUnavailableError.",
    async run(scratch) {
      ensure((await probe(scratch, "count", 1)) === "2", "A script gave the wrong answer.");
      const unknown = await scratch.redis
        .exec(["EVALSHA", randomBytes(20).toString("hex"), 0])
        .catch((error) => error);
      ensure(
        /^NOSCRIPT/.test((unknown as Error)?.message),
        "An unknown script is not answered with NOSCRIPT.",
      );
      return "Lua runs, and an unknown script is answered with NOSCRIPT.";
    },
  },
  {
    name: "script cache",
    weight: "advice",
    consequence: "Locks stay safe, but each call takes two requests instead of one.",
    async run({ redis, prefix }) {
      await redis.exec(["EVALSHA", lua.probe.sha, 1, `${prefix}:probe`, "exists"]);
      return "A script that ran once is known by its hash.";
    },
  },
  {
    name: "server time",
    weight: "basic",
    consequence: "Leases are timed by this clock. Do not use locks here: they may end early or never.",
    async run(scratch) {
      const first = await readClock(scratch, 60_000);
      await sleep(300);
      const second = await readClock(scratch, 60_000);
      const moved = second.time - first.time;
      const [least, most] = [second.before - first.after, second.after - first.before];
      ensure(
        moved > least - CLOCK_SLACK && moved < most + CLOCK_SLACK,
        `The clock that scripts see moved ${moved} ms in about ${Math.round((least + most) / 2)} ms.`,
      );
      return "Scripts can read the clock before they write, and it keeps pace with ours.";
    },
  },
  {
    name: "expiry",
    weight: "required",
    consequence: "Do not use locks here: a held lock may vanish, or a dead one's keys may stay.",
    async run(scratch) {
      const { before } = await readClock(scratch, 60_000);
      const left = await scratch.redis.exec<number>(["PTTL", `${scratch.prefix}:probe`]);
      const least = 60_000 - (performance.now() - before);
      ensure(
        left > least - CLOCK_SLACK && left < 60_000 + CLOCK_SLACK,
        `A key that a script gave 60000 ms has ${left < 0 ? "no time" : `${left} ms`} left.`,
      );
      await readClock(scratch, 100);
      await sleep(100 + CLOCK_SLACK);
      ensure((await probe(scratch, "exists")) === "no", "A script still sees a key that has expired.");
      return "Keys expire by the clock that scripts see.";
    },
  },
  {
    name: "exact tokens",
    weight: "required",
    consequence: "Do not use locks here: two holders may get the same fencing token.",
    async run(scratch) {
      const last = Number.MAX_SAFE_INTEGER;
      const counted = await probe(scratch, "count", last - 1);
      ensure(counted === String(last), `A script added 1 to ${last - 1} and got ${counted}.`);
      return "Scripts count exactly up to 2^53.";
    },
  },
  {
    name: "push",
    weight: "advice",
    consequence: "Locks stay safe and fair. Waiters poll instead, which is slower and costs more requests.",
    async run(scratch) {
      // Named like the lock's own channels, for an ACL's sake.
      const channel = `lockstile:doctor${randomBytes(8).toString("hex")}`;
      const stream = scratch.redis.subscribe(channel);
      const next = (event: "subscribe" | "message") =>
        new Promise<boolean>((resolve) => {
          stream.on(event, () => resolve(true));
          stream.on("error", () => resolve(false));
        });
      const [opened, heard] = [next("subscribe"), next("message")];
      try {
        ensure(await within(PUSH_PATIENCE, opened), "A subscription did not open.");
        await probe(scratch, "push", channel);
        ensure(await within(PUSH_PATIENCE, heard), "A script's PUBLISH did not reach a subscriber.");
        return "A script's PUBLISH reaches subscribers.";
      } finally {
        await stream.unsubscribe();
      }
    },
  },
];
