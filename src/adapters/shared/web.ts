import { isLockError, type LockBusyError } from "../../core/errors.js";
import { type Hold, runHeld } from "../../core/hold.js";
import { checkNames } from "../../core/options.js";
import type { Duration, Lease, Locks } from "../../core/types.js";
import { type HoldUntilOption, holdsBody } from "./body.js";
import { claims } from "./claim.js";
import { type Admission, type Admitted, enter } from "./enter.js";
import { answerError, CLIENT_LEFT, hasAnswer, isFailure, isRefusal } from "./http.js";
import type { AnswerFormat } from "./once/format.js";
import type { AdapterOnceOptions, Source } from "./once/options.js";
import type { Thrown } from "./once/thrown.js";
import { webFormat } from "./once/web-format.js";
import { ADAPTER_OPTIONS, type AdapterOptions, type Awaitable, checkFunctions } from "./options.js";
import { type HeldResponse, holdResponse } from "./web-body.js";

/** Half of the 50 subrequests of Cloudflare's free plan. The rest are for the work and the release. */
const MAX_REQUESTS = 25;

/** A web request has no deadline, so without this a handler that hangs would be renewed for ever. */
const DEFAULT_MAX_HOLD = "5m";

const WEB_OPTIONS = [...ADAPTER_OPTIONS, "onBusy", "holdUntil", "waitUntil"];

export interface WebLockOptions<Args extends unknown[]> extends AdapterOptions<Args>, HoldUntilOption {
  /** Run the handler once for each request, and give its answer to the repeats of that request. */
  once?: false | (AdapterOnceOptions<Args> & { caller: unknown }) | undefined;
  /** A function where the secrets come with each request, as on Workers. */
  locks: Locks | ((...args: Args) => Awaitable<Locks>);
  /** Its response replaces the 409. Not called when the store is down. */
  onBusy?: ((error: LockBusyError, ...args: Args) => Awaitable<Response>) | undefined;
  /** The lease ends this long after the lock was taken, whatever the handler is doing. Default `"5m"`. */
  maxHold?: Duration | undefined;
  /** For platforms where it is imported. One that comes with the request is found without this. */
  waitUntil?: ((run: Promise<unknown>) => unknown) | undefined;
}

export interface Platform {
  waitUntil(run: Promise<unknown>): unknown;
}

/** One request, as an adapter presents it. */
export interface Exchange<Args extends unknown[]> {
  request: Request;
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

/** `released` is there when the hold outlives the response. */
type Served = Pick<HeldResponse, "response"> & Partial<HeldResponse>;

/**
 * The HTTP answer for a lock's error. Any other error is thrown again.
 *
 * @example locks.run("report", buildResponse).catch(toResponse)
 */
export function toResponse(error: unknown): Response {
  if (!hasAnswer(error)) throw error;
  const { statusCode, headers, body } = answerError(error);
  return new Response(body, { status: statusCode, headers });
}

/** What the edge and Hono adapters share: a lock around a web request. */
export function lockRequests<Args extends unknown[]>(
  options: WebLockOptions<Args>,
): (exchange: Exchange<Args>) => Promise<Response> {
  checkNames(options, WEB_OPTIONS);
  const { locks, onBusy, holdUntil, waitUntil, maxHold = DEFAULT_MAX_HOLD, ...shared } = options;
  checkFunctions({ onBusy, waitUntil });
  const claimOf = claims({ ...shared, maxHold }, { isHttp: true });
  const untilBody = holdsBody(holdUntil);

  async function take(exchange: Exchange<Args>): Promise<Admission<Response> | undefined> {
    const claim = await claimOf(exchange.keyArgs, exchange.source);
    if (!claim) return undefined;
    const requestLocks = typeof locks === "function" ? await locks(...exchange.args) : locks;
    const options = { ...claim.options, signal: exchange.request.signal };
    return enter(
      requestLocks,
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

  async function serve(exchange: Exchange<Args>): Promise<Served> {
    let entry: Admission<Response> | undefined;
    try {
      entry = await take(exchange);
    } catch (error) {
      return { response: await refuse(error, exchange) };
    }
    if (!entry) return { response: await exchange.handle() };
    if (!entry.hold) return { response: entry.answer };
    // `once` has read the whole body by the time it answers.
    return handleHeld(entry, exchange, untilBody && !shared.once);
  }

  return async (exchange) => {
    let start = (_run: Promise<unknown>): void => {};
    const run = new Promise((resolve) => {
      start = resolve;
    });
    // First, so that a platform which stops a handler when its client leaves finishes the run all the same.
    if (waitUntil) waitUntil(run);
    else exchange.platform?.waitUntil(run);
    const serving = serve(exchange);
    start(serving.then(({ released }) => released).catch(() => {}));
    return (await serving).response;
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

async function handleHeld<Args extends unknown[]>(
  { hold, record }: Admitted<Response>,
  exchange: Exchange<Args>,
  untilBody: boolean,
): Promise<Served> {
  let held: HeldResponse | undefined;
  const hasFailed = (response: Response): boolean => isFailure(response?.status);

  async function work(lease: Lease): Promise<Response> {
    const response = await record(() => exchange.handle(lease));
    if (untilBody && !hasFailed(response)) held = await holdResponse(hold, response, exchange.request);
    return response;
  }

  // In two cases the work goes on after `handle` has ended, and then the lock must not be released.
  const whileWorking: Hold = {
    ...hold,
    finish: async () => (held ? undefined : hold.finish()),
    fail: (how) => (exchange.timedOut?.() ? hold.abandon("its request timed out") : hold.fail(how)),
  };
  const response = await runHeld(whileWorking, work, hasFailed);
  return held ?? { response };
}
