// What the work sees of its tenure.
import { check, checkNames } from "../options.js";
import type { BaseLease, Command, Lease, OnceLease, StepLease } from "../types.js";
import { planStep } from "./step.js";
import type { Tenure } from "./tenure.js";
import type { Values } from "./values.js";

/** Not every runtime has the symbol yet, and a polyfill may load after this module. */
export const asyncDispose = (): typeof Symbol.asyncDispose =>
  Symbol.asyncDispose ?? Symbol.for("Symbol.asyncDispose");

async function commit(tenure: Tenure, commands: readonly Command[], options: unknown = {}): Promise<void> {
  check(tenure.capacity === 1, "A lease that commits", "exclusive, with limit 1");
  checkNames(options, ["release"]);
  const { release = false } = options as { release?: unknown };
  check(typeof release === "boolean", "release", "a boolean");
  return tenure.commit(planStep(tenure.attempt.ticket, { writes: commands, release }));
}

function baseLease(tenure: Tenure, values: Values): BaseLease {
  return {
    token: tenure.token,
    ...values,
    get signal() {
      return tenure.signal;
    },
  };
}

export function onceLease(tenure: Tenure, values: Values, attempt: number): OnceLease {
  const refuseRelease = (): Promise<void> =>
    Promise.reject(
      new TypeError(
        "release must be left out of a commit under once, which releases when it stores the result",
      ),
    );
  return Object.assign(baseLease(tenure, values), {
    attempt,
    commit: (commands: readonly Command[], options?: { release?: unknown }) =>
      tenure.promises.watch(options?.release ? refuseRelease() : commit(tenure, commands, options)),
  });
}

export function stepLease(tenure: Tenure, values: Values): StepLease {
  return Object.assign(baseLease(tenure, values), {
    commit: (commands: readonly Command[], options?: object) =>
      tenure.promises.watch(commit(tenure, commands, options)),
    release: () => tenure.release(),
  });
}

/** For work whose end the library sees, so that it can report a failed commit that the work did not await. */
export function runLease(tenure: Tenure, values: Values): Lease {
  const members = { transfer: () => tenure.transfer(), [asyncDispose()]: () => tenure.release() };
  return Object.assign(stepLease(tenure, values), members) as Lease;
}

/** For a caller who ends the lease itself. Only an unhandled rejection can tell it of a commit that it did not await. */
export function ownLease(tenure: Tenure, values: Values): Lease {
  return Object.assign(runLease(tenure, values), {
    commit: (commands: readonly Command[], options?: object) => commit(tenure, commands, options),
  });
}
