import type { Context, Env, MiddlewareHandler } from "hono";
import type { Lease } from "../../core/types.js";
import type { Always } from "../shared/options.js";
import { lockRequests, type WebLockOptions } from "../shared/web.js";

export { toResponse } from "../shared/web.js";

/** For `new Hono<LockEnv>()`, where `app.use(lock(...))` is a statement of its own. */
export interface LockEnv<Held = Lease> {
  Variables: { lease: Held };
}

export type HonoLockOptions<AppEnv extends Env = Env> = WebLockOptions<[c: Context<AppEnv>]>;

function platformOf(c: Context): Context["executionCtx"] | undefined {
  try {
    return c.executionCtx;
  } catch {
    // Hono throws where the runtime has none.
    return undefined;
  }
}

/**
 * Hono middleware that holds a lock around the rest of the route. The lease is at `c.var.lease`.
 *
 * @example
 * app.post("/orders/:sku", lock({ locks, key: (c) => c.req.param("sku") }), (c) => sell(c.var.lease));
 */
export function lock<AppEnv extends Env = Env>(
  options: HonoLockOptions<AppEnv> & Always,
): MiddlewareHandler<NoInfer<AppEnv> & LockEnv>;
export function lock<AppEnv extends Env = Env>(
  options: HonoLockOptions<AppEnv>,
): MiddlewareHandler<NoInfer<AppEnv> & LockEnv<Lease | undefined>>;
export function lock(options: HonoLockOptions): MiddlewareHandler {
  const serve = lockRequests(options);
  return async (c, next) => {
    let handled: Response | undefined;
    const response = await serve({
      request: c.req.raw,
      args: [c],
      keyArgs: [c],
      platform: platformOf(c),
      async handle(lease) {
        if (lease) c.set("lease", lease);
        await next();
        handled = c.res;
        return handled;
      },
      // `next()` resolves when the handler throws.
      threw: () => c.error !== undefined,
    });
    if (response === handled) return;
    // Headers that earlier middleware set with `c.header()` reach a response only through `c.res`.
    void c.res;
    c.res = response;
  };
}
