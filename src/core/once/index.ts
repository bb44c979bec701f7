// One caller works, and the repeats of its request get its result.

import { LockKeyError, LockMismatchError } from "../base/errors.js";
import type { Keys } from "../base/key-types.js";
import { toPaths, toSegments } from "../base/keys.js";
import { check, checkNames } from "../base/options.js";
import type { Report } from "../base/report.js";
import { startHolding } from "../lock/acquire.js";
import type { Context } from "../lock/context.js";
import { withoutMark } from "../lock/replies.js";
import { workUnder } from "../lock/run.js";
import { LOCK_OPTIONS, resolveSettings } from "../lock/settings.js";
import { Ticket } from "../lock/ticket.js";
import type { Work } from "../lock/types.js";
import type { WaitLimits } from "../lock/wait/limits.js";
import { waitForLock } from "../lock/wait/wait.js";
import type { StoredFacet } from "./identity.js";
import { digestId, identify, type RequestOptions, toDifferences } from "./identity.js";
import { resolveKeep } from "./keep.js";
import { askOnce, forgetRequest, kindOfRequest } from "./request.js";
import { openResult, Redirect, resultMissing } from "./result.js";
import { type OnceStart, toOnceRun } from "./run.js";
import type { ForgetOptions, OnceLease, OnceOptions } from "./types.js";

const ONCE_OPTIONS = [
  ...LOCK_OPTIONS.filter((name) => name !== "mode" && name !== "limit"),
  ...["name", "id", "caller", "fingerprint", "keep"],
];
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
  const home = context.store.layout.homeOf([...paths, ...idPaths]);
  const { fingerprint, ...identity } = await identify(paths, idPaths, options);
  const once = { ...identity, keep, recordLasts: keep + settings.ttl, attempt: 0 };
  const ticket = new Ticket(context, paths, settings, kindOfRequest(home, once));

  const reply = await waitForLock(context, ticket, {
    goal: "result",
    // Behind another request it needs a turn like anybody else.
    goalAfter: ({ extras: [isRunning] }) => (isRunning ? "result" : "turn"),
    send: (ask) => askOnce(ticket, ask, once),
    limits,
  });

  switch (reply.status) {
    case "answered": {
      const result = openResult(withoutMark(reply.extras[0]));
      report.end("replayed");
      return { run: undefined, result };
    }
    case "mismatch":
      throw new LockMismatchError("This key was already used for a different request", {
        differences: toDifferences(withoutMark(reply.extras[0]).split(" ") as StoredFacet[]),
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
  const outcome = await ticket.request(() => forgetRequest(ticket, digest));
  return outcome === "done";
}
