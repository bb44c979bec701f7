import type { LockBusyError } from "../../core/errors.js";
import { type Hold, runHeld } from "../../core/hold.js";
import { check } from "../../core/options.js";
import type { Lease, Locks } from "../../core/types.js";
import { type HttpAnswer, isFailure } from "../shared/http.js";
import { type LambdaContext, refuse, takeInLambda } from "../shared/invocation.js";
import {
  type AdapterOptions,
  type Always,
  type Awaitable,
  checkFunctions,
  claims,
} from "../shared/options.js";

export type { HttpAnswer } from "../shared/http.js";
export type { LambdaContext } from "../shared/invocation.js";
export { lockEachRecord, type RecordLockOptions, type SqsRecord } from "./sqs.js";

export interface LambdaLockOptions<Event = unknown, Context = LambdaContext, Busy = never>
  extends AdapterOptions<[event: Event, context: Context]> {
  locks: Locks;
  /** Its result, even `undefined`, replaces the 409 or the throw. Not called when the store is down. */
  onBusy?: ((error: LockBusyError, event: Event) => Awaitable<Busy>) | undefined;
}

type Handler<Event, Context, Result> = (event: Event, context: Context) => Result;

/** Only an HTTP event gets an answer when the lock is not taken. */
type Refused<Event> = Event extends { requestContext: unknown } ? HttpAnswer : never;

/**
 * Holds a lock around an async Lambda handler. The lease is at `context.lease`.
 *
 * @example
 * export const handler = withLock({ locks, key: (order: Order) => order.sku }, (order, { lease }) =>
 *   sell(order, lease),
 * );
 */
export function withLock<Event, Result, Context extends object = LambdaContext, Busy = never>(
  options: LambdaLockOptions<Event, Context, Busy> & Always,
  handler: Handler<Event, Context & { lease: Lease }, Awaitable<Result>>,
): Handler<Event, Omit<Context, "lease">, Promise<Result | NoInfer<Busy> | Refused<Event>>>;
export function withLock<Event, Result, Context extends object = LambdaContext, Busy = never>(
  options: LambdaLockOptions<Event, Context, Busy>,
  handler: Handler<Event, Context & { lease: Lease | undefined }, Awaitable<Result>>,
): Handler<Event, Omit<Context, "lease">, Promise<Result | NoInfer<Busy> | Refused<Event>>>;
export function withLock(
  { locks, onBusy, ...options }: LambdaLockOptions<unknown, object, unknown>,
  handler: (event: unknown, context: never, ...rest: unknown[]) => unknown,
): (event: unknown, context: object, ...rest: unknown[]) => Promise<unknown> {
  check(typeof handler === "function", "handler", "a function");
  checkFunctions({ onBusy });
  const claimOf = claims(options);

  // The Node 24 runtime refuses a handler that declares a third parameter. Middy passes its signal there.
  return async (event, context, ...rest) => {
    // Both kinds of handler return before their work is done, and neither could be told that the lock is busy.
    const usesCallback = typeof rest[0] === "function" && handler.length > 2;
    const streams = typeof (context as { write?: unknown } | undefined)?.write === "function";
    check(!usesCallback && !streams, "A callback or streaming handler", "locked with locks.run()");
    context ??= {};

    let hold: Hold | undefined;
    try {
      const claim = await claimOf([event, context]);
      hold = claim && (await takeInLambda(locks, claim, context));
    } catch (error) {
      return refuse(error, event, onBusy);
    }
    const work = (): unknown =>
      handler(event, Object.assign(context, hold && { lease: hold.lease }) as never, ...rest);
    if (!hold) return work();
    return runHeld(hold, work, (result) => isFailure((result as Partial<HttpAnswer> | null)?.statusCode));
  };
}
