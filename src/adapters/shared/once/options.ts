import { LockKeyError } from "../../../core/errors.js";
import { toKey, toSegment, toSegments } from "../../../core/keys.js";
import { checkName } from "../../../core/once/identity.js";
import { resolveKeep } from "../../../core/once/index.js";
import type { Keep } from "../../../core/once/types.js";
import { check, checkNames } from "../../../core/options.js";
import type { RequestOptions } from "../../../core/run.js";
import type { Lease, OnceLease } from "../../../core/types.js";
import type { AdapterOnceOptions, AdapterOptions, Awaitable, Evaluate } from "../options.js";

/** Options that have `once` on, so that the lease's type has `attempt`. */
export interface WithOnce {
  once: true | object;
}

export type LeaseUnderOnce = Lease & OnceLease;

/** What an adapter can see of a call. All of it is compared, and none of it separates results. */
export interface Source {
  /** The function, queue, method or host that it came through. */
  origin: string;
  /** An HTTP request's method and path. No other call has one. */
  route?: string | undefined;
  /** The default fingerprint. It leaves out what changes from one delivery to the next. */
  content(): Awaitable<unknown>;
}

export type OnceClaim = Pick<RequestOptions, "name" | "id" | "caller" | "fingerprint" | "keep"> & {
  context: Omit<Source, "content">;
};

export interface OnceDefaults {
  keep?: Keep;
  /** Every call is an HTTP request, so a missing `caller` shows at start-up. */
  isHttp?: boolean;
}

const ONCE_OPTIONS = ["name", "id", "caller", "fingerprint", "keep"];

function checkCaller(caller: unknown): void {
  if (caller !== undefined) return;
  throw new TypeError(
    "once must know who sends an HTTP request, or one user could get another's answer. " +
      "Write once: { caller: (request) => userIdOf(request) }, " +
      "or once: { caller: false } if the key names the user or all may share",
  );
}

/** Checks what is constant. Gives nothing where `once` is off. */
export function checkOnce<Args extends unknown[], This>(
  { once, key, mode, limit, minHold }: AdapterOptions<Args, This>,
  defaults: OnceDefaults = {},
): AdapterOnceOptions<Args, This> | undefined {
  if (once === undefined || once === false) return undefined;
  const options = once === true ? {} : once;
  check(options && typeof options === "object", "once", `true, or an object with ${ONCE_OPTIONS.join(", ")}`);
  checkNames(options, ONCE_OPTIONS);
  const { name, id, caller, fingerprint, keep = defaults.keep } = options;
  checkName(name);
  resolveKeep(keep);
  for (const [option, value] of Object.entries({ mode, limit, minHold })) {
    check(value === undefined, option, "left out with once");
  }
  for (const [option, value] of Object.entries({ caller, fingerprint })) {
    const isValid = value === false || ["undefined", "function", "string"].includes(typeof value);
    check(isValid, option, "a function, a string or false");
  }
  if (id === undefined) check(!Array.isArray(key), "An array of keys under once", "given with an id");
  else if (typeof id !== "function") toSegments(id, "The id");
  if (defaults.isHttp) checkCaller(caller);
  return { ...options, keep };
}

/** A function that finds nothing must not pass for an option that was left out: requests would share a result. */
export async function claimOnce<Args extends unknown[], This>(
  { name, keep, id, caller, fingerprint }: AdapterOnceOptions<Args, This>,
  evaluate: Evaluate<Args, This>,
  { content, ...context }: Source,
): Promise<OnceClaim> {
  if (context.route !== undefined) checkCaller(caller);
  const claim: OnceClaim = { name, keep, context };
  if (id !== undefined) claim.id = toKey(toSegments(await evaluate<unknown>(id), "The id"));
  if (caller !== undefined && caller !== false) {
    claim.caller = toSegment(await evaluate<unknown>(caller), "The caller");
  }
  if (fingerprint === undefined) claim.fingerprint = [await content()];
  else if (fingerprint !== false) claim.fingerprint = toFingerprint(await evaluate<unknown>(fingerprint));
  return claim;
}

function toFingerprint(value: unknown): unknown {
  if (value === undefined) {
    throw new LockKeyError("The fingerprint is missing. For a request with no content, give null");
  }
  // A field that happens to be false is content like any other.
  return value === false ? "false" : value;
}
