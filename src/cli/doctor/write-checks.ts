// What a holder stores: commits and results.

import { lookAtRequest } from "../request-state.js";
import { type Check, ensure, isRefused, LIFETIME } from "./check.js";

export const WRITE_CHECKS: Check[] = [
  {
    name: "read and commit",
    weight: "required",
    consequence: "Do not use the read option or lease.commit here.",
    async run({ locks, prefix }) {
      const [key, value] = [`${prefix}:value`, '{"thé": 1.0}\r\n🍵'];
      await locks.run("commit", (lease) =>
        lease.commit([["SET", key, value, "PX", LIFETIME]], { release: true }),
      );
      await using lease = await locks.tryAcquire("commit", { read: [key] });
      ensure(lease, "A commit did not release its lock.");
      ensure(lease.value(key) === value, "The next holder did not read what was committed.");
      return "The next holder reads what was committed, byte for byte.";
    },
  },
  {
    name: "failed commit",
    weight: "required",
    consequence: "Do not commit several commands here: one that fails may leave the others applied.",
    async run({ locks, prefix }) {
      const text = `${prefix}:text`;
      await using lease = await locks.acquire("undo");
      await lease.commit([["SET", text, "before", "PX", LIFETIME]]);
      // No check can foresee that INCR fails on text that is yet to be written, so this commit needs its backup.
      const failing = lease.commit([
        ["APPEND", text, " and after"],
        ["INCR", text],
      ]);
      ensure(await isRefused(failing, "LOCK_COMMIT_FAILED"), "A commit with a failing command passed.");
      await lease.release();
      const left = await locks.run("undo", { read: [text] }, (next) => next.value(text));
      ensure(left === "before", "A failed commit left its first command applied.");
      return "A commit that fails changes nothing.";
    },
  },
  {
    name: "once",
    weight: "required",
    consequence: "Do not use locks.once or the once option here: work may run twice.",
    async run({ locks, store }) {
      const once = (result: string) => locks.once("once", { keep: `${LIFETIME}ms` }, () => result);
      await once("first");
      ensure((await once("second")) === "first", "The work ran a second time.");
      const found = await lookAtRequest(store, "once", {});
      ensure(found?.state === "answered", "The result command does not find a result.");
      await locks.forget("once");
      ensure((await once("third")) === "third", "A result that was forgotten came back.");
      return "A result is kept until it is forgotten.";
    },
  },
];
