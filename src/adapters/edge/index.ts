import { check } from "../../core/base/options.js";
import type { Lease } from "../../core/types.js";
import { isReservationOver } from "../shared/http.js";
import type { LeaseUnderOnce, WithOnce } from "../shared/once/options.js";
import { webSource } from "../shared/once/web-source.js";
import { type Awaitable, checkHandler } from "../shared/options.js";
import { rereadable } from "../shared/rereadable.js";
import { lockRequests, type Platform, toResponse, type WebLockOptions } from "../shared/web.js";

export { toResponse } from "../shared/web.js";

export type EdgeLockOptions<Args extends unknown[] = [request: Request]> = WebLockOptions<Args>;

// Registered, so that `leaseOf` works with the `withLock` of another copy of the library.
const LEASE = Symbol.for("lockstile.lease");

declare const ONCE: unique symbol;

/** Only a type: it tells `leaseOf` that the request's lease has `attempt`. */
export interface UnderOnce {
  readonly [ONCE]: true;
}

/** The lease that `withLock` took for this request. Throws if it took none. */
export function leaseOf(request: Request & UnderOnce): LeaseUnderOnce;
export function leaseOf(request: Request): Lease;
export function leaseOf(request: Request): Lease {
  const lease = (request as { [LEASE]?: Lease } | undefined)?.[LEASE];
  check(lease, "The request", "the one that withLock passed to its handler, and not skipped by when");
  return lease;
}

const isPlatform = (arg: unknown): arg is Platform =>
  typeof (arg as Platform | null)?.waitUntil === "function";

/**
 * The arguments after the request that the handler or an option declares. Each has a type parameter of its
 * own, because one for the whole list would be fixed by whichever function declares the fewest.
 */
type Declared<Rest extends unknown[]> = Rest extends [...infer Head, never] ? Declared<Head> : Rest;

/** The first signature lets `satisfies ExportedHandler<Env>` and the like supply the types. */
export interface LockedHandler<Incoming, A, B, C> {
  (request: Incoming, a: A, b: B, c: C): Promise<Response>;
  (request: Incoming, ...rest: Declared<[A, B, C]>): Promise<Response>;
}

/**
 * Holds a lock around a `(request, ...rest) => Response` handler.
 *
 * @example
 * export const POST = withLock({ locks, key: (request) => new URL(request.url).pathname }, async (request) =>
 *   Response.json({ token: leaseOf(request).token }),
 * );
 */
export function withLock<Incoming extends Request = Request, A = never, B = never, C = never>(
  options: EdgeLockOptions<[request: Incoming, a: A, b: B, c: C]> & WithOnce,
  handler: (request: Incoming & UnderOnce, a: A, b: B, c: C) => Awaitable<Response>,
): LockedHandler<Incoming, A, B, C>;
export function withLock<Incoming extends Request = Request, A = never, B = never, C = never>(
  options: EdgeLockOptions<[request: Incoming, a: A, b: B, c: C]>,
  handler: (request: Incoming, a: A, b: B, c: C) => Awaitable<Response>,
): LockedHandler<Incoming, A, B, C>;
export function withLock(
  options: EdgeLockOptions<[Request, ...never[]]>,
  handler: (request: never, ...rest: never[]) => Awaitable<Response>,
): (request: Request, ...rest: never[]) => Promise<Response> {
  checkHandler(handler);
  const serve = lockRequests(options);
  return function (this: unknown, request, ...rest) {
    return serve({
      request,
      carrier: request,
      args: [request, ...rest],
      keyArgs: [rereadable(request), ...rest],
      source: () => webSource(request),
      platform: rest.find(isPlatform),
      handle: (lease) => {
        if (lease) Object.defineProperty(request, LEASE, { value: lease, configurable: true });
        return handler.call(this, request as never, ...rest);
      },
    }).catch((error: unknown) => (isReservationOver(error) ? toResponse(error) : Promise.reject(error)));
  };
}
