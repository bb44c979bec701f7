import { LockKeyError } from "../../core/base/errors.js";
import type { Keys } from "../../core/base/key-types.js";
import { toPaths } from "../../core/base/keys.js";
import { resolveSettings } from "../../core/lock/settings.js";
import type { WaitLimits } from "../../core/lock/wait/limits.js";
import type { LockOptions } from "../../core/types.js";
import { checkOnce, claimOnce, type OnceClaim, type OnceDefaults, type Source } from "./once/options.js";
import { type AdapterOptions, checkFunctions, type Evaluate } from "./options.js";

/** The lock that one call needs. */
export interface Claim {
  key: Keys;
  options: LockOptions;
  once: OnceClaim | undefined;
  limits?: WaitLimits;
}

/** Gives a call's claim, or nothing where `when` skips the lock. Only `once` asks for the `source`. */
export type ClaimOf<Args extends unknown[], This> = (
  args: Args,
  source?: () => Source,
  self?: This,
) => Promise<Claim | undefined>;

/** Checks the constant options now. The others are functions of each call's arguments. */
export function claims<Args extends unknown[], This>(
  options: AdapterOptions<Args, This>,
  onceDefaults?: OnceDefaults,
): ClaimOf<Args, This> {
  const { key, read, label, when, once: _, ...fixed } = options;
  resolveSettings({ ...fixed, read: constantOf(read), label: constantOf(label) });
  checkFunctions({ when });
  if (typeof key !== "function") toPaths(key);
  const once = checkOnce(options, onceDefaults);

  return async (args, source, self) => {
    const evaluate: Evaluate<Args, This> = async (option) => {
      try {
        return typeof option === "function" ? await Reflect.apply(option, self, args) : option;
      } catch (error) {
        throw blameInput(error);
      }
    };
    if ((await evaluate<boolean | undefined>(when)) === false) return undefined;
    return {
      // The core says what is wrong with a key that is missing.
      key: (await evaluate<Keys | null | undefined>(key)) as Keys,
      options: {
        ...fixed,
        read: await evaluate<LockOptions["read"]>(read),
        label: (await evaluate<string | null | undefined>(label)) ?? undefined,
      },
      once: once && source && (await claimOnce(once, evaluate, source())),
    };
  };
}

type Constant<Option> = Exclude<Option, (...args: never) => unknown>;

function constantOf<Option>(option: Option): Constant<Option> | undefined {
  return typeof option === "function" ? undefined : (option as Constant<Option>);
}

/** What a key function throws when it trips over malformed input. */
const INPUT_ERRORS = ["TypeError", "SyntaxError", "URIError"];
/** The engines' words for a mistake in the function itself, such as `toLowercase()`. */
const CODE_ERRORS =
  /is not a (function|constructor)|constant variable|read.?only|Illegal invocation|already|unusable/;

function blameInput(error: unknown): unknown {
  const { name, message, cause } = Object(error) as Error;
  // A failed `fetch` is a `TypeError` too, but has a cause.
  if (cause || !INPUT_ERRORS.includes(name)) return error;
  // A parser's message quotes the input, which could hold any words.
  if (name === "TypeError" && CODE_ERRORS.test(message)) return error;
  // An HTTP caller sees this. Other messages could hold a secret, and a parser's quotes the input.
  const why = message.startsWith("Cannot read prop") ? message : "the input does not parse";
  return new LockKeyError(`No lock key: ${why}`, { cause: error });
}
