import { isLockError, type LockBusyError } from "../../core/base/errors.js";
import { errorResponse } from "../../core/base/http-answer.js";
import { checkNames } from "../../core/base/options.js";
import { internalsOf } from "../../core/internals.js";
import type { Run } from "../../core/lock/run.js";
import type { Duration, Lease, Locks } from "../../core/types.js";
import type { Admission } from "./admission.js";
import { type HoldUntilOption, holdsBody } from "./body.js";
import { claims } from "./claim.js";
import { enter, reportRefusal, runAdmitted, type Served } from "./enter.js";
import { CLIENT_LEFT, hasAnswer, isFailure, isRefusal } from "./http.js";
import { nestingOf } from "./nesting.js";
import type { AnswerFormat, Thrown } from "./once/format.js";
import { ONCE_OVER_HTTP, type Source } from "./once/options.js";
import { webFormat } from "./once/web-format.js";
import type { OnceWithCaller } from "./options.js";
import { ADAPTER_OPTIONS, type AdapterOptions, type Awaitable, checkFunctions } from "./options.js";
import { holdResponse } from "./web-body.js";

/** Half of the 50 subrequests of Cloudflare's free plan. The rest are for the work and the release. */
const MAX_REQUESTS = 25;

/** A web request has no deadline, so without this a handler that hangs would be renewed for ever. */
const DEFAULT_MAX_HOLD = "5m";

const WEB_OPTIONS = [...ADAPTER_OPTIONS, "onBusy", "holdUntil", "waitUntil"];

export interface WebLockOptions<Args extends unknown[]> extends AdapterOptions<Args>, HoldUntilOption {
  /** Run the handler once for each request, and give its answer to the repeats of that request. */
  once?: false | OnceWithCaller<Args> | undefined;
  /** A function where the secrets come with each request, as on Workers. */
  locks: Locks | ((...args: Args) => Awaitable<Locks>);
  /** Its response replaces the 409. Not called when the store is down. */
  onBusy?: ((error: LockBusyError, ...args: Args) => Awaitable<Response>) | undefined;
  /** The lease ends this long after the lock was taken, whatever the handler is doing. Default `"5m"`. */
  maxHold?: Duration | undefined;
  /** For platforms where it is imported. One that comes with the request is found without this. */
  waitUntil?: ((whole: Promise<unknown>) => unknown) | undefined;
}

export interface Platform {
  waitUntil(whole: Promise<unknown>): unknown;
}

/** One request, as an adapter presents it. */
export interface Exchange<Args extends unknown[]> {
  request: Request;
  /** Where the handler finds its lease. */
  carrier: object;
  /** For `locks` and `onBusy`. */
  args: Args;
  /** For `key`, `read`, `label`, `when` and the functions of `once`. */
  keyArgs: Args;
  source(): Source;
  platform: Platform | undefined;
  handle(lease?: Lease): Awaitable<Response>;
  /** Whether `handle` threw because the framework gave up on a handler that is still running. */
  timedOut?(): boolean;
  /** The answer that the framework has already made of what `handle` threw. */
  errorResponse?(): Response | undefined;
  /** The response headers that earlier middleware set for this request. */
  inheritedHeaders?: Headers | undefined;
}

/**
 * The HTTP answer for a lock's error. Any other error is thrown again.
 *
 * @example locks.run("report", buildResponse).catch(toResponse)
 */
export function toResponse(error: unknown): Response {
  if (!hasAnswer(error)) throw error;
  return errorResponse(error);
}

/** What the edge and Hono adapters share: a lock around a web request. */
export function lockRequests<Args extends unknown[]>(
  options: WebLockOptions<Args>,
): (exchange: Exchange<Args>) => Promise<Response> {
  checkNames(options, WEB_OPTIONS);
  const { locks, onBusy, holdUntil, waitUntil, maxHold = DEFAULT_MAX_HOLD, ...shared } = options;
  if (typeof locks !== "function") internalsOf(locks);
  checkFunctions({ onBusy, waitUntil });
  const claimOf = claims({ ...shared, maxHold }, ONCE_OVER_HTTP);
  const untilBody = holdsBody(holdUntil);

  async function take(exchange: Exchange<Args>): Promise<Admission<Response> | undefined> {
    const locksOf = (): Awaitable<Locks> => (typeof locks === "function" ? locks(...exchange.args) : locks);
    const claim = await claimOf(exchange.keyArgs, exchange.source).catch(async (error: unknown) => {
      reportRefusal({ locks: await locksOf(), once: shared.once }, error);
      throw error;
    });
    if (!claim) return undefined;
    const options = { ...claim.options, signal: exchange.request.signal };
    return enter(
      await locksOf(),
      { ...claim, options, limits: { maxRequests: MAX_REQUESTS } },
      formatOf(exchange),
    );
  }

  function refuse(error: unknown, { request: { signal }, args }: Exchange<Args>): Awaitable<Response> {
    // Nobody reads this one. A throw would show in the logs as a fault of the server.
    if (signal.aborted && error === signal.reason) return new Response(null, { status: CLIENT_LEFT });
    if (onBusy && isLockError(error, "LOCK_BUSY")) return onBusy(error, ...args);
    return toResponse(error);
  }

  async function serve(exchange: Exchange<Args>): Promise<Served<Response>> {
    const nesting = nestingOf(exchange.carrier, options);
    let entry: Admission<Response> | undefined;
    try {
      entry = await take(exchange);
    } catch (error) {
      return { answer: await refuse(error, exchange) };
    }
    if (!entry) return { answer: await exchange.handle() };
    if (!entry.run) return { answer: entry.answer };
    const admitted = { ...entry, run: outlastingTimeout(nesting.tie(entry.run), exchange) };
    const handle = (lease: Lease) => nesting.around(lease, () => exchange.handle(lease));
    const holdBody = (run: Run, response: Response) => holdResponse(run, response, exchange.request);
    return runAdmitted(admitted, handle, untilBody && holdBody);
  }

  return async (exchange) => {
    let start = (_whole: Promise<unknown>): void => {};
    const whole = new Promise((resolve) => {
      start = resolve;
    });
    // First, so that a platform which stops a handler when its client leaves finishes the run all the same.
    if (waitUntil) waitUntil(whole);
    else exchange.platform?.waitUntil(whole);
    const serving = serve(exchange);
    start(serving.then(({ released }) => released).catch(() => {}));
    return (await serving).answer;
  };
}

function formatOf<Args extends unknown[]>(exchange: Exchange<Args>): AnswerFormat<Response> {
  const format = webFormat(exchange.inheritedHeaders);

  function readThrown(error: unknown): Thrown<Response> | undefined {
    if (exchange.timedOut?.()) return undefined;
    const response = exchange.errorResponse?.();
    if (!response) return format.readThrown(error);
    const { status } = response;
    // An error handler that answers 200 for every error does not make a success of this one.
    const isMeant = isRefusal(status) || (!isFailure(status) && Object(error).status === status);
    return isMeant ? { status, toAnswer: () => response.clone() } : undefined;
  }
  return { ...format, readThrown };
}

/** After a timeout the handler is still running, so the lock must not be released. */
function outlastingTimeout<Args extends unknown[]>(run: Run, { timedOut }: Exchange<Args>): Run {
  return { ...run, fail: (how) => (timedOut?.() ? run.abandon("its request timed out") : run.fail(how)) };
}
