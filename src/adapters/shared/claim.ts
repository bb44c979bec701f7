import { LockKeyError } from "../../core/errors.js";
import { type Keys, toPaths } from "../../core/keys.js";
import { resolveKeep } from "../../core/once/index.js";
import { check, checkNames, resolveSettings } from "../../core/options.js";
import type { Duration, LockOptions } from "../../core/types.js";
import {
  type AdapterOnceOptions,
  type AdapterOptions,
  type Awaitable,
  checkFunctions,
  type FromArgs,
} from "./options.js";

/** The lock that one call needs. */
export interface Claim {
  key: Keys;
  options: LockOptions;
  once: { keep: Duration | undefined; fingerprint: string | undefined } | undefined;
}

/** Gives a call's claim, or nothing where `when` skips the lock. */
export type ClaimOf<Args extends unknown[], This> = (args: Args, self?: This) => Promise<Claim | undefined>;

/** Checks the constant options now. The others are functions of each call's arguments. */
export function claims<Args extends unknown[], This>(
  options: AdapterOptions<Args, This>,
): ClaimOf<Args, This> {
  const { key, read, label, when, once: onceOption, ...fixed } = options;
  resolveSettings({ ...fixed, read: constantOf(read), label: constantOf(label) });
  checkFunctions({ when });
  if (typeof key !== "function") toPaths(key);
  const once = checkOnce(onceOption, fixed);

  return async (args, self) => {
    const evaluate = <Value>(option: Value | FromArgs<Args, Value, This>): Awaitable<Value> =>
      typeof option === "function" ? Reflect.apply(option, self, args) : option;
    try {
      if ((await evaluate<boolean | undefined>(when)) === false) return undefined;
      return {
        // The core says what is wrong with a key that is missing.
        key: (await evaluate<Keys | null | undefined>(key)) as Keys,
        options: {
          ...fixed,
          read: await evaluate<LockOptions["read"]>(read),
          label: (await evaluate<string | null | undefined>(label)) ?? undefined,
        },
        once: once && {
          keep: once.keep,
          fingerprint: once.fingerprint && toFingerprint(await evaluate<unknown>(once.fingerprint)),
        },
      };
    } catch (error) {
      throw blameInput(error);
    }
  };
}

type Constant<Option> = Exclude<Option, (...args: never) => unknown>;

function constantOf<Option>(option: Option): Constant<Option> | undefined {
  return typeof option === "function" ? undefined : (option as Constant<Option>);
}

function checkOnce<Args extends unknown[], This>(
  once: AdapterOptions<Args, This>["once"],
  { mode, limit, minHold }: LockOptions,
): AdapterOnceOptions<Args, This> | undefined {
  if (once === undefined || once === false) return undefined;
  const options = once === true ? {} : once;
  check(options && typeof options === "object", "once", "true, or an object with keep and fingerprint");
  checkNames(options, ["keep", "fingerprint"]);
  resolveKeep(options.keep);
  for (const [name, value] of Object.entries({ mode, limit, minHold })) {
    check(value === undefined, name, "left out with once");
  }
  return options;
}

/** A request that has no body must still differ from one that has. */
function toFingerprint(value: unknown): string {
  if (value === undefined || value === null) return "";
  if (typeof value === "string" || typeof value === "number") return String(value);
  throw new LockKeyError(`The lock's fingerprint must be a string or a number, not ${typeof value}`);
}

/** What a key function throws when it trips over malformed input. */
const INPUT_ERRORS = ["TypeError", "SyntaxError", "URIError"];

function blameInput(error: unknown): unknown {
  const { name, message, cause } = Object(error) as Error;
  // A failed `fetch` is a `TypeError` too, but has a cause.
  if (cause || !INPUT_ERRORS.includes(name)) return error;
  // An HTTP caller sees this. Other messages could hold a secret, and a parser's quotes the input.
  const why = message.startsWith("Cannot read prop") ? message : "the input does not parse";
  return new LockKeyError(`No lock key: ${why}`, { cause: error });
}
