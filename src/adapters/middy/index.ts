import type { MiddlewareObj, Request } from "@middy/core";
import type { LockBusyError } from "../../core/errors.js";
import type { Hold } from "../../core/hold.js";
import type { Lease, Locks } from "../../core/types.js";
import { type BodyReader, type HeldBody, type HoldUntilOption, holdBody, holdsBody } from "../shared/body.js";
import { isFailure } from "../shared/http.js";
import { lastMoments, refuse, takeInLambda } from "../shared/invocation.js";
import { type AdapterOptions, type Always, checkFunctions, claims } from "../shared/options.js";
import { type Leave, onWrite, watchExits } from "./exits.js";

type Context = Request["context"];

/** Lambda's context with the lease on it. */
export type LockContext<Key extends string = "lease", Held = Lease> = Context & Record<Key, Held>;

export interface MiddyLockOptions<Event = unknown, Key extends string = "lease">
  extends AdapterOptions<[event: Event, context: Context]>,
    HoldUntilOption {
  locks: Locks;
  /** Where the lease goes on the context. Default `"lease"`. */
  contextKey?: Key | undefined;
  /** Its result, even `undefined`, replaces the 409 or the throw. Not called when the store is down. */
  onBusy?: ((error: LockBusyError, event: Event) => unknown) | undefined;
}

type Middleware<Event, Locked extends Context> = MiddlewareObj<Event, Request["response"], Error, Locked>;

/** A web stream or a Node stream: Middy sends both. */
interface Stream extends AsyncIterable<unknown>, Partial<AsyncDisposable> {
  getReader?(): BodyReader;
  destroy?(): unknown;
}

function readerOf(body: Stream | undefined): BodyReader | undefined {
  if (!body?.destroy) return body?.getReader?.();
  const chunks = body[Symbol.asyncIterator]();
  // Unlike `destroy`, disposing waits for a step that is under way.
  const cancel = async (): Promise<unknown> => (body[Symbol.asyncDispose] ?? body.destroy)?.call(body);
  return { read: () => chunks.next(), cancel } as BodyReader;
}

/** Decides how a hold ends. Middy may come here more than once, as when an outer `after` throws. */
function leaving(hold: Hold, isLate: () => boolean, untilBody: boolean): Leave {
  let state: "finished" | "abandoned" | undefined;
  let held: HeldBody | undefined;
  return async (response, failed, timedOut) => {
    const { statusCode, body = response } = Object(response) as { statusCode?: number; body?: Stream };
    const lost = hold.lease.signal.aborted;
    const workFailed = failed || isFailure(statusCode);
    // A custom timeout response looks like the handler's own, so this late the handler may still be running.
    if (!state && (timedOut || (isLate() && (failed || !lost)))) {
      state = "abandoned";
      await hold.abandon("its function ran out of time", workFailed && !timedOut);
    }
    if (state === "abandoned") return response;
    const first = !state;
    state = "finished";
    if (workFailed) {
      await held?.stop();
      await hold.fail();
    } else if (!held) {
      const reader = first && untilBody && !lost && readerOf(body as Stream);
      if (reader) {
        held = holdBody(hold, reader);
        return body === response ? held.stream : { ...(response as object), body: held.stream };
      }
      await hold.finish();
    }
    return response;
  };
}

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
export function lock({
  locks,
  contextKey = "lease",
  onBusy,
  holdUntil,
  ...options
}: MiddyLockOptions<unknown, string>): Middleware<unknown, Context> {
  checkFunctions({ onBusy });
  const claimOf = claims(options);
  const untilBody = holdsBody(holdUntil);
  const exits = new WeakMap<object, Leave>();

  return {
    async before(request) {
      const { event, context } = request;
      const isLate = lastMoments(context);
      try {
        const claim = await claimOf([event, context]);
        if (!claim) return;
        const hold = await takeInLambda(locks, claim, context);
        const leave = leaving(hold, isLate, untilBody);
        exits.set(request, leave);
        watchExits(request, leave);
        Object.assign(context, { [contextKey]: hold.lease });
      } catch (error) {
        const answer = await refuse(error, event, onBusy);
        if (answer === undefined) {
          // After a throw, Middy has no way to answer with nothing.
          request.earlyResponse = answer;
          return;
        }
        // Thrown, so that every `onError` runs. The answer is there before the first of them, such as CORS.
        onWrite(request, "error", (value) => {
          if (value === error) request.response = answer;
          return value;
        });
        throw error;
      }
    },
    async after(request) {
      const leave = exits.get(request);
      if (leave) request.response = await leave(request.response, false);
    },
    async onError(request) {
      await exits.get(request)?.(undefined, true);
    },
  };
}
