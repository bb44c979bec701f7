// Which request an input of a transaction is. Its result is stored as one of `locks.once` is.
//
// A newcomer whose result is stored gets it from lua/batch/combine.lua. For all others round.ts takes the result to be
// missing, has the commit expect that, and stores it with the writes. Where the commit finds one, server.ts adds it to
// what that input reads, and the next round replays it.

import { keyOf } from "../base/key-names.js";
import type { Segments } from "../base/key-types.js";
import { check, checkNames } from "../base/options.js";
import type { OnceOffer } from "../batch/messages.js";
import { digestContent } from "../once/fingerprint.js";
import { callOnceFunctions, checkOnceFunctions } from "../once/functions.js";
import { digestId } from "../once/identity.js";
import { resolveKeep } from "../once/keep.js";
import type { Layout } from "../store/home.js";
import type { TransactionOptions } from "./types.js";

const DEFAULT_KEEP = "1d";

type Identify = (input: unknown, paths: readonly Segments[]) => Promise<OnceOffer>;

/** Checks the `once` of a transaction, and returns the function that applies it to an input. */
export function defineOnce(
  layout: Layout,
  { name, captures, once }: TransactionOptions<unknown>,
): Identify | undefined {
  if (once === undefined) return undefined;
  check(
    typeof once?.id === "function",
    "once",
    "an object with an id, such as once: { id: (order) => order.id }",
  );
  checkNames(once, ["id", "caller", "fingerprint", "keep"]);
  checkOnceFunctions(once);
  const keep = resolveKeep(once.keep ?? DEFAULT_KEEP);
  if (captures?.length && once.caller === undefined) {
    throw new TypeError(
      "With captures, once must know whose results these are, or one tenant could get another's. " +
        "Write once: { id, caller: () => tenantId }, or once: { id, caller: false } if all may share",
    );
  }

  return async (input, paths) => {
    const evaluate = (option: unknown): unknown => (typeof option === "function" ? option(input) : option);
    const { id, caller, fingerprint: given } = await callOnceFunctions(once, evaluate);
    // On a cluster `forget` has only the id to find the result by.
    const { prefix } = layout.homeOf([...paths, id]);
    const [digest, fingerprint] = await Promise.all([
      digestId([id], { name: `transaction:${name}`, caller }),
      given === false ? "" : digestContent(given === undefined ? [input] : given),
    ]);
    return { key: keyOf(prefix, "result", digest), fingerprint, keep };
  };
}
