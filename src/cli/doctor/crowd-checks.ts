// A small crowd of each kind, since a script goes other ways once there is a queue.
import { setTimeout as sleep } from "node:timers/promises";
import { path } from "../../index.js";
import { type Check, ensure } from "./check.js";
import { type Caller, serveInTurn } from "./crowd.js";

const ORDINALS = ["first", "second", "third", "fourth"];
/** `inspect` does not show the callers of a batch, so they are given longer each time that one was late. */
const TIMES_TO_JOIN = [200, 1000, 4000];

export const CROWD_CHECKS: Check[] = [
  {
    name: "queue",
    weight: "required",
    consequence: "Callers that wait for a busy lock may fail or lose their turn.",
    async run({ locks }) {
      const labels = ["holder", ...ORDINALS.map((ordinal) => `${ordinal} waiter`)];
      await serveInTurn(
        locks,
        labels.map((label) => [{ label, key: "queue" }]),
      );
      return "Four waiters keep their places behind a holder, and get the lock in order.";
    },
  },
  {
    name: "shared queue",
    weight: "required",
    consequence: "Do not use the mode option here: readers and writers may fail or overlap.",
    async run({ locks }) {
      const writer = (ordinal: string): Caller => ({ label: `${ordinal} writer`, key: "readers" });
      const reader = (ordinal: string): Caller => ({
        label: `${ordinal} reader`,
        key: "readers",
        mode: "shared",
      });
      await serveInTurn(locks, [
        [writer("first")],
        [reader("first"), reader("second")],
        [writer("second")],
        [reader("third")],
      ]);
      return "Readers wait behind a writer and go in together, and none passes a waiting writer.";
    },
  },
  {
    name: "limit",
    weight: "required",
    consequence: "Do not use the limit option here: too many or too few callers may get in.",
    async run({ locks }) {
      const caller = (label: string): Caller => ({ label, key: "limit", limit: 2 });
      await serveInTurn(locks, [
        [caller("first holder"), caller("second holder")],
        [caller("first waiter"), caller("second waiter")],
        [caller("third waiter")],
      ]);
      return "A limit of 2 lets five callers in two at a time.";
    },
  },
  {
    name: "path queue",
    weight: "required",
    consequence: "Do not use path() here: callers that wait for a path may fail or overlap.",
    async run({ locks }) {
      const caller = (...segments: [string, ...string[]]): Caller => ({
        label: `caller of ${segments.join("/")}`,
        key: path(...segments),
      });
      await serveInTurn(locks, [
        [caller("mall", "1")],
        [caller("mall")],
        [caller("mall", "1", "tea"), caller("mall", "2")],
      ]);
      return "A parent waits for its child, and later children wait for the parent.";
    },
  },
  {
    name: "batch",
    weight: "required",
    consequence: "Do not use locks.batch or locks.transaction here.",
    async run({ locks, prefix }) {
      // With a key for each, the holder has to fetch the other calls'.
      const read = (number: number) => [`${prefix}:number-${number}`];
      const double = locks.batch(
        { name: "double", key: "batch", captures: [], read, wait: "10s" },
        (numbers) => numbers.map((number) => `${2 * number} of ${numbers.length}`),
      );
      const expected = "2 of 4, 4 of 4, 6 of 4, 8 of 4";
      let results = "";
      for (const timeToJoin of TIMES_TO_JOIN) {
        await using holder = await locks.acquire("batch");
        const calls = [1, 2, 3, 4].map((number) => double(number));
        await Promise.allSettled([...calls, sleep(timeToJoin).finally(holder.release)]);
        results = (await Promise.all(calls)).join(", ");
        if (results === expected) break;
      }
      ensure(results === expected, `Four waiting calls got ${results}.`);
      return "One holder serves four waiting calls, each with its own result.";
    },
  },
];
