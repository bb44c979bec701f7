import { isLockError, type LockBusyError } from "../../core/errors.js";
import { type Hold, takeHold } from "../../core/hold.js";
import { check, duration } from "../../core/options.js";
import type { Duration, Lease, Locks } from "../../core/types.js";
import { type HoldUntilOption, holdBody, holdsBody } from "./body.js";
import { httpAnswer, isFailure } from "./http.js";
import { type AdapterOptions, type Awaitable, checkFunctions, claims } from "./options.js";

/** Half of the 50 subrequests of Cloudflare's free plan. The rest are for the work and the release. */
const MAX_REQUESTS = 25;

export interface WebLockOptions<Args extends unknown[]> extends AdapterOptions<Args>, HoldUntilOption {
  /** A function where the secrets come with each request, as on Workers. */
  locks: Locks | ((...args: Args) => Awaitable<Locks>);
  /** Its response replaces the 409. Not called when the store is down. */
  onBusy?: ((error: LockBusyError, ...args: Args) => Awaitable<Response>) | undefined;
  /** With `holdUntil: "body"`: the deadline for the lease, counted from the request. Default `"5m"`. */
  maxHold?: Duration | undefined;
  /** For platforms where it is imported. One that comes with the request is found without this. */
  waitUntil?: ((run: Promise<unknown>) => unknown) | undefined;
}

/** One request, as an adapter presents it. */
export interface Exchange<Args extends unknown[]> {
  request: Request;
  /** For `locks` and `onBusy`. */
  args: Args;
  /** For `key`, `read`, `label` and `when`. */
  keyArgs: Args;
  platform: { waitUntil(run: Promise<unknown>): unknown } | undefined;
  handle(lease?: Lease): Awaitable<Response>;
  /** Whether the response stands for an error that the framework caught. */
  threw?(): boolean;
}

/**
 * The HTTP answer for a lock's error. Any other error is thrown again.
 *
 * @example locks.run("report", buildResponse).catch(toResponse)
 */
export function toResponse(error: unknown): Response {
  if (!isLockError(error)) throw error;
  const { statusCode, headers, body } = httpAnswer(error);
  return new Response(body, { status: statusCode, headers });
}

/** What the edge and Hono adapters share: a lock around a web request. */
export function lockRequests<Args extends unknown[]>({
  locks,
  onBusy,
  holdUntil,
  maxHold,
  waitUntil,
  ...options
}: WebLockOptions<Args>): (exchange: Exchange<Args>) => Promise<Response> {
  checkFunctions({ onBusy, waitUntil });
  const claimOf = claims(options);
  const untilBody = holdsBody(holdUntil);
  check(untilBody || maxHold === undefined, "maxHold", 'used with holdUntil: "body"');
  const cap = untilBody ? duration("maxHold", maxHold ?? "5m", 100) : Infinity;

  async function take({ request, args, keyArgs }: Exchange<Args>): Promise<Hold | undefined> {
    const claim = await claimOf(keyArgs);
    if (!claim) return;
    const from = typeof locks === "function" ? await locks(...args) : locks;
    const options = { ...claim.options, signal: request.signal, deadline: Date.now() + cap };
    return takeHold(from, claim.key, options, { maxRequests: MAX_REQUESTS });
  }

  function refuse(error: unknown, { request, args }: Exchange<Args>): Awaitable<Response> {
    // Nobody reads this one. A throw would show in the logs as a fault of the server.
    if (request.signal.aborted && error === request.signal.reason) return new Response(null, { status: 499 });
    if (onBusy && isLockError(error, "LOCK_BUSY")) return onBusy(error as LockBusyError, ...args);
    return toResponse(error);
  }

  /** `released` is there when the hold outlives the response. */
  async function run(exchange: Exchange<Args>): Promise<{ response: Response; released?: Promise<void> }> {
    let hold: Hold | undefined;
    try {
      hold = await take(exchange);
    } catch (error) {
      return { response: await refuse(error, exchange) };
    }
    if (!hold) return { response: await exchange.handle() };

    const { lease, finish, fail } = hold;
    let response: Response;
    let failed: boolean;
    try {
      lease.signal.throwIfAborted();
      response = await exchange.handle(lease);
      // Some platforms let a handler return nothing.
      failed = exchange.threw?.() || isFailure(response?.status);
      if (untilBody && !failed && response?.body && !lease.signal.aborted) {
        return await holdResponse(hold, response, exchange.request);
      }
    } catch (error) {
      await fail();
      throw error;
    }
    await (failed ? fail() : finish());
    return { response };
  }

  return async (exchange) => {
    let started = (_: Promise<unknown>): void => {};
    const whole = new Promise((resolve) => {
      started = resolve;
    });
    // First, so that a platform which stops a handler when its client leaves finishes the run all the same.
    if (waitUntil) waitUntil(whole);
    else exchange.platform?.waitUntil(whole);
    const running = run(exchange);
    started(running.then(({ released }) => released).catch(() => {}));
    return (await running).response;
  };
}

async function holdResponse(
  hold: Hold,
  response: Response,
  request: Request,
): Promise<{ response: Response; released: Promise<void> }> {
  let done = (): void => {};
  const released = new Promise<void>((resolve) => {
    done = resolve;
  });
  const { stream, stop } = holdBody(
    { ...hold, finish: () => hold.finish().finally(done), fail: () => hold.fail().finally(done) },
    (response.body as ReadableStream).getReader(),
  );
  // Servers drop the body of an answer to HEAD without cancelling it.
  const unread = request.method === "HEAD";
  if (unread) await stop();
  return { response: new Response(unread ? null : stream, response), released };
}
