// A call of `once` that has its lease, and ends by storing its result.

import type { Report } from "../base/report.js";
import type { Command } from "../commit/plan.js";
import type { Holder } from "../lock/lease/holder.js";
import { baseLease, commitUnder } from "../lock/lease/lease.js";
import type { Answer } from "../lock/lease/prepare-commit.js";
import type { Run } from "../lock/run.js";
import { finish, toRun } from "../lock/run.js";
import type { OnceRequest } from "./request.js";
import { keysOfRequest } from "./request.js";
import { TOO_LARGE, toStored } from "./result.js";
import type { OnceLease } from "./types.js";

const TOO_LARGE_TO_SEND = "!It is larger than the store takes in one request";

export interface OnceRun extends Run<OnceLease> {
  /** A commit was applied, or may have been. */
  readonly hasCommitted: boolean;
  /** Resolves once the commits that the work did not await have ended. Never rejects. */
  settled(): Promise<void>;
  /**
   * Stores the result and releases, in one step. Resolves to the result as JSON gives it back, or as it is where it
   * cannot be stored. Repeats then get `LockResultError`.
   */
  store(result: unknown): Promise<unknown>;
  /** The same for a result that is known not to fit. */
  storeMissing(): Promise<void>;
  /** The work has refused the request. Releases, and this try does not count. Never rejects. */
  decline(how: { returned: boolean }): Promise<void>;
}

/** The lock, or the result that an earlier caller has stored. */
export type OnceStart = { run: OnceRun } | { run: undefined; result: unknown };

function onceLease(holder: Holder, attempt: number): OnceLease {
  const refuseRelease = (): Promise<void> =>
    Promise.reject(
      new TypeError(
        "release must be left out of a commit under once, which releases when it stores the result",
      ),
    );
  return Object.assign(baseLease(holder), {
    attempt,
    commit: (commands: readonly Command[], options?: { release?: unknown }) =>
      holder.promises.watch(options?.release ? refuseRelease() : commitUnder(holder, commands, options)),
  });
}

export function toOnceRun(
  holder: Holder,
  request: OnceRequest,
  fingerprint: string,
  report: Report,
): OnceRun {
  const key = keysOfRequest(holder.ticket.home, request.id).result;
  const toAnswers = (text: string): Answer[] => [{ key, text: fingerprint + text, keep: request.keep }];

  // The work is done by now, and an error would invite a second run.
  const store = (text: string): Promise<void> =>
    finish(holder, report, {
      answers: toAnswers(text),
      // A full Redis refuses only a script's first write, and never a DEL. Where the result is refused all the same,
      // the DEL counts as the request's commit, and so keeps the work from running again.
      insistOn: (outcome) => ({
        writes: [["DEL", key]],
        answers: toAnswers(
          outcome.status === "failed" && outcome.fault === "size" ? TOO_LARGE_TO_SEND : text,
        ),
      }),
    });

  return {
    ...toRun(holder, onceLease(holder, request.attempt), report),
    get hasCommitted() {
      return holder.hasCommitted;
    },
    settled: () => holder.promises.settle().catch(() => {}),
    async store(result) {
      const { text, own } = toStored(result);
      await store(text);
      return own;
    },
    storeMissing: () => store(TOO_LARGE),
    async decline({ returned }) {
      await holder.end({ work: returned ? "failed" : "threw", hadNoEffect: true });
      report.end("declined");
    },
  };
}
