// One caller works, and the repeats of its request get its result.

import { LockKeyError, LockMismatchError } from "../base/errors.js";
import type { Keys } from "../base/key-types.js";
import { toPaths, toSegments } from "../base/keys.js";
import {
  check,
  checkNames,
  durationOrForever,
  LOCK_OPTIONS,
  resolveSettings,
  SHORTEST_HOLD,
} from "../base/options.js";
import type { Report } from "../base/report.js";
import { startHolding } from "../lock/acquire.js";
import type { Context } from "../lock/context.js";
import type { Holder } from "../lock/lease/holder.js";
import { onceLease } from "../lock/lease/lease.js";
import { type OnceRun, type OnceStart, toRun, workUnder } from "../lock/run.js";
import { type OnceRequest, Ticket } from "../lock/ticket.js";
import type { OnceLease, Work } from "../lock/types.js";
import type { WaitLimits } from "../lock/wait/limits.js";
import { waitForLock } from "../lock/wait/wait.js";
import { groupTag } from "../store/wire.js";
import { digestId, identify, type RequestOptions, toDifferences } from "./identity.js";
import { openResult, Redirect, resultMissing, TOO_LARGE, toStored } from "./result.js";
import { storeResult } from "./store-result.js";
import type { ForgetOptions, Keep, OnceOptions } from "./types.js";

const ONCE_OPTIONS = [
  ...LOCK_OPTIONS.filter((name) => name !== "mode" && name !== "limit"),
  ...["name", "id", "caller", "fingerprint", "keep"],
];
/** Redis keeps it, so no timer bounds it. Ten years is for ever, and still a whole number of milliseconds. */
const LONGEST_KEEP = 3650 * 86_400_000;

/** `name` is the option's, for the error. */
export function resolveKeep(keep: Keep = "1h", name = "keep"): number {
  // Redis and Powertools count seconds, and the other durations here milliseconds.
  if (keep !== Infinity && !/^\s*[\d.]+ *(ms|[smhd])\s*$/.test(String(keep))) {
    const amount = Number(keep) >= 1 ? Math.ceil(Number(keep)) : 60;
    throw new TypeError(
      `${name} needs a unit: ms, s, m, h or d. Write ${name}: "${amount}s" for seconds, or ${name}: Infinity`,
    );
  }
  return Math.min(durationOrForever(name, keep, SHORTEST_HOLD), LONGEST_KEEP);
}

function toOnceRun(holder: Holder, once: OnceRequest, fingerprint: string, report: Report): OnceRun {
  async function store(text: string): Promise<void> {
    try {
      await holder.promises.settle();
      // Work that has heard of a loss may have stopped half way, even where the store would still take its result.
      holder.signal.throwIfAborted();
      await storeResult(holder, once, fingerprint, text);
    } catch (error) {
      await holder.fail();
      report.endWith(error);
      throw error;
    }
    if (holder.commitError) report.endWith(holder.commitError);
    else report.end("ok");
  }

  return {
    ...toRun(holder, onceLease(holder, once.attempt), report),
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
      await holder.fail({ returned, hadNoEffect: true });
      report.end("declined");
    },
  };
}

export async function beginOnce(
  context: Context,
  report: Report,
  key: Keys,
  options: RequestOptions = {},
  limits?: WaitLimits,
): Promise<OnceStart> {
  const settings = resolveSettings(options, context.defaults, [
    ...ONCE_OPTIONS,
    "context",
    "earlierFingerprint",
  ]);
  const keep = resolveKeep(options.keep);
  const paths = toPaths(key);
  // Its order does not count, so ["ann", "bob"] and ["bob", "ann"] would be one request.
  check(options.id !== undefined || !Array.isArray(key), "An array of keys under once", "given with an id");
  const idPaths = options.id === undefined ? paths : [toSegments(options.id, "The id")];
  // On a cluster `forget` has only the id to find the result by.
  context.store.layout.homeOf([...paths, ...idPaths]);
  const { fingerprint, ...identity } = await identify(paths, idPaths, options);
  const once = { ...identity, keep, recordLasts: keep + settings.ttl, attempt: 0 };
  const ticket = new Ticket(context, paths, settings, { tag: groupTag("once", once.id), once });

  const reply = await waitForLock(context, ticket, {
    goal: "result",
    // Behind another request it needs a turn like anybody else.
    goalAfter: ({ extras: [isRunning] }) => (isRunning ? "result" : "turn"),
    send: (ask) => ticket.once(ask),
    limits,
  });

  switch (reply.status) {
    case "answered": {
      const result = openResult(reply.answer);
      report.end("replayed");
      return { run: undefined, result };
    }
    case "mismatch":
      throw new LockMismatchError("This key was already used for a different request", {
        differences: toDifferences(reply.differences),
      });
    case "missing":
      throw resultMissing("It committed, and then failed or lost the lock");
    default:
      once.attempt = Number(reply.extras[0]);
      return { run: toOnceRun(await startHolding(ticket, reply), once, fingerprint, report) };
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
  for (const name of ["id", "caller", "fingerprint"] as const) {
    if (name in options && options[name] === undefined) throw new LockKeyError(`The ${name} is missing`);
  }
  const start = await beginOnce(context, report, key, options);
  const answer = (lease: OnceLease): Promise<unknown> =>
    (async () => work(lease))().catch(Redirect.orRethrow);
  const result = start.run ? await start.run.store(await workUnder(start.run, answer)) : start.result;
  if (result instanceof Redirect) throw result.error;
  return result;
}

export async function forget(context: Context, id: Keys, options: ForgetOptions = {}): Promise<boolean> {
  checkNames(options, ["name", "caller"]);
  const paths = toPaths(id);
  const ticket = new Ticket(context, paths, resolveSettings({}, context.defaults));
  const digest = await digestId(paths, options);
  const outcome = await ticket.request(() => ticket.forget(digest));
  return outcome === "done";
}
