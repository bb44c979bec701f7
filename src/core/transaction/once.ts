// Which request an input of a transaction is. Its result is stored as one of `locks.once` is.
import type { OnceOffer } from "../batch/messages.js";
import { LockKeyError } from "../errors.js";
import type { Segments } from "../key-types.js";
import { toSegment, toSegments } from "../keys.js";
import { digestContent } from "../once/fingerprint.js";
import { digestId } from "../once/identity.js";
import { resolveKeep } from "../once/index.js";
import { check, checkNames } from "../options.js";
import type { Layout } from "../store/home.js";
import { keyOf } from "../store/wire.js";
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
  const { id, caller, fingerprint = (input: unknown) => [input] } = once;
  const keep = resolveKeep(once.keep ?? DEFAULT_KEEP);
  for (const [option, value] of Object.entries({ caller, fingerprint })) {
    const isValid = value === false || ["undefined", "function", "string"].includes(typeof value);
    check(isValid, option, "a function, a string or false");
  }
  if (captures?.length && caller === undefined) {
    throw new TypeError(
      "With captures, once must know whose results these are, or one tenant could get another's. " +
        "Write once: { id, caller: () => tenantId }, or once: { id, caller: false } if all may share",
    );
  }

  return async (input, paths) => {
    const evaluate = async (option: unknown): Promise<unknown> =>
      typeof option === "function" ? option(input) : option;
    const idPath = toSegments(await evaluate(id), "The id");
    // On a cluster `forget` has only the id to find the result by.
    const { prefix } = layout.homeOf([...paths, idPath]);
    const who =
      caller === undefined || caller === false ? undefined : toSegment(await evaluate(caller), "The caller");
    const content = await evaluate(fingerprint);
    if (content === undefined) {
      throw new LockKeyError("The fingerprint is missing. For a request with no content, give null");
    }
    const [digest, contentDigest] = await Promise.all([
      digestId([idPath], { name: `transaction:${name}`, caller: who }),
      fingerprint === false ? "" : digestContent(content),
    ]);
    return { key: keyOf(prefix, "result", digest), fingerprint: contentDigest, keep };
  };
}
