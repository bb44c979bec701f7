// The lease: what the work may do with its `Holder`, for each kind of call.
import { check, checkNames } from "../../base/options.js";
import type { BaseLease, Command, Lease, OnceLease, StepLease } from "../types.js";
import type { Holder } from "./holder.js";
import { prepareCommit } from "./prepare-commit.js";
import { toValues } from "./values.js";

/** Not every runtime has the symbol yet, and a polyfill may load after this module. */
export const asyncDispose = (): typeof Symbol.asyncDispose =>
  Symbol.asyncDispose ?? Symbol.for("Symbol.asyncDispose");

async function commit(holder: Holder, commands: readonly Command[], options: unknown = {}): Promise<void> {
  check(holder.capacity === 1, "A lease that commits", "exclusive, with limit 1");
  checkNames(options, ["release"]);
  const { release = false } = options as { release?: unknown };
  check(typeof release === "boolean", "release", "a boolean");
  return holder.commit(prepareCommit(holder.ticket, { writes: commands, release }));
}

function baseLease(holder: Holder): BaseLease {
  return {
    token: holder.token,
    ...toValues(holder.ticket.settings.read, holder.values),
    get signal() {
      return holder.signal;
    },
  };
}

export function onceLease(holder: Holder, attempt: number): OnceLease {
  const refuseRelease = (): Promise<void> =>
    Promise.reject(
      new TypeError(
        "release must be left out of a commit under once, which releases when it stores the result",
      ),
    );
  return Object.assign(baseLease(holder), {
    attempt,
    commit: (commands: readonly Command[], options?: { release?: unknown }) =>
      holder.promises.watch(options?.release ? refuseRelease() : commit(holder, commands, options)),
  });
}

export function stepLease(holder: Holder): StepLease {
  return Object.assign(baseLease(holder), {
    commit: (commands: readonly Command[], options?: object) =>
      holder.promises.watch(commit(holder, commands, options)),
    release: () => holder.release(),
  });
}

/** For work whose end the library sees, so that it can report a failed commit that the work did not await. */
export function runLease(holder: Holder): Lease {
  const members = { transfer: () => holder.transfer(), [asyncDispose()]: () => holder.release() };
  return Object.assign(stepLease(holder), members) as Lease;
}

/** For a caller who ends the lease itself. Only an unhandled rejection can tell it of a commit that it did not await. */
export function ownLease(holder: Holder): Lease {
  return Object.assign(runLease(holder), {
    commit: (commands: readonly Command[], options?: object) => commit(holder, commands, options),
  });
}
