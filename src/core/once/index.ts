// One caller works, and the repeats of its request get its result.
import { type Held, startTenure } from "../acquire.js";
import { Attempt, type Context } from "../attempt.js";
import { LockKeyError, LockMismatchError } from "../errors.js";
import { type OnceHold, type OnceTurn, toHold, workUnder } from "../hold.js";
import { type Keys, toPaths, toSegments } from "../keys.js";
import { onceLease } from "../lease/lease.js";
import { planStep } from "../lease/step.js";
import {
  check,
  checkNames,
  durationOrForever,
  LOCK_OPTIONS,
  resolveSettings,
  SHORTEST_HOLD,
} from "../options.js";
import type { Report } from "../report.js";
import { request } from "../store/request.js";
import type { OnceRequest } from "../store/ticket.js";
import { groupTag } from "../store/wire.js";
import type { Duration, ForgetOptions, OnceLease, OnceOptions, Work } from "../types.js";
import type { WaitLimits } from "../wait/limits.js";
import { waitForLock } from "../wait/wait.js";
import { digestId, identify, type RequestOptions } from "./identity.js";
import { openResult, Redirect, resultMissing, TOO_LARGE, toStored } from "./result.js";

const ONCE_OPTIONS = [
  ...LOCK_OPTIONS.filter((name) => name !== "mode" && name !== "limit"),
  ...["name", "id", "fingerprint", "keep"],
];
/** Redis keeps it, so no timer bounds it. Ten years is for ever, and still a whole number of milliseconds. */
const LONGEST_KEEP = 3650 * 86_400_000;

export const resolveKeep = (keep: Duration = "1h"): number =>
  Math.min(durationOrForever("keep", keep, SHORTEST_HOLD), LONGEST_KEEP);

function toOnceHold(
  { tenure, values }: Held,
  once: OnceRequest,
  fingerprint: string,
  report: Report,
): OnceHold {
  const { ticket } = tenure.attempt;

  async function store(text: string): Promise<void> {
    try {
      await tenure.promises.settle();
      // Work that has heard of a loss may have stopped half way, even where the store would still take its result.
      tenure.signal.throwIfAborted();
      const answer = {
        key: ticket.key("result", once.id),
        text: fingerprint + text,
        keep: once.keep,
      };
      const outcome = await tenure.deliver(planStep(ticket, { answers: [answer], release: true }));
      if (outcome.status === "failed") throw outcome.error;
      // The work is done, and an error would invite a second run.
      if (outcome.status === "unknown") tenure.leaveTo(outcome);
    } catch (error) {
      await tenure.fail();
      report.endWith(error);
      throw error;
    }
    if (tenure.commitError) report.endWith(tenure.commitError);
    else report.end("ok");
  }

  return {
    ...toHold(tenure, onceLease(tenure, values, once.attempt), report),
    get hasCommitted() {
      return tenure.hasCommitted;
    },
    settled: () => tenure.promises.settle().catch(() => {}),
    async store(result) {
      const { text, own } = toStored(result);
      await store(text);
      return own;
    },
    storeMissing: () => store(TOO_LARGE),
    async decline({ returned }) {
      await tenure.fail({ returned, hadNoEffect: true });
      report.end("declined");
    },
  };
}

export async function takeOnce(
  context: Context,
  report: Report,
  key: Keys,
  options: RequestOptions = {},
  limits?: WaitLimits,
): Promise<OnceTurn> {
  const settings = resolveSettings(options, context.defaults, [...ONCE_OPTIONS, "caller", "context"]);
  const keep = resolveKeep(options.keep);
  const paths = toPaths(key);
  // Its order does not count, so ["ann", "bob"] and ["bob", "ann"] would be one request.
  check(options.id !== undefined || !Array.isArray(key), "An array of keys under once", "given with an id");
  const idPaths = options.id === undefined ? paths : [toSegments(options.id, "The id")];
  // On a cluster `forget` has only the id to find the result by.
  context.store.layout.homeOf([...paths, ...idPaths]);
  const { fingerprint, ...identity } = await identify(paths, idPaths, options);
  const once = { ...identity, keep, recordLasts: keep + settings.ttl, attempt: 0 };
  const attempt = new Attempt(context, paths, settings, { tag: groupTag("once", once.id), once });

  const reply = await waitForLock(attempt, {
    goal: "result",
    // Behind another request it needs a turn like anybody else.
    goalAfter: ({ extras: [isRunning] }) => (isRunning ? "result" : "turn"),
    send: (ask) => attempt.ticket.acquireOnce(settings, ask),
    limits,
  });

  switch (reply.status) {
    case "answered": {
      const result = openResult(reply.answer);
      report.end("replayed");
      return { hold: undefined, result };
    }
    case "mismatch":
      throw new LockMismatchError("This key was already used for a different request", reply);
    case "missing":
      throw resultMissing("It committed, and then failed or lost the lock");
    default:
      once.attempt = Number(reply.extras[0]);
      return { hold: toOnceHold(await startTenure(attempt, reply), once, fingerprint, report) };
  }
}

export async function runOnce(
  context: Context,
  report: Report,
  key: Keys,
  options: OnceOptions = {},
  work: Work<unknown, OnceLease>,
): Promise<unknown> {
  checkNames(options, ONCE_OPTIONS);
  // Taken as left out, a field that the input lacks would let different requests share a result.
  for (const name of ["id", "fingerprint"] as const) {
    if (name in options && options[name] === undefined) throw new LockKeyError(`The ${name} is missing`);
  }
  const turn = await takeOnce(context, report, key, options);
  const answer = (lease: OnceLease): Promise<unknown> =>
    (async () => work(lease))().catch(Redirect.orRethrow);
  const result = turn.hold ? await turn.hold.store(await workUnder(turn.hold, answer)) : turn.result;
  if (result instanceof Redirect) throw result.error;
  return result;
}

export async function forget(context: Context, id: Keys, options: ForgetOptions = {}): Promise<boolean> {
  checkNames(options, ["name", "caller"]);
  const paths = toPaths(id);
  const attempt = new Attempt(context, paths, resolveSettings({}, context.defaults));
  const digest = await digestId(paths, options);
  const outcome = await attempt.reporting(() => request(context.store, () => attempt.ticket.forget(digest)));
  return outcome === "done";
}
