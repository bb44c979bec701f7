import { isLockError, type LockBusyError } from "../../core/base/errors.js";
import type { Jsonified } from "../../core/base/json.js";
import { check, checkNames } from "../../core/base/options.js";
import { internalsOf } from "../../core/internals.js";
import type { Run } from "../../core/lock/run.js";
import type { Locks } from "../../core/types.js";
import type { Admission } from "../shared/admission.js";
import { type HoldUntilOption, holdsBody } from "../shared/body.js";
import { claims } from "../shared/claim.js";
import { enter, prepare, runAdmitted } from "../shared/enter.js";
import { inLambda, isLambdaContext } from "../shared/lambda-context.js";
import type { OnceDefaults, WithOnce } from "../shared/once/options.js";
import { isResponse } from "../shared/once/thrown.js";
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  type Awaitable,
  checkFunctions,
  isHandler,
  type OnceWithCaller,
} from "../shared/options.js";
import { holdResponse } from "../shared/web-body.js";
import { methodFormat } from "./format.js";
import { methodSource, webRequestOf } from "./source.js";
import { type AnyMethod, standIn } from "./stand-in.js";

const DECORATOR_OPTIONS = [...ADAPTER_OPTIONS, "onBusy", "holdUntil"];

/** The user is often on `this`, where nothing would show that two calls come from different ones. */
const ONCE_DEFAULTS: OnceDefaults = {
  example: "id: (order) => order.id, caller() { return this.userId; }",
  needsCaller: true,
};

export interface LockedOptions<Args extends unknown[], This = unknown, Result = unknown>
  extends AdapterOptions<Args, This>,
    HoldUntilOption {
  locks: Locks;
  /** Run the method once for each request, and give its result to the repeats of that request. */
  once?: false | OnceWithCaller<Args, This> | undefined;
  /** Its result is returned instead of throwing `LockBusyError`. Not called when the store is down. */
  onBusy?: ((this: This, error: LockBusyError, ...args: Args) => Awaitable<Result>) | undefined;
}

type AsyncMethod = (...args: never) => Promise<unknown>;

/** The first signature is for `experimentalDecorators`, the second for standard ones. */
interface LockedDecorator<This, Method extends AsyncMethod> {
  (target: object, name: string | symbol, descriptor: TypedPropertyDescriptor<Method>): void;
  (method: NoInfer<Method>, context: { kind: "method"; access: { get(object: This): Method } }): void;
}

type ResultOf<Method extends AsyncMethod> = Awaited<ReturnType<Method>>;

/** A decorator cannot change a method's type, so under `once` that type must be true of the result's JSON. */
type SurvivesJson<Method extends AsyncMethod> = [Jsonified<ResultOf<Method>>] extends [ResultOf<Method>]
  ? unknown
  : { "Under once a result comes back as JSON, where a Date is a string": never };

interface OnceDecorator<This, Method extends AsyncMethod> {
  <Own extends Method>(
    target: object,
    name: string | symbol,
    descriptor: TypedPropertyDescriptor<Own> & SurvivesJson<Own>,
  ): void;
  (
    method: NoInfer<Method & SurvivesJson<Method>>,
    context: { kind: "method"; access: { get(object: This): Method } },
  ): void;
}

/**
 * Holds a lock around an async method. `key` gets the method's arguments and its `this`.
 *
 * @example
 * class Shop {
 *   \@locked({ locks, key: (sku) => `stock:${sku}` })
 *   async deduct(sku: string, quantity: number) {}
 * }
 */
export function locked<This, Method extends AsyncMethod>(
  options: LockedOptions<Parameters<Method>, This, ResultOf<Method>> & WithOnce,
): OnceDecorator<This, Method>;
export function locked<This, Method extends AsyncMethod>(
  options: LockedOptions<Parameters<Method>, This, ResultOf<Method>>,
): LockedDecorator<This, Method>;
export function locked(options: LockedOptions<unknown[]>): unknown {
  checkNames(options, DECORATOR_OPTIONS);
  const { locks, onBusy, holdUntil, ...shared } = options;
  internalsOf(locks);
  checkFunctions({ onBusy });
  const claimOf = claims(shared, ONCE_DEFAULTS);
  const untilBody = holdsBody(holdUntil);

  function wrap(method: AnyMethod, name: string | symbol): AnyMethod {
    return standIn(method, async function (...args) {
      const claim = await prepare(options, async () => {
        const claim = await claimOf(args, () => methodSource(this, String(name), args), this);
        const context = args.find(isLambdaContext);
        return claim && context ? inLambda(claim, context) : claim;
      });
      if (!claim) return method.apply(this, args);
      let entry: Admission<unknown>;
      try {
        entry = await enter(locks, claim, methodFormat(args));
      } catch (error) {
        if (onBusy && isLockError(error, "LOCK_BUSY")) return onBusy.call(this, error, ...args);
        throw error;
      }
      if (!entry.run) return entry.answer;
      const handle = (): unknown => {
        const result = method.apply(this, args);
        checkMethod(!isObservable(result));
        return result;
      };
      // Outside a route, a `Response` is more likely one that the method has fetched.
      const request = args.map(webRequestOf).find(Boolean);
      const holdBody = (run: Run, result: unknown) =>
        isResponse(result) && (request || claim.once) ? holdResponse(run, result, request) : undefined;
      return (await runAdmitted(entry, handle, untilBody && holdBody)).answer;
    });
  }

  return (
    target: AnyMethod,
    context: DecoratorContext | string,
    descriptor?: PropertyDescriptor,
  ): unknown => {
    if (typeof context === "object") {
      checkMethod(context.kind === "method" && isHandler(target));
      return wrap(target, context.name);
    }
    checkMethod(descriptor && isHandler(descriptor.value));
    // In place, because NestJS's `applyDecorators` ignores what a decorator returns.
    descriptor.value = wrap(descriptor.value, context);
    return descriptor;
  };
}

function checkMethod(valid: unknown): asserts valid {
  check(valid, "What @locked decorates", "an async method");
}

/** Its work starts when somebody subscribes, which is after the release. */
function isObservable(result: unknown): boolean {
  const { subscribe, then } = Object(result) as { subscribe?: unknown; then?: unknown };
  return typeof subscribe === "function" && then === undefined;
}
