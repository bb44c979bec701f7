import type { HttpAnswer } from "../../core/base/http-answer.js";
import type { Jsonified } from "../../core/base/json.js";
import { check, checkNames } from "../../core/base/options.js";
import { internalsOf } from "../../core/internals.js";
import type { Lease, Locks } from "../../core/types.js";
import type { Admission } from "../shared/admission.js";
import { type HoldUntilOption, holdsBody } from "../shared/body.js";
import { claims } from "../shared/claim.js";
import { checkKeyIsFree } from "../shared/context-keys.js";
import { enter, prepare, runAdmitted } from "../shared/enter.js";
import { inLambda, type LambdaContext } from "../shared/lambda-context.js";
import { answerToThrow, type OnBusy, refuse } from "../shared/lambda-http.js";
import { holdResult } from "../shared/lambda-stream.js";
import { lambdaFormat } from "../shared/once/lambda-format.js";
import { lambdaSource } from "../shared/once/lambda-source.js";
import type { LeaseUnderOnce, WithOnce } from "../shared/once/options.js";
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  type Always,
  type Awaitable,
  checkFunctions,
  checkHandler,
} from "../shared/options.js";

const LAMBDA_OPTIONS = [...ADAPTER_OPTIONS, "onBusy", "holdUntil"];

/** `awslambda.streamifyResponse` puts this on its handler. */
const STREAMING_HANDLER = Symbol.for("aws.lambda.runtime.handler.streaming");

export interface LambdaLockOptions<Event = unknown, Context = LambdaContext, Busy = never>
  extends AdapterOptions<[event: Event, context: Context]>,
    HoldUntilOption {
  locks: Locks;
  /** Its result, even `undefined`, replaces the 409 or the throw. Not called when the store is down. */
  onBusy?: OnBusy<Event, Awaitable<Busy>> | undefined;
}

type Handler<Event, Context, Result> = (event: Event, context: Context) => Result;

/** Only an HTTP event gets an answer when the lock is not taken. */
type Refused<Event> = Event extends { requestContext: unknown } ? HttpAnswer : never;

type Locked<Event, Context, Result> = Handler<
  Event,
  Omit<Context, "lease">,
  Promise<Result | Refused<Event>>
>;

/** For a `once` that the types cannot tell to be on or off. */
type IfOnce<Once, Result> = Once extends false | undefined ? never : Jsonified<Result>;

/**
 * Holds a lock around an async Lambda handler. The lease is at `context.lease`.
 *
 * @example
 * export const handler = withLock({ locks, key: (order: Order) => order.sku }, (order, { lease }) =>
 *   sell(order, lease),
 * );
 */
export function withLock<Event, Result, Context extends object = LambdaContext, Busy = never>(
  options: LambdaLockOptions<Event, Context, Busy> & Always & WithOnce,
  handler: Handler<Event, Context & { lease: LeaseUnderOnce }, Awaitable<Result>>,
): Locked<Event, Context, Jsonified<Result> | NoInfer<Busy>>;
export function withLock<Event, Result, Context extends object = LambdaContext, Busy = never>(
  options: LambdaLockOptions<Event, Context, Busy> & WithOnce,
  handler: Handler<Event, Context & { lease: LeaseUnderOnce | undefined }, Awaitable<Result>>,
): Locked<Event, Context, Result | Jsonified<Result> | NoInfer<Busy>>;
export function withLock<
  Event,
  Result,
  Context extends object = LambdaContext,
  Busy = never,
  Once = undefined,
>(
  options: LambdaLockOptions<Event, Context, Busy> & Always & { once?: Once },
  handler: Handler<Event, Context & { lease: Lease }, Awaitable<Result>>,
): Locked<Event, Context, Result | NoInfer<IfOnce<Once, Result> | Busy>>;
export function withLock<
  Event,
  Result,
  Context extends object = LambdaContext,
  Busy = never,
  Once = undefined,
>(
  options: LambdaLockOptions<Event, Context, Busy> & { once?: Once },
  handler: Handler<Event, Context & { lease: Lease | undefined }, Awaitable<Result>>,
): Locked<Event, Context, Result | NoInfer<IfOnce<Once, Result> | Busy>>;
export function withLock(
  options: LambdaLockOptions<unknown, object, unknown>,
  handler: (event: unknown, context: never, ...rest: unknown[]) => unknown,
): (event: unknown, context: object, ...rest: unknown[]) => Promise<unknown> {
  checkNames(options, LAMBDA_OPTIONS);
  const { locks, onBusy, holdUntil, ...shared } = options;
  internalsOf(locks);
  checkHandler(handler);
  checkFunctions({ onBusy });
  const claimOf = claims(shared);
  const untilBody = holdsBody(holdUntil);

  async function invoke(event: unknown, context: object, rest: unknown[]): Promise<unknown> {
    let entry: Admission<unknown> | undefined;
    try {
      const claim = await prepare(options, async () => {
        const claim = await claimOf([event, context], () => lambdaSource(event, context));
        if (claim) checkKeyIsFree(context, "lease", options);
        return claim && inLambda(claim, context);
      });
      entry = claim && (await enter(locks, claim, lambdaFormat(event)));
    } catch (error) {
      return refuse(error, event, onBusy);
    }
    if (!entry) return handler(event, context as never, ...rest);
    if (!entry.run) return entry.answer;

    const handle = (lease: Lease): unknown =>
      handler(event, Object.assign(context, { lease }) as never, ...rest);
    return (await runAdmitted(entry, handle, untilBody && holdResult)).answer;
  }

  // The Node 24 runtime refuses a handler that declares a third parameter. Middy passes its signal there.
  return async (event, context, ...rest) => {
    // Both kinds return before their work is done, and neither could be told that the lock is busy.
    const awaitable = !usesCallback(handler, rest[0]) && !streams(handler, context);
    check(awaitable, "A callback or streaming handler", "locked with locks.run()");
    try {
      return await invoke(event, context ?? {}, rest);
    } catch (error) {
      return answerToThrow(error, event) ?? Promise.reject(error);
    }
  };
}

/** A third parameter is a callback, whether or not the runtime passes one, unless Middy passes an object for it. */
function usesCallback(handler: { length: number }, thirdArgument: unknown): boolean {
  return handler.length > 2 && typeof thirdArgument !== "object";
}

/** `streamifyResponse` may be inside the lock, or around it, where a stream takes the context's place. */
function streams(handler: object, secondArgument: unknown): boolean {
  return STREAMING_HANDLER in handler || typeof (secondArgument as { write?: unknown })?.write === "function";
}
