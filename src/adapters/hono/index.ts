import type { Context, Env, MiddlewareHandler, Next } from "hono";
import type { Lease } from "../../core/types.js";
import { GATEWAY_TIMEOUT, REQUEST_TIMEOUT } from "../shared/http.js";
import type { LeaseUnderOnce, WithOnce } from "../shared/once/options.js";
import { webSource } from "../shared/once/web-source.js";
import type { Always } from "../shared/options.js";
import { lockRequests, type Platform, type WebLockOptions } from "../shared/web.js";

export { toResponse } from "../shared/web.js";

/** For `new Hono<LockEnv>()`, where `app.use(lock(...))` is a statement of its own. */
export interface LockEnv<Given = Lease> {
  Variables: { lease: Given };
}

export type HonoLockOptions<AppEnv extends Env = Env> = WebLockOptions<[c: Context<AppEnv>]>;

/**
 * Hono middleware that holds a lock around the rest of the route. The lease is at `c.var.lease`.
 *
 * @example
 * app.post("/orders/:sku", lock({ locks, key: (c) => c.req.param("sku") }), (c) => sell(c.var.lease));
 */
export function lock<AppEnv extends Env = Env>(
  options: HonoLockOptions<AppEnv> & Always & WithOnce,
): MiddlewareHandler<NoInfer<AppEnv> & LockEnv<LeaseUnderOnce>>;
export function lock<AppEnv extends Env = Env>(
  options: HonoLockOptions<AppEnv> & WithOnce,
): MiddlewareHandler<NoInfer<AppEnv> & LockEnv<LeaseUnderOnce | undefined>>;
export function lock<AppEnv extends Env = Env>(
  options: HonoLockOptions<AppEnv> & Always,
): MiddlewareHandler<NoInfer<AppEnv> & LockEnv>;
export function lock<AppEnv extends Env = Env>(
  options: HonoLockOptions<AppEnv>,
): MiddlewareHandler<NoInfer<AppEnv> & LockEnv<Lease | undefined>>;
export function lock(options: HonoLockOptions): MiddlewareHandler {
  const serve = lockRequests(options);
  return async (c, next) => {
    const route = new Route(c, next);
    // Unlike `c.res`, this leaves the context as it is.
    const inherited = options.once ? new Headers(c.newResponse(null).headers) : undefined;
    let response: Response;
    try {
      response = await serve({
        request: c.req.raw,
        carrier: c,
        args: [c],
        keyArgs: [c],
        source: () => webSource(c.req.raw, c.req),
        platform: platformOf(c),
        inheritedHeaders: inherited,
        handle: (lease) => route.run(lease),
        timedOut: () => route.timedOut,
        errorResponse: () => (route.errorWasAnswered ? c.res : undefined),
      });
    } catch (error) {
      if (route.errorWasAnswered) return;
      throw error;
    }
    answer(c, response);
  };
}

function answer(c: Context, response: Response): void {
  // Reading `c.res` also makes Hono carry the headers of earlier middleware over to the new response.
  if (response === c.res) return;
  const own = [...response.headers].filter(([name]) => name !== "set-cookie");
  c.res = response;
  // Hono lets those win, so a default such as "Cache-Control: public" would undo a replay's "private".
  for (const [name, value] of own) {
    if (c.res.headers.get(name) !== value) c.res.headers.set(name, value);
  }
}

/** The middleware and the handler that follow the lock. */
class Route {
  /** They threw, but the handler may still be running. */
  timedOut = false;
  /** They threw, and the app's error handler has made the response. */
  errorWasAnswered = false;
  readonly #context: Context;
  readonly #next: Next;

  constructor(context: Context, next: Next) {
    this.#context = context;
    this.#next = next;
  }

  async run(lease: Lease | undefined): Promise<Response> {
    const c = this.#context;
    if (lease) c.set("lease", lease);
    const lockIndex = c.req.routeIndex;
    try {
      await this.#next();
    } catch (error) {
      // Under `every()`, errors come this way.
      this.timedOut = isTimeout(error);
      throw error;
    }
    // Otherwise `next()` resolves when the handler throws.
    if (!c.error) return c.res;
    const hasMiddlewareInside = c.req.routeIndex > lockIndex + 1;
    this.timedOut = hasMiddlewareInside && isTimeout(c.error);
    this.errorWasAnswered = true;
    throw c.error;
  }
}

/** `hono/timeout` throws an `HTTPException`, and does not stop the handler. */
function isTimeout(error: unknown): boolean {
  const { status } = Object(error) as { status?: number };
  return status === GATEWAY_TIMEOUT || status === REQUEST_TIMEOUT;
}

function platformOf(c: Context): Platform | undefined {
  try {
    return c.executionCtx;
  } catch {
    // Hono throws where the runtime has none.
    return undefined;
  }
}
