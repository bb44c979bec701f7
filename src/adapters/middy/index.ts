// biome-ignore syntax/correctness/noTypeOnlyImportAttributes: Middy 7 has no types for CommonJS to require
import type { MiddlewareObj, Request } from "@middy/core" with { "resolution-mode": "import" };
import { checkNames } from "../../core/base/options.js";
import { internalsOf } from "../../core/internals.js";
import type { Run } from "../../core/lock/run.js";
import type { Lease, Locks } from "../../core/types.js";
import { type HoldUntilOption, holdsBody } from "../shared/body.js";
import { claims } from "../shared/claim.js";
import { checkKeyIsFree, occupyKey } from "../shared/context-keys.js";
import { beginRunFor, prepare } from "../shared/enter.js";
import { inLambda, lastMoments } from "../shared/lambda-context.js";
import { answerToThrow, type OnBusy, refuse } from "../shared/lambda-http.js";
import { ADAPTER_OPTIONS, type AdapterOptions, type Always, checkFunctions } from "../shared/options.js";
import { answerInstead } from "./answers.js";
import { endingOf } from "./ending.js";
import { type EndRun, skipHandlerIfLost, watchExits } from "./exits.js";

const MIDDY_OPTIONS = [
  ...ADAPTER_OPTIONS.filter((name) => name !== "once"),
  "onBusy",
  "holdUntil",
  "contextKey",
];

const NO_ONCE =
  "lock() does not take once: a middleware could replay an answer only by skipping the other middlewares' hooks. " +
  "Write middy().use(…).handler(withLock({ locks, key, once: { id } }, handler)), with withLock from lockstile/lambda";

type Context = Request["context"];

/** Lambda's context with the lease on it. */
export type LockContext<Key extends string = "lease", Given = Lease> = Context & Record<Key, Given>;

export interface MiddyLockOptions<Event = unknown, Key extends string = "lease">
  extends AdapterOptions<[event: Event, context: Context]>,
    HoldUntilOption {
  locks: Locks;
  /** Not here. Write `middy().use(…).handler(withLock({ once }, handler))`. */
  once?: false | undefined;
  /** Where the lease goes on the context. Default `"lease"`. */
  contextKey?: Key | undefined;
  /** Its result, even `undefined`, replaces the 409 or the throw. Not called when the store is down. */
  onBusy?: OnBusy<Event> | undefined;
}

type Middleware<Event, Locked extends Context> = MiddlewareObj<Event, Request["response"], Error, Locked>;

/**
 * Middy middleware that holds a lock around the handler, wherever it stands in the chain.
 *
 * @example
 * middy()
 *   .use(lock({ locks, key: (order: Order) => order.sku }))
 *   .handler(async (order, { lease }) => sell(order, lease));
 */
export function lock<Event = unknown, Key extends string = "lease">(
  options: MiddyLockOptions<Event, Key> & Always,
): Middleware<Event, LockContext<NoInfer<Key>>>;
export function lock<Event = unknown, Key extends string = "lease">(
  options: MiddyLockOptions<Event, Key>,
): Middleware<Event, LockContext<NoInfer<Key>, Lease | undefined>>;
export function lock(options: MiddyLockOptions<unknown, string>): Middleware<unknown, Context> {
  if (options?.once) throw new TypeError(NO_ONCE);
  checkNames(options?.once === false ? { ...options, once: undefined } : options, MIDDY_OPTIONS);
  const { locks, contextKey = "lease", onBusy, holdUntil, ...shared } = options;
  internalsOf(locks);
  checkFunctions({ onBusy });
  const claimOf = claims(shared);
  const untilBody = holdsBody(holdUntil);
  const exits = new WeakMap<object, EndRun>();

  return {
    async before(request) {
      const { event, context } = request;
      const isLate = lastMoments(context);
      let run: Run | undefined;
      try {
        const claim = await prepare(options, async () => {
          const claim = await claimOf([event, context]);
          if (claim) checkKeyIsFree(context, contextKey, options);
          return claim && inLambda(claim, context);
        });
        run = claim && (await beginRunFor(locks, claim));
      } catch (error) {
        return answerInstead(request, await refuse(error, event, onBusy), error);
      }
      if (!run) return;

      const { lease } = run;
      const freeKey = occupyKey(context, contextKey, options);
      const endRun = endingOf(run, { isLate, untilBody, errorOf: () => request.error });
      const onExit: EndRun = (...how) => {
        freeKey();
        return endRun(...how);
      };
      exits.set(request, onExit);
      watchExits(request, onExit);
      skipHandlerIfLost(request, lease.signal);
      Object.assign(context, { [contextKey]: lease });
    },
    async after(request) {
      const onExit = exits.get(request);
      if (onExit) request.response = await onExit("returned", request.response);
    },
    async onError(request) {
      await exits.get(request)?.("threw");
      const answer = request.response === undefined && answerToThrow(request.error, request.event);
      if (answer) request.response = answer;
    },
  };
}
