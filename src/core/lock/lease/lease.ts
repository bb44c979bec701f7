// The lease: what the work may do with its `Holder`.

import { check, checkNames } from "../../base/options.js";
import type { Command } from "../../commit/plan.js";
import type { BaseLease, Lease, ReleasableLease } from "../types.js";
import type { Holder } from "./holder.js";
import { prepareCommit } from "./prepare-commit.js";
import { toValues } from "./values.js";

/** Not every runtime has the symbol yet, and a polyfill may load after this module. */
export const asyncDispose = (): typeof Symbol.asyncDispose =>
  Symbol.asyncDispose ?? Symbol.for("Symbol.asyncDispose");

export async function commitUnder(
  holder: Holder,
  commands: readonly Command[],
  options: unknown = {},
): Promise<void> {
  check(holder.capacity === 1, "A lease that commits", "exclusive, with limit 1");
  checkNames(options, ["release"]);
  const { release = false } = options as { release?: unknown };
  check(typeof release === "boolean", "release", "a boolean");
  return holder.commit(prepareCommit(holder.ticket, { writes: commands }, { release }));
}

async function releaseBy(holder: Holder): Promise<void> {
  await holder.end({ work: "releases" });
}

export function baseLease(holder: Holder): BaseLease {
  return {
    token: holder.token,
    ...toValues(holder.ticket.settings.read, holder.values),
    get signal() {
      return holder.signal;
    },
  };
}

export function releasableLease(holder: Holder): ReleasableLease {
  return Object.assign(baseLease(holder), {
    commit: (commands: readonly Command[], options?: object) =>
      holder.promises.watch(commitUnder(holder, commands, options)),
    release: () => releaseBy(holder),
  });
}

/** For work whose end the library sees, so that it can report a failed commit that the work did not await. */
export function runLease(holder: Holder): Lease {
  const members = { transfer: () => holder.transfer(), [asyncDispose()]: () => releaseBy(holder) };
  return Object.assign(releasableLease(holder), members) as Lease;
}

/** For a caller who ends the lease itself. Only an unhandled rejection can tell it of a commit that it did not await. */
export function ownLease(holder: Holder): Lease {
  return Object.assign(runLease(holder), {
    commit: (commands: readonly Command[], options?: object) => commitUnder(holder, commands, options),
  });
}
