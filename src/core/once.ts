// One caller works, and all get its result.
import { startTenure, unlessCancelled } from "./acquire.js";
import { Attempt, type Context } from "./attempt.js";
import { LockMismatchError } from "./errors.js";
import { type OnceTurn, toHold } from "./hold.js";
import { pack, reasonToPassOn, unpack } from "./json.js";
import { type Keys, namesOf, type Segments, toPaths } from "./keys.js";
import { onceLease } from "./lease/lease.js";
import type { Tenure } from "./lease/tenure.js";
import { check, durationOrForever, LOCK_OPTIONS, resolveSettings, SHORTEST_HOLD } from "./options.js";
import { planCommit } from "./store/commit-plan.js";
import type { Answered } from "./store/replies.js";
import { request } from "./store/retry.js";
import { KINDS, keyOf } from "./store/wire.js";
import { digest } from "./text.js";
import type { OnceOptions } from "./types.js";
import type { WaitLimits } from "./wait/limits.js";
import { waitForTurn } from "./wait/turn.js";

const ONCE_OPTIONS = [
  ...LOCK_OPTIONS.filter((name) => name !== "mode" && name !== "limit"),
  "keep",
  "fingerprint",
];
export const MAX_RESULT_BYTES = 1024 * 1024;
const RESULT = { what: "The result of once", mostBytes: MAX_RESULT_BYTES };
/** Redis keeps it, so no timer bounds it. Ten years is for ever, and still a whole number of milliseconds. */
const LONGEST_KEEP = 3650 * 86_400_000;

/** A stored result is the digest of its fingerprint, if any, and then one of these marks and its text. */
const STORED = /^(?<fingerprint>\w*)(?<mark>[=!])(?<text>.*)/s;
const MARKS = { result: "=", unstorable: "!" };

export function resolveOnce({ keep = "1h", fingerprint }: Pick<OnceOptions, "keep" | "fingerprint">) {
  check(fingerprint === undefined || typeof fingerprint === "string", "fingerprint", "a string");
  return { keep: Math.min(durationOrForever("keep", keep, SHORTEST_HOLD), LONGEST_KEEP), fingerprint };
}

const resultKey = async ({ store }: Context, paths: readonly Segments[]): Promise<string> =>
  keyOf(store.prefix, "result", await digest(namesOf(paths)));

/** A call or a result that has no fingerprint matches any. */
function openResult(stored: string, ownFingerprint: string): unknown {
  const { fingerprint, mark, text = "" } = STORED.exec(stored)?.groups ?? {};
  if (fingerprint && ownFingerprint && fingerprint !== ownFingerprint) {
    throw new LockMismatchError("This key was already used for a different request");
  }
  if (mark !== MARKS.result) throw new TypeError(text || "The stored result of once has an unknown format");
  return unpack(text);
}

/** A result that cannot be stored leaves its error in its place, so that the work does not run again. */
function toStored(result: unknown, fingerprint: string): string {
  try {
    return fingerprint + MARKS.result + pack(result, RESULT);
  } catch (error) {
    return fingerprint + MARKS.unstorable + reasonToPassOn(error);
  }
}

async function storeResult(tenure: Tenure, key: string, stored: string, keep: number): Promise<void> {
  try {
    await tenure.promises.settle();
    // Work that has heard of a loss may have stopped half way, even where the store would still take its result.
    tenure.signal.throwIfAborted();
    const plan = planCommit([["SET", key, stored, "PX", keep]]);
    const outcome = await tenure.commitOwn(plan, { release: "ifApplied", wakeAll: true });
    if (outcome.status === "failed") throw outcome.error;
    // The work is done, and an error would invite a second run.
    if (outcome.status === "unknown") tenure.leaveTo(outcome);
  } catch (error) {
    await tenure.fail();
    throw error;
  }
}

export async function takeOnce(
  context: Context,
  key: Keys,
  options: OnceOptions = {},
  limits?: WaitLimits,
): Promise<OnceTurn> {
  const settings = resolveSettings(options, context.defaults, ONCE_OPTIONS);
  const { keep, fingerprint: given } = resolveOnce(options);
  const paths = toPaths(key);
  const attempt = new Attempt(context, paths, settings, { tag: KINDS.once });
  const [answerKey, fingerprint] = await Promise.all([
    resultKey(context, paths),
    given === undefined ? "" : digest(given),
  ]);

  const reply = await startTenure<Answered>(attempt, async () => {
    const reply = await waitForTurn(attempt, {
      goal: "result",
      send: (ask) => attempt.ticket.acquire(settings, ask, answerKey),
      limits,
    });
    return unlessCancelled(attempt, reply);
  });
  if (reply.status === "answered") return { hold: undefined, result: openResult(reply.answer, fingerprint) };

  const { tenure, values } = reply;
  async function store(result: unknown): Promise<unknown> {
    const stored = toStored(result, fingerprint);
    await storeResult(tenure, answerKey, stored, keep);
    return openResult(stored, fingerprint);
  }
  return { hold: { ...toHold(tenure, onceLease(tenure, values)), store } };
}

export async function forget(context: Context, key: Keys): Promise<boolean> {
  const paths = toPaths(key);
  const attempt = new Attempt(context, paths, resolveSettings({}, context.defaults));
  const answerKey = await resultKey(context, paths);
  const outcome = await attempt.reporting(() =>
    request(context.store, () => attempt.ticket.forget(answerKey)),
  );
  return outcome === "done";
}
