import { check } from "../../core/options.js";
import type { Lease } from "../../core/types.js";
import type { Awaitable } from "../shared/options.js";
import { type Exchange, lockRequests, type WebLockOptions } from "../shared/web.js";

export { toResponse } from "../shared/web.js";

export type EdgeLockOptions<Args extends unknown[] = [request: Request]> = WebLockOptions<Args>;

const leases = new WeakMap<Request, Lease>();

/** The lease that `withLock` took for this request. Throws if it took none. */
export function leaseOf(request: Request): Lease {
  const lease = leases.get(request);
  check(lease, "The request", "the one that withLock passed to its handler, and not skipped by when");
  return lease;
}

// Node 20 cancels a request's unread body when its clone is collected, so each clone lives as long as that body.
const clones = new WeakMap<ReadableStream, Request>();

function cloneOf(request: Request): Request {
  const clone = request.clone();
  if (request.body) clones.set(request.body, clone);
  return clone;
}

const BODY = new Set<unknown>(["arrayBuffer", "blob", "body", "bytes", "formData", "json", "text"]);

/**
 * A view of the request whose body is read from a clone, so that the handler can read it again. Cloning up
 * front would buffer uploads that no key function reads, and lose what a subclass adds, such as `nextUrl`.
 */
const rereadable = (request: Request): Request =>
  new Proxy(request, {
    get(_, name) {
      if (name === "clone") return () => cloneOf(request);
      const from = BODY.has(name) ? cloneOf(request) : request;
      const value: unknown = Reflect.get(from, name);
      return typeof value === "function" && name !== "constructor" ? value.bind(from) : value;
    },
  });

type Platform = Exchange<[]>["platform"];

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
  options: EdgeLockOptions<[request: Incoming, a: A, b: B, c: C]>,
  handler: (request: Incoming, a: A, b: B, c: C) => Awaitable<Response>,
): LockedHandler<Incoming, A, B, C>;
export function withLock(
  options: EdgeLockOptions<[Request, ...never[]]>,
  handler: (request: Request, ...rest: never[]) => Awaitable<Response>,
): (request: Request, ...rest: never[]) => Promise<Response> {
  check(typeof handler === "function", "handler", "a function");
  const serve = lockRequests(options);
  return function (this: unknown, request, ...rest) {
    return serve({
      request,
      args: [request, ...rest],
      keyArgs: [rereadable(request), ...rest],
      platform: rest.find((each) => typeof (each as Platform)?.waitUntil === "function") as Platform,
      handle: (lease) => {
        if (lease) leases.set(request, lease);
        return handler.call(this, request, ...rest);
      },
    });
  };
}
