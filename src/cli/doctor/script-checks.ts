// What the lock's scripts assume about the database, tried one assumption at a time.
import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { hintChannel } from "../../core/base/key-names.js";
import { within } from "../../core/base/time.js";
import { scripts } from "../lua.generated.js";
import { type Check, ensure, LIFETIME, type Scratch, timeOf } from "./check.js";
import { probe, probeCall, probeKey } from "./probe.js";

const PUSH_TIMEOUT = 5000;
/** Allowed for coarse clocks, on top of the time that requests were seen to take. */
const CLOCK_SLACK = 50;
/** A time in milliseconds, with the finest fraction that the lock adds to one. */
const SCORES = ["1798761717123.5", "1798761717123.25"];
/** The longest queue that a key can have. */
const FULL_QUEUE = 2000;
/** On Upstash a script holds up all other commands, and users would notice a pause of this length. */
const SLOW_SWEEP = 250;

/** The server's time in ms, with our own just before and after. The probe's key lives for `lifetime` by it. */
async function readClock(
  scratch: Scratch,
  lifetime: number,
): Promise<{ before: number; time: number; after: number }> {
  const before = performance.now();
  const time = Number(await probe(scratch, "clock", lifetime));
  return { before, time, after: performance.now() };
}

/** Runs a probe that gives its key a lifetime, looks at what is left of that, and resolves to its finding. */
async function ensureLifetime(scratch: Scratch, name: string, subject: string): Promise<string> {
  const before = performance.now();
  const found = await probe(scratch, name, LIFETIME);
  const left = Number(await scratch.database.send(["PTTL", probeKey(scratch)]));
  const least = LIFETIME - (performance.now() - before);
  ensure(
    left > least - CLOCK_SLACK && left < LIFETIME + CLOCK_SLACK,
    `${subject} ${LIFETIME} ms has ${left < 0 ? "no time" : `${left} ms`} left.`,
  );
  return found;
}

const runByHash = (scratch: Scratch, sha: string): Promise<unknown> =>
  scratch.database.transport.run({ ...probeCall(scratch, "exists"), command: "EVALSHA", script: sha });

const keepsExpiry = (command: "SETRANGE" | "COPY" | "RENAME", consequence: string): Check => ({
  name: command,
  weight: "required",
  consequence,
  async run(scratch) {
    const found = await ensureLifetime(scratch, command.toLowerCase(), `After ${command}, a key that had`);
    ensure(found === "probe", `${command} left "${found}" where it should leave "probe".`);
    return `${command} keeps a key's expiry.`;
  },
});

export const SCRIPT_CHECKS: Check[] = [
  {
    name: "scripts",
    weight: "basic",
    consequence: "Every lock call is a script, so calls will fail with LockUnavailableError.",
    async run(scratch) {
      ensure((await probe(scratch, "count", 1)) === "2", "A script gave the wrong answer.");
      const reason = await runByHash(scratch, randomBytes(20).toString("hex")).then(
        () => "",
        (error: unknown) => scratch.database.transport.explain(error).reason,
      );
      ensure(reason.startsWith("NOSCRIPT"), "An unknown script is not answered with NOSCRIPT.");
      return "Lua runs, and an unknown script is answered with NOSCRIPT.";
    },
  },
  {
    name: "script cache",
    weight: "advice",
    consequence: "Locks stay safe, but each call takes two requests instead of one.",
    async run(scratch) {
      await runByHash(scratch, scripts.probe.sha);
      return "A script that ran once is known by its hash.";
    },
  },
  {
    name: "server time",
    weight: "basic",
    consequence: "Leases are timed by this clock. Do not use locks here: they may end early or never.",
    async run(scratch) {
      const first = await readClock(scratch, LIFETIME);
      await sleep(300);
      const second = await readClock(scratch, LIFETIME);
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
      await ensureLifetime(scratch, "clock", "A key that a script gave");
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
    name: "exact scores",
    weight: "required",
    consequence: "Do not use path() here: a waiter below a path may be taken for a holder.",
    async run(scratch) {
      for (const score of SCORES) {
        const found = await probe(scratch, "score", score);
        ensure(Number(found) === Number(score), `The score ${score} came back as ${found}.`);
      }
      return "A sorted set gives its scores back exactly.";
    },
  },
  {
    name: "script errors",
    weight: "required",
    consequence: "Do not use lease.commit or a batch's writes here: a failed command may pass for a success.",
    async run(scratch) {
      const found = await probe(scratch, "failure");
      ensure(found === "a table with err", `For a command that failed, redis.pcall gave ${found}.`);
      return "redis.pcall returns a failed command's error to the script.";
    },
  },
  keepsExpiry(
    "SETRANGE",
    "Do not use locks here: a lock's key may vanish while it is held, or stay for ever.",
  ),
  keepsExpiry("RENAME", "Released locks may leave keys for ever, and a failed commit may change an expiry."),
  keepsExpiry("COPY", "A commit that needs a backup of its keys may fail, or change their expiry."),
  {
    name: "sweep",
    weight: "required",
    consequence: "Calls on a key with a long queue may fail, or lose their place.",
    async run(scratch) {
      const found = await probe(scratch, "sweep", FULL_QUEUE);
      ensure(
        found === `${FULL_QUEUE / 2} live, 0 dead`,
        `Sweeping ${FULL_QUEUE} waiters, half of them dead, left ${found}.`,
      );
      return `A script clears the dead out of ${FULL_QUEUE} waiters, and keeps the rest.`;
    },
  },
  {
    name: "sweep time",
    weight: "advice",
    consequence: "A long queue may hold up your other commands. Set maxWaiters lower on busy keys.",
    async run(scratch) {
      const idle = await timeOf(() => probe(scratch, "exists"));
      const extra = (await timeOf(() => probe(scratch, "sweep", FULL_QUEUE))) - idle;
      const seen = `Building and sweeping that queue took about ${Math.max(0, extra).toFixed(0)} ms.`;
      ensure(extra < SLOW_SWEEP, seen);
      return seen;
    },
  },
  {
    name: "push",
    weight: "advice",
    consequence: "Locks stay safe and fair. Waiters poll instead, which is slower and costs more requests.",
    async run(scratch) {
      const channel = hintChannel(`doctor${randomBytes(8).toString("hex")}`);
      const events = new EventEmitter();
      const [opened, heard] = [once(events, "open"), once(events, "message")];
      const close = scratch.database.transport.subscribe?.(channel, {
        onOpen: () => events.emit("open", true),
        onError: () => events.emit("open", false),
        onMessage: () => events.emit("message"),
      });
      try {
        ensure((await within(PUSH_TIMEOUT, opened))?.[0], "A subscription did not open.");
        await probe(scratch, "push", channel);
        ensure(await within(PUSH_TIMEOUT, heard), "A script's PUBLISH did not reach a subscriber.");
        return "A script's PUBLISH reaches subscribers.";
      } finally {
        close?.();
      }
    },
  },
];
