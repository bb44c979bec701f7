import { toKey, toSegments } from "../../../core/base/keys.js";
import { check, checkNames } from "../../../core/base/options.js";
import { callOnceFunctions, checkOnceFunctions } from "../../../core/once/functions.js";
import type { RequestOptions } from "../../../core/once/identity.js";
import { checkName } from "../../../core/once/identity.js";
import { resolveKeep } from "../../../core/once/keep.js";
import type { Keep } from "../../../core/once/types.js";
import type { Lease, OnceLease } from "../../../core/types.js";
import type { AdapterOnceOptions, AdapterOptions, Awaitable, Evaluate } from "../options.js";
import { fingerprintsOf, type ReadText } from "./content.js";

/** Options that have `once` on, so that the lease's type has `attempt`. */
export interface WithOnce {
  once: object;
}

export type LeaseUnderOnce = Lease & OnceLease;

/** What an adapter can see of a call. All of it is compared, and none of it separates results. */
export interface Source {
  /** The function, queue, method or host that it came through. */
  origin: string;
  /** An HTTP request's host, where `origin` does not have it. */
  host?: string | undefined;
  /** An HTTP request's method and path. No other call has one. */
  route?: string | undefined;
  /** A user has sent it, though it is no HTTP request. */
  isFromUser?: boolean;
  /** The default fingerprint. It leaves out what changes from one delivery to the next. */
  content(read: ReadText): Awaitable<unknown>;
}

export type OnceClaim = Pick<
  RequestOptions,
  "name" | "id" | "caller" | "fingerprint" | "earlierFingerprint" | "keep"
> & {
  context: Omit<Source, "content" | "isFromUser">;
};

export interface OnceDefaults {
  keep?: Keep;
  /** Every call may be a user's, so a missing `caller` shows at start-up. */
  needsCaller?: boolean;
  /** What an error shows between the braces of `once`. */
  example: string;
}

export const ONCE_OVER_HTTP: OnceDefaults = {
  example: "id: (request) => idempotencyKeyOf(request), caller: (request) => userIdOf(request)",
  needsCaller: true,
};

const ONCE_OPTIONS = ["name", "id", "caller", "fingerprint", "keep"];

function checkId(id: unknown, { example }: OnceDefaults): void {
  if (id === undefined) {
    throw new TypeError(
      "once needs an id, or two equal orders for one key would pass for one. " +
        `Write once: { ${example} }. An id equal to the key finds the results that were stored without one`,
    );
  }
  if (typeof id !== "function") toSegments(id, "The id");
}

function checkCaller(caller: unknown, { example }: OnceDefaults): void {
  if (caller !== undefined) return;
  throw new TypeError(
    "once must know who asks, or one user could get another's answer. " +
      `Write once: { ${example} }, or caller: false if the id names the user or all may share`,
  );
}

/** Checks what is constant. Gives nothing where `once` is off. */
export function checkOnce<Args extends unknown[], This>(
  { once, mode, limit, minHold }: AdapterOptions<Args, This>,
  defaults: OnceDefaults = { example: "id: (event) => event.id" },
): AdapterOnceOptions<Args, This> | undefined {
  if (once === undefined || once === false) return undefined;
  // `true` is an object without an id, and gets the same advice.
  const options: Partial<AdapterOnceOptions<Args, This>> = (once as unknown) === true ? {} : once;
  check(options && typeof options === "object", "once", `an object with ${ONCE_OPTIONS.join(", ")}`);
  checkNames(options, ONCE_OPTIONS);
  const { name, id, caller, keep = defaults.keep } = options;
  checkName(name);
  resolveKeep(keep);
  for (const [option, value] of Object.entries({ mode, limit, minHold })) {
    check(value === undefined, option, "left out with once");
  }
  checkOnceFunctions(options);
  checkId(id, defaults);
  if (defaults.needsCaller) checkCaller(caller, defaults);
  return { ...once, keep };
}

export async function claimOnce<Args extends unknown[], This>(
  once: AdapterOnceOptions<Args, This>,
  evaluate: Evaluate<Args, This>,
  { content, isFromUser, ...context }: Source,
): Promise<OnceClaim> {
  if (context.route !== undefined || isFromUser) checkCaller(once.caller, ONCE_OVER_HTTP);
  const { id, caller = false, fingerprint } = await callOnceFunctions(once, evaluate);
  const compared = fingerprint === undefined ? await fingerprintsOf(content) : { fingerprint };
  return { name: once.name, keep: once.keep, id: toKey(id), caller, context, ...compared };
}
